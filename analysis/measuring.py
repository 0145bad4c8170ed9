"""The arithmetic of the metrics. Each takes the targets, the predictions, and the rows' weights or None."""

from collections.abc import Callable

import numpy as np

from tierbench.utils.arrays import Array, weighted

# Takes terms with a value for each test row, and returns each term's total in every jackknife replicate.
ReplicateTotals = Callable[..., Array]

_LEAST_PROBABILITY = float(np.finfo(float).eps)


def auc(actual: Array, scores: Array, weights: Array | None = None) -> float | None:
    """Return the area under the ROC curve, or None where the rows hold one class.

    Binary `scores` are one number a row, for class 1. Multiclass scores have a column a class, and give the mean of
    one class against the rest, over the classes that the rows hold.
    """
    if not varies(actual):
        return None
    return float(np.mean([_binary_auc(*each, weights) for each in one_vs_rest(actual, scores)]))


def _binary_auc(positive: Array, scores: Array, weights: Array | None) -> float:
    if weights is not None:
        _, hits, misses = _shares_by_score(positive, scores, weights)
        return float(hits @ (misses.cumsum() - misses / 2))
    # Tuning calls this thousands of times a job, where scikit-learn's input checks would cost more than the sorting.
    hits, misses = np.sort(scores[positive]), np.sort(scores[~positive])
    doubled_wins = misses.searchsorted(hits, "left").sum() + misses.searchsorted(hits, "right").sum()
    return float(doubled_wins / (2 * len(hits) * len(misses)))


def _shares_by_score(positive: Array, scores: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Return each row's rank among the different scores, and each score's share of the two classes."""
    ranks = np.unique(scores, return_inverse=True)[1]
    hits, misses = (np.bincount(ranks, weighted(side, weights)) for side in (positive, ~positive))
    return ranks, hits / hits.sum(), misses / misses.sum()


def auc_replicates(actual: Array, scores: Array, weights: Array | None, totals: ReplicateTotals) -> Array:
    # A row's part is the share of the other class that it is ranked correctly against (DeLong).
    areas, parts = [], np.zeros(len(actual))
    for positive, own in one_vs_rest(actual, scores):
        ranks, hits, misses = _shares_by_score(positive, own, weights)
        beats, beaten_by = misses.cumsum() - misses / 2, 1 - hits.cumsum() + hits / 2
        areas.append(area := np.sum(hits * beats))
        class_sizes = np.where(positive, weighted(positive, weights).sum(), weighted(~positive, weights).sum())
        parts += (np.where(positive, beats[ranks], beaten_by[ranks]) - area) / class_sizes
    return stratified_replicates(actual, float(np.mean(areas)), weighted(parts, weights) / len(areas), totals)


def average_precision(actual: Array, scores: Array, weights: Array | None) -> float:
    areas = []
    for positive, own in one_vs_rest(actual, scores):
        ranks = np.unique(-own, return_inverse=True)[1]
        hits = np.bincount(ranks, weighted(positive, weights))
        areas.append(hits @ (hits.cumsum() / np.bincount(ranks, weights).cumsum()) / hits.sum())
    return float(np.mean(areas))


def log_loss(actual: Array, chances: Array, weights: Array | None) -> float:
    of_actual = np.where(actual == 1, chances, 1 - chances) if chances.ndim == 1 else chances[_cells_of(actual)]
    return float(np.average(-np.log(of_actual.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)), weights=weights))


def brier(actual: Array, chances: Array, weights: Array | None) -> float:
    if chances.ndim == 1:
        return _mean_square(actual - chances, weights)
    return float(np.average((chances**2).sum(axis=1) - 2 * chances[_cells_of(actual)] + 1, weights=weights))


def nmse(actual: Array, predicted: Array, weights: Array | None = None) -> float | None:
    """Return the mean squared error over the variance of `actual`, or None where it does not vary."""
    if not varies(actual):
        return None
    centred = actual - np.average(actual, weights=weights)
    return _mean_square(actual - predicted, weights) / _mean_square(centred, weights)


def nmse_replicates(actual: Array, predicted: Array, weights: Array | None, totals: ReplicateTotals) -> Array:
    centred = actual - actual.mean()
    terms = (actual - predicted) ** 2, centred**2, centred, np.ones(len(actual))
    error, square, total, rows = totals(*(weighted(term, weights) for term in terms))
    spread = square - total**2 / np.where(rows > 0, rows, 1)
    return np.asarray(error / np.where(spread > 1e-12 * square, spread, np.nan))


def mae(actual: Array, predicted: Array, weights: Array | None) -> float:
    return float(np.average(abs(actual - predicted), weights=weights))


def rmse(actual: Array, predicted: Array, weights: Array | None) -> float:
    return float(np.sqrt(_mean_square(actual - predicted, weights)))


def rmsle(actual: Array, predicted: Array, weights: Array | None) -> float:
    return rmse(np.log1p(actual), np.log1p(predicted.clip(min=0)), weights)


def varies(target: Array) -> bool:
    return len(target) > 1 and bool(target.min() < target.max())


def one_vs_rest(actual: Array, scores: Array) -> list[tuple[Array, Array]]:
    """Return the positive rows and their scores: once for two classes, or else for each class that is present."""
    if scores.ndim == 1:
        return [(actual == 1, scores)]
    return [(actual == label, scores[:, label]) for label in np.flatnonzero(np.bincount(actual))]


def stratified_replicates(actual: Array, share: float, parts: Array, totals: ReplicateTotals) -> Array:
    """Return replicates of a share from each row's part in it. Centring the parts by class stratifies them."""
    classes = actual.astype(np.intp)
    means = np.bincount(classes, parts) / np.bincount(classes).clip(min=1)
    (shifts,) = totals(parts - means[classes])
    return np.asarray(share + (shifts - shifts[0]))


def _mean_square(values: Array, weights: Array | None) -> float:
    return float(np.average(values**2, weights=weights))


def _cells_of(actual: Array) -> tuple[Array, Array]:
    return np.arange(len(actual)), actual
