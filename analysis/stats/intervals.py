"""Intervals for a mean, whether of datasets or of the blocks of one dataset's test rows."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np

from tierbench.analysis.stats.results import ALPHA, FEWEST_FOR_TESTS, Estimate
from tierbench.utils.arrays import Array

_HALF_SAMPLES = 4_000
_ROUNDING = 1e-12
_TEST_TO_TRAINING = 30 / 70


def mean_interval(values: Array, comparisons: int = 1) -> Estimate:
    """Return the mean of independent values, with an interval if they are enough.

    It is the sign-flip interval, which is exact for any symmetric spread and which one far value cannot widen on the
    other side. Towards a long tail it reaches as far as Hall's correction for skewness asks. Bonferroni's correction
    allows for so many `comparisons`.
    """
    from scipy.special import stdtrit

    mean, size, tail = float(values.mean()), len(values), ALPHA / (2 * comparisons)
    if size < FEWEST_FOR_TESTS:
        return Estimate(mean)
    centred = values - mean
    if not (spread := float(centred.std(ddof=1))):
        return Estimate(mean, mean, mean)
    halves, sizes = _half_samples(size)
    means = halves @ centred[np.argsort(abs(centred))].astype(np.float32) / sizes
    low, high = np.quantile(means, [tail, 1 - tail], method="inverted_cdf")
    skew = float(np.mean((centred / centred.std()) ** 3)) / math.sqrt(size)
    t = -float(stdtrit(size - 1, tail))
    reach = 3 / abs(skew) * (1 - np.cbrt(1 - abs(skew) * (t + abs(skew) / 6))) if abs(skew) > 1e-6 else t
    reach *= math.copysign(spread / math.sqrt(size), skew)
    return Estimate(mean, mean + float(min(low, reach)), mean + float(max(high, reach)))


def jackknife_interval(datasets: Sequence[Array], comparisons: int = 1) -> Estimate:
    """Return the mean over datasets and splits. Each dataset has a row of replicates for each of its splits.

    The replicates allow for the test rows, which splits share. Other training rows would give other models too, so
    Nadeau and Bengio's share of the variance between the splits is added. A single split cannot show that variance,
    and that of its test rows stands in.
    """
    replicates = np.mean([each.mean(axis=0) for each in datasets], axis=0)
    value, shifts = float(replicates[0]), replicates[0] - replicates[1:]
    if np.isnan(shifts).any():
        return Estimate(value)
    shifts = shifts[abs(shifts) > _ROUNDING * max(abs(value), 1)]
    rows = mean_interval(len(shifts) * (shifts - shifts.mean()), comparisons) if len(shifts) else Estimate(0, 0, 0)
    between = sum(each[:, 0].var(ddof=1) for each in datasets if len(each) > 1) / len(datasets) ** 2
    refit = _errors_each_way(comparisons) * math.sqrt(_TEST_TO_TRAINING * between)
    rows = rows.scaled(math.sqrt(1 + _TEST_TO_TRAINING * np.mean([len(each) == 1 for each in datasets])))
    return Estimate(value, value - math.hypot(rows.low, refit), value + math.hypot(rows.high, refit))


def standard_error(estimate: Estimate, comparisons: int) -> float:
    """Return the standard error that the shorter side of an interval implies."""
    return min(estimate.value - estimate.low, estimate.high - estimate.value) / _errors_each_way(comparisons)


def _errors_each_way(comparisons: int) -> float:
    return -NormalDist().inv_cdf(ALPHA / (2 * comparisons))


def _half_samples(size: int) -> tuple[Array, Array]:
    """Return a row of zeros and ones for each random half of so many values, and how many each half has."""
    halves = _coins(max(1 << (size - 1).bit_length(), 32))[:, :size]
    sizes = halves @ np.ones(size, dtype=np.float32)
    return (halves, sizes) if sizes.all() else (halves[sizes > 0], sizes[sizes > 0])


@cache
def _coins(size: int) -> Array:
    return np.random.default_rng(0).integers(2, size=(_HALF_SAMPLES, size), dtype=np.uint8).astype(np.float32)
