"""How many datasets it takes to detect a gain."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from tierbench.analysis.stats.results import ALPHA, FEWEST_FOR_TESTS
from tierbench.utils.arrays import Array

POWER = 0.8
FEWEST_FOR_SPREAD, MOST_DATASETS = 3, 10**6


@dataclass(frozen=True)
class SampleSize:
    """The datasets `needed`, from the spread of a gain over some `datasets`, and from the ends of its 95% interval."""

    tier: str
    against: str
    datasets: int
    sd: float
    needed: int
    needed_low: int
    needed_high: int


def sample_size(tier: str, against: str, gains: Array, margin: float, comparisons: int) -> SampleSize:
    from scipy.special import chdtri

    sd, df = float(gains.std(ddof=1)), len(gains) - 1
    ends = (sd * math.sqrt(df / chdtri(df, tail)) for tail in (ALPHA / 2, 1 - ALPHA / 2))
    return SampleSize(
        tier, against, len(gains), sd, *(datasets_needed(each, margin, comparisons) for each in (sd, *ends))
    )


def datasets_needed(sd: float, gain: float, comparisons: int) -> int:
    """Return the fewest datasets on which a paired t test, corrected for `comparisons`, finds the gain often enough."""
    from scipy.special import nctdtr, stdtrit

    def is_enough(size: int) -> bool:
        critical = -stdtrit(size - 1, ALPHA / (2 * comparisons))
        # Far in its tail, the distribution function gives NaN for 0.
        return not sd or not nctdtr(size - 1, gain * math.sqrt(size) / sd, critical) > 1 - POWER

    return bisect_left(range(MOST_DATASETS), True, lo=FEWEST_FOR_TESTS, key=is_enough)
