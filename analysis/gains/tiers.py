"""The tiers side by side in one situation, and the choice that follows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tierbench.analysis.gains.one_dataset import Resampled
from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.stats.design import Panel, choose_design
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, Estimate

# Times this close are a tie, which goes to the simpler tier because it asks less of a person.
_TIE_RATIO = 1.25
_TIE_SECONDS = 1.0


@dataclass(frozen=True)
class Comparison:
    """Mean goodness and geometric mean seconds by tier, and the gain in goodness for each (higher, lower) pair.

    `usable` are the tiers in which some job finished.
    """

    label: str
    datasets: int
    scale: ScoreScale
    margin: float
    goodness: Mapping[str, float]
    seconds: Mapping[str, float]
    gains: Mapping[tuple[str, str], Estimate]
    usable: tuple[str, ...]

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
        """Whether the gain is larger than the margin, with an interval, if it has one, above zero."""
        gain = self.gain(tier, other)
        return gain.value > self.margin and (gain.low > 0 or not gain.has_interval)

    def rivals(self, tier: str) -> list[str]:
        return [other for other in self.usable if other != tier]

    @property
    def choice(self) -> str:
        """The cheapest tier that no other beats."""
        unbeaten = [
            tier
            for tier in self.usable or self.tiers
            if not any(self.beats(rival, tier) for rival in self.rivals(tier))
        ]
        fastest = min(self.seconds[tier] for tier in unbeaten)
        return next(
            tier for tier in unbeaten if self.seconds[tier] <= max(fastest * _TIE_RATIO, fastest + _TIE_SECONDS)
        )

    @property
    def threat(self) -> str | None:
        """The tier that may gain most over the choice, if the intervals leave room for more than the margin."""
        choice = self.choice
        open_to = [rival for rival in self.rivals(choice) if self.margin < self.gain(rival, choice).high < math.inf]
        return max(open_to, key=lambda rival: self.gain(rival, choice).high, default=None)

    def growth_to_settle(self, rival: str) -> float:
        """How many times the evidence would put the gain clearly under the margin, or clearly above zero.

        It assumes that the estimate stays where it is, and that the interval narrows with the square root. An estimate
        at the margin would need endless evidence, so an interval as narrow as the margin counts as settled too.
        """
        gain = self.gain(rival, self.choice)
        if gain.value > self.margin:
            reach, room = gain.value - gain.low, gain.value
        else:
            reach, room = gain.high - gain.value, max(self.margin - gain.value, self.margin / 2)
        return max(1.0, reach / room) ** 2 if room else math.inf


def compare(label: str, panel: Panel, margin: float, resampled: Resampled | None = None) -> Comparison:
    """With intervals across datasets if there are enough, or from the bootstrap of a single one, or else with none."""
    goodness, tiers = panel.matrix("goodness"), panel.tiers
    design = choose_design(panel.subjects) if len(panel) >= FEWEST_FOR_TESTS else None
    weights = design.solver[0] if design else np.full(len(panel), 1 / len(panel))
    means = dict(zip(tiers, map(float, weights @ goodness), strict=True))
    gains = {(high, low): Estimate(means[high] - means[low]) for low, high in combinations(tiers, 2)}
    if design:
        from tierbench.analysis.stats.contrasts import pairwise

        gains = {pair: row.as_estimate() for pair, row in pairwise(panel, design, "goodness").items()}
    return Comparison(
        label=label,
        datasets=len(panel),
        scale=panel.scale,
        margin=margin,
        goodness=means,
        seconds=dict(zip(tiers, map(math.exp, weights @ panel.matrix("log_seconds")), strict=True)),
        gains=resampled.gains if resampled else gains,
        usable=tuple(tier for tier, ran in zip(tiers, panel.matrix("finished").T, strict=True) if ran.any()),
    )
