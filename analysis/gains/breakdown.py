"""What carries a tier's gain: what the nets add, and what is left without each tier's strongest member."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from tierbench.analysis.gains.paired import JobGroup, PairedChange, paired_change
from tierbench.analysis.gains.tiers import TierComparison
from tierbench.analysis.inputs.context import INCUMBENT, NETS
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.scores.tiers import TierScoreRule, scoring_jobs


@dataclass(frozen=True)
class PartGain:
    """The change from some algorithms to others: to a `tier` `without` one member, or else to the nets."""

    members: tuple[str, ...]
    against: tuple[str, ...]
    change: PairedChange
    tier: str | None = None
    without: str | None = None


def part_gains(
    jobs: pd.DataFrame, overall: TierComparison, rule: TierScoreRule, scan: PredictionScan
) -> Iterator[PartGain]:
    """Yield the nets' gain over the other models, and each higher tier's over the baseline without its winner."""

    def gain(own: pd.DataFrame, others: pd.DataFrame, rule: TierScoreRule, *names: str) -> Iterator[PartGain]:
        if set(own["dataset"]) & set(others["dataset"]):
            # Each side is scored as one tier, so no test row picks its model.
            before, after = (JobGroup(scoring_jobs(side.assign(tier=""), rule), side, scan) for side in (others, own))
            members, against = (tuple(side["algorithm"].unique()) for side in (own, others))
            yield PartGain(members, against, paired_change(before, after), *names)

    is_net = jobs["algorithm"].isin(NETS)
    yield from gain(jobs[is_net], jobs[~is_net & (jobs["tier"] != INCUMBENT)], TierScoreRule.BEST)
    for tier in overall.finished_tiers[1:]:
        rest = jobs[(jobs["tier"] == tier) & (jobs["algorithm"] != overall.winners[tier])]
        yield from gain(rest, jobs[jobs["tier"] == overall.baseline], rule, tier, overall.winners[tier])
