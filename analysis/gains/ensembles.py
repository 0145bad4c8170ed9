"""What each ensemble gains over its tier's best member, and what it costs."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from tierbench.analysis.gains.paired import Arm, Change, paired_change
from tierbench.analysis.scores.prediction_scan import Measured
from tierbench.analysis.scores.tiers import TierScore, representatives


@dataclass(frozen=True)
class Ensemble:
    """`change` is from the tier's cross-validation winner, one of `rivals`, charged its own time alone.

    `tier_seconds` is what finding that winner cost. `weights` are means over the datasets and splits.
    """

    name: str
    tier: str
    rivals: tuple[str, ...]
    change: Change
    tier_seconds: float
    weights: Mapping[str, float]


def judge_ensembles(ensembles: pd.DataFrame, main: pd.DataFrame, measured: Measured) -> Iterator[Ensemble]:
    groups = ensembles.groupby(["tier_rank", "tier", "algorithm"])
    for (_, tier, name), own in groups:
        members = main[main["tier"] == tier]
        whole = Arm(representatives(members, TierScore.BEST), members, measured).on(own)
        if whole.standing.empty:
            continue
        winner = Arm(whole.standing, whole.standing, measured)
        change = paired_change(winner, Arm(own, own, measured), groups.ngroups)
        weights = pd.DataFrame(map(_weights, own.loc[~own["failed"], "params"])).fillna(0).mean()
        known = weights[weights.index.isin(members["algorithm"])].sort_values(ascending=False).to_dict()
        yield Ensemble(name, tier, tuple(winner.standing["algorithm"].unique()), change, whole.seconds, known)


def _weights(params: str) -> dict[str, float]:
    """A table from elsewhere may hold anything in `params`."""
    try:
        return {name: weight for name, weight in json.loads(params).items() if isinstance(weight, int | float)}
    except (ValueError, AttributeError, RecursionError):
        return {}
