"""A number with its uncertainty."""

import math
from dataclasses import dataclass

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, which is unbounded where the data give none.

    `significant` says that a difference is not zero, after allowing for the other comparisons made with it.
    """

    value: float
    low: float = -math.inf
    high: float = math.inf
    significant: bool = False

    @property
    def has_interval(self) -> bool:
        return math.isfinite(self.high)

    def scaled(self, factor: float) -> "Estimate":
        low, high = sorted((self.low * factor, self.high * factor))
        return Estimate(self.value * factor, low, high, self.significant)
