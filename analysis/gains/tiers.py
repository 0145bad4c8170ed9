"""Compare the tiers in one situation, and choose one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tierbench.analysis.gains.one_dataset import DatasetBootstrap
from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.stats.design import TierPanel, choose_design
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, Estimate

# Times this close are a tie, which goes to the simpler tier because it is less work to tune.
_TIE_RATIO = 1.25
_TIE_SECONDS = 1.0


@dataclass(frozen=True)
class TierComparison:
    """Mean goodness and geometric mean seconds by tier, and the gain in goodness for each (higher, lower) pair.

    `finished_tiers` are the tiers in which some job finished.
    """

    label: str
    datasets: int
    scale: ScoreScale
    margin: float
    goodness: Mapping[str, float]
    seconds: Mapping[str, float]
    gains: Mapping[tuple[str, str], Estimate]
    finished_tiers: tuple[str, ...]

    @property
    def tiers(self) -> tuple[str, ...]:
        return tuple(self.goodness)

    @property
    def has_intervals(self) -> bool:
        return any(gain.has_interval for gain in self.gains.values())

    def gain(self, tier: str, over: str) -> Estimate:
        return self.gains[tier, over] if (tier, over) in self.gains else self.gains[over, tier].scaled(-1)

    def time_ratio(self, tier: str, over: str) -> float:
        return self.seconds[tier] / self.seconds[over]

    def beats(self, tier: str, other: str) -> bool:
        """Return whether the gain exceeds the margin, and its interval, if it has one, is above zero."""
        gain = self.gain(tier, other)
        return gain.value > self.margin and (gain.low > 0 or not gain.has_interval)

    def rivals(self, tier: str) -> list[str]:
        return [other for other in self.finished_tiers if other != tier]

    @property
    def choice(self) -> str:
        """Return the fastest tier that no other beats."""
        tiers = self.finished_tiers or self.tiers
        unbeaten = [tier for tier in tiers if not any(self.beats(rival, tier) for rival in self.rivals(tier))]
        fastest = min(self.seconds[tier] for tier in unbeaten)
        tie_limit = max(fastest * _TIE_RATIO, fastest + _TIE_SECONDS)
        return next(tier for tier in unbeaten if self.seconds[tier] <= tie_limit)

    @property
    def undecided_rival(self) -> str | None:
        """Return the tier that may gain most over the choice, if its interval reaches past the margin."""
        choice = self.choice
        undecided = [rival for rival in self.rivals(choice) if self.margin < self.gain(rival, choice).high < math.inf]
        return max(undecided, key=lambda rival: self.gain(rival, choice).high, default=None)

    def growth_to_settle(self, rival: str) -> float:
        """Return how many times the evidence would put the gain clearly under the margin, or clearly above zero.

        It assumes that the estimate stays where it is, and that the interval narrows with the square root. An estimate
        at the margin would need endless evidence, so an interval as narrow as the margin counts as settled too.
        """
        gain = self.gain(rival, self.choice)
        if gain.value > self.margin:
            half_width, room = gain.value - gain.low, gain.value
        else:
            half_width, room = gain.high - gain.value, max(self.margin - gain.value, self.margin / 2)
        return max(1.0, half_width / room) ** 2 if room else math.inf


def compare_tiers(
    label: str, panel: TierPanel, margin: float, bootstrap: DatasetBootstrap | None = None
) -> TierComparison:
    """Compare the tiers, with intervals across datasets if there are enough, or else from `bootstrap` if given."""
    goodness, tiers = panel.matrix("goodness"), panel.tiers
    design = choose_design(panel.subjects) if len(panel) >= FEWEST_FOR_TESTS else None
    weights = design.solver[0] if design else np.full(len(panel), 1 / len(panel))
    means = dict(zip(tiers, map(float, weights @ goodness), strict=True))
    gains = {(high, low): Estimate(means[high] - means[low]) for low, high in combinations(tiers, 2)}
    if design:
        from tierbench.analysis.stats.contrasts import pairwise

        gains = {pair: row.as_estimate() for pair, row in pairwise(panel, design, "goodness").items()}
    return TierComparison(
        label=label,
        datasets=len(panel),
        scale=panel.scale,
        margin=margin,
        goodness=means,
        seconds=dict(zip(tiers, map(math.exp, weights @ panel.matrix("log_seconds")), strict=True)),
        gains=bootstrap.gains if bootstrap else gains,
        finished_tiers=tuple(tier for tier, ran in zip(tiers, panel.matrix("finished").T, strict=True) if ran.any()),
    )
