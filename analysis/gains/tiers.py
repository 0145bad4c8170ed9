"""Compare the tiers in one situation, recommend an algorithm, and find how sure its tier's gain is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations
from statistics import NormalDist

import numpy as np
import pandas as pd

from tierbench.analysis.gains.one_dataset import DatasetIntervals, dataset_intervals
from tierbench.analysis.inputs.complete_jobs import CompleteJobs
from tierbench.analysis.inputs.context import INCUMBENT
from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.scores.expected import rank_by_expected_goodness
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.scores.tiers import TierScoreRule
from tierbench.analysis.stats.design import TierPanel, choose_design
from tierbench.analysis.stats.intervals import mean_interval, standard_error
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, Estimate


class Finding(StrEnum):
    """How sure it is that the recommended tier gains more than the margin over the baseline."""

    PAYS = "pays"
    PROBABLY_PAYS = "probably_pays"
    UNCLEAR = "unclear"
    ENOUGH = "enough"
    NONE = "none"

    @property
    def favours_a_higher_tier(self) -> bool:
        return self in (Finding.PAYS, Finding.PROBABLY_PAYS)


@dataclass(frozen=True)
class TierComparison:
    """Mean goodness and geometric mean seconds by tier, and the gain in goodness for each (higher, lower) pair.

    `winners` has the algorithm that is expected to do best in each tier in which some job finished, the best first.
    """

    label: str
    datasets: int
    scale: ScoreScale
    margin: float
    goodness: Mapping[str, float]
    seconds: Mapping[str, float]
    gains: Mapping[tuple[str, str], Estimate]
    winners: Mapping[str, str]

    @property
    def tiers(self) -> tuple[str, ...]:
        return tuple(self.goodness)

    @property
    def finished_tiers(self) -> tuple[str, ...]:
        return tuple(tier for tier in self.tiers if tier in self.winners)

    @property
    def baseline(self) -> str:
        """Return the simplest tier that has results."""
        return (self.finished_tiers or self.tiers)[0]

    @property
    def has_intervals(self) -> bool:
        return any(gain.has_interval for gain in self.gains.values())

    def gain(self, tier: str, over: str | None = None) -> Estimate:
        """Return a tier's gain over another, by default over the baseline."""
        over = over or self.baseline
        return self.gains[tier, over] if (tier, over) in self.gains else self.gains[over, tier].scaled(-1)

    def time_ratio(self, tier: str, over: str) -> float:
        return self.seconds[tier] / self.seconds[over]

    @property
    def finding(self) -> Finding:
        return self._finding_for(self.choice)

    @property
    def choice(self) -> str:
        """Return the tier of the algorithm that is expected to do best, unless the finding says otherwise."""
        leader = next(iter(self.winners), self.baseline)
        # The model in use stays until another is shown to be better.
        if self.baseline in (leader, INCUMBENT):
            # Across datasets a tier can pay although none of its algorithms does, if each has datasets of its own.
            return next((tier for tier in self.winners if self._finding_for(tier).favours_a_higher_tier), self.baseline)
        return self.baseline if self._finding_for(leader) is Finding.ENOUGH else leader

    @property
    def recommended(self) -> str | None:
        return self.winners.get(self.choice)

    @property
    def challenger(self) -> str | None:
        """Return the tier whose gain the finding rests on: the choice, or else the one that may gain most."""
        if self.choice != self.baseline:
            return self.choice
        if self.baseline == INCUMBENT and self.finding is Finding.UNCLEAR:
            return next(tier for tier in self.winners if tier != INCUMBENT)
        return self.most_promising

    @property
    def most_promising(self) -> str | None:
        """Return the higher tier whose interval reaches furthest."""
        reach = {tier: (self.gain(tier).high, self.gain(tier).value) for tier in self.finished_tiers[1:]}
        return max(reach, key=reach.__getitem__, default=None)

    def growth_to_settle(self, tier: str) -> float:
        """Return how many times the evidence would put a tier's gain clearly under the margin, or clearly above zero.

        It assumes that the estimate stays where it is, and that the interval narrows with the square root. An estimate
        at the margin would need endless evidence, so an interval as narrow as the margin counts as settled too.
        """
        gain = self.gain(tier)
        if gain.value > self.margin:
            half_width, room = gain.value - gain.low, gain.value
        else:
            half_width, room = gain.high - gain.value, max(self.margin - gain.value, self.margin / 2)
        return max(1.0, half_width / room) ** 2 if room else math.inf

    def _finding_for(self, tier: str) -> Finding:
        if self.most_promising is None:
            return Finding.NONE
        if self.gain(self.most_promising).high <= self.margin:
            return Finding.ENOUGH
        if tier == self.baseline or (gain := self.gain(tier)).low <= 0 or gain.value <= self.margin:
            return Finding.UNCLEAR
        return Finding.PAYS if gain.low > self.margin else Finding.PROBABLY_PAYS


def compare_datasets(
    complete: CompleteJobs, panel: TierPanel, scan: PredictionScan, rule: TierScoreRule, margin: float
) -> tuple[TierComparison, list[TierComparison], list[DatasetIntervals]]:
    """Return the comparison on all the datasets and that on each, with the intervals from their test rows."""
    each, intervals = [], []
    for name, jobs in complete.main.groupby("dataset"):
        intervals.append(dataset_intervals(jobs, rule, scan))
        each.append(compare_tiers(name, panel.where("dataset", name), jobs, margin, intervals[-1]))
    overall = each[0] if len(each) == 1 else compare_tiers("all datasets", panel, complete.main, margin)
    return overall, each, list(filter(None, intervals))


def compare_tiers(
    label: str, panel: TierPanel, jobs: pd.DataFrame, margin: float, from_rows: DatasetIntervals | None = None
) -> TierComparison:
    """Compare the tiers, with intervals across datasets if there are enough, or else those `from_rows`, if given.

    Of the `jobs`, those of the panel's datasets choose the algorithms.
    """
    tiers, size = panel.tiers, len(panel)
    weights = choose_design(panel.subjects).solver[0] if size >= FEWEST_FOR_TESTS else np.full(size, 1 / size)
    goodness, gains = dict(zip(tiers, panel.matrix("goodness").T, strict=True)), {}
    for low, high in combinations(tiers, 2):
        mean = weights @ (each := goodness[high] - goodness[low])
        gains[high, low] = mean_interval(mean + size * weights * (each - mean), len(tiers) - 1)
    ranked = rank_by_expected_goodness(jobs[jobs["dataset"].isin(panel.subjects.index)]).drop_duplicates("tier")
    comparison = TierComparison(
        label=label,
        datasets=size,
        scale=panel.scale,
        margin=margin,
        goodness={tier: float(weights @ values) for tier, values in goodness.items()},
        seconds=dict(zip(tiers, map(math.exp, weights @ panel.matrix("log_seconds")), strict=True)),
        gains=from_rows.gains if from_rows else gains,
        winners=dict(zip(ranked["tier"], ranked["algorithm"], strict=True)),
    )
    return _without_optimism(comparison)


def _without_optimism(comparison: TierComparison) -> TierComparison:
    """Lower the challenger's gain by the luck that comes of picking it from tiers that are nearly as good.

    Of two estimates whose difference is d standard errors s, the higher is too high by about s·φ(d). The intervals
    need no such step, since they hold for all tiers together.
    """
    if (tier := comparison.challenger) is None or not (gain := comparison.gain(tier)).has_interval:
        return comparison
    leads = [comparison.gain(tier, rival) for rival in comparison.finished_tiers[1:] if rival != tier]
    errors = [(lead.value, standard_error(lead, len(comparison.tiers) - 1)) for lead in leads if lead.has_interval]
    luck = max((error * NormalDist().pdf(lead / error) for lead, error in errors if error), default=0)
    lowered = replace(gain, value=max(gain.value - luck, gain.low))
    return replace(comparison, gains={**comparison.gains, (tier, comparison.baseline): lowered})
