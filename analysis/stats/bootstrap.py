"""The paired bootstrap of one dataset's test rows.

A draw is a column of weights: how many times it holds each row. Scores are sorted once, and all draws are then
measured together. The first column holds every row once, so it gives the measure itself.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from tierbench.analysis.estimate import ALPHA, Estimate
from tierbench.analysis.metrics import Array

DRAWS = 2_000
TOP_SHARE = 0.1
_WEIGHTS_AT_ONCE = 250_000

Key = TypeVar("Key")
Measure = Callable[[Array], Array]


def bootstrap(measures: Mapping[Key, Measure], strata: Array, seed: int = 0) -> dict[Key, Array]:
    """Every measure on the same draws, each of which keeps the number of rows in every stratum."""
    batches = [[measure(weights) for measure in measures.values()] for weights in _weights(strata, seed)]
    return dict(zip(measures, np.hstack(batches), strict=True))


def percentile_interval(draws: Array, comparisons: int = 1) -> Estimate:
    """With Bonferroni's correction, so that the intervals of all the comparisons hold together."""
    tail = ALPHA / (2 * comparisons)
    low, high = map(float, np.nanquantile(draws[1:], [tail, 1 - tail]))
    return Estimate(float(draws[0]), low, high, significant=low > 0 or high < 0)


def _weights(strata: Array, seed: int) -> Iterator[Array]:
    rng, rows = np.random.default_rng(seed), len(strata)
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    yield np.ones((rows, 1))
    batch = max(1, _WEIGHTS_AT_ONCE // rows)
    for done in range(0, DRAWS, batch):
        draws = min(batch, DRAWS - done)
        picks = np.vstack([group[rng.integers(len(group), size=(len(group), draws))] for group in members])
        counts = np.bincount((picks * draws + np.arange(draws)).ravel(), minlength=rows * draws)
        yield counts.reshape(rows, draws).astype(float)


def _running_total(weights: Array) -> Array:
    """Row i holds the total of the rows before i."""
    totals = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights, axis=0, out=totals[1:])
    return totals


def weighted_auc(actual: Array, scores: Array) -> Measure:
    """As `metrics.auc`. The draws must be stratified by class."""
    if scores.ndim == 1:
        return _binary_auc(actual == 1, scores)
    areas = [_binary_auc(actual == label, scores[:, label]) for label in np.unique(actual) if label >= 0]
    return lambda weights: np.mean([area(weights) for area in areas], axis=0)


def _binary_auc(positive: Array, scores: Array) -> Measure:
    hits, misses = np.flatnonzero(positive), np.flatnonzero(~positive)
    misses = misses[np.argsort(scores[misses])]
    below, up_to = scores[misses].searchsorted(scores[hits], "left"), scores[misses].searchsorted(scores[hits], "right")

    def measure(weights: Array) -> Array:
        beaten = _running_total(weights.take(misses, axis=0))
        doubled = beaten.take(below, axis=0) + beaten.take(up_to, axis=0)
        doubled_wins: Array = np.einsum("ij,ij->j", weights.take(hits, axis=0), doubled)
        return doubled_wins / (2 * len(hits) * len(misses))

    return measure


def weighted_nmse(actual: Array, predicted: Array) -> Measure:
    """As `metrics.nmse`, and NaN for a draw whose target does not vary."""
    centred = actual - actual.mean()
    moments = np.array([(actual - predicted) ** 2, centred**2, centred]) / len(actual)

    def measure(weights: Array) -> Array:
        error, square, mean = moments @ weights
        ratio: Array = error / np.where(square - mean**2 > 1e-12 * square, square - mean**2, np.nan)
        return ratio

    return measure


def weighted_mean(values: Array) -> Measure:
    return lambda weights: values @ weights / len(values)


def caught_in_top(actual: Array, scores: Array) -> Measure:
    """The share of all positive rows among the highest scored tenth. Rows tied at the cut share the places left."""
    order, places = np.argsort(-scores), TOP_SHARE * len(scores)
    ties = np.append(np.unique(-scores[order], return_index=True)[1], len(order))
    # Only the leading rows matter: for a draw to reach past these, it must fall over 14 standard deviations short.
    ties = ties[: ties.searchsorted(2 * places + 100) + 1]
    leaders, positives = order[: ties[-1]], int((actual == 1).sum())
    positive = actual[leaders, None] == 1

    def measure(weights: Array) -> Array:
        ranked = weights.take(leaders, axis=0)
        seen = _running_total(ranked).take(ties, axis=0)
        found = np.diff(_running_total(ranked * positive).take(ties, axis=0), axis=0)
        taken = ((places - seen[:-1]) / np.diff(seen, axis=0).clip(min=1)).clip(0, 1)
        share: Array = np.einsum("ij,ij->j", found, taken) / positives
        return share

    return measure
