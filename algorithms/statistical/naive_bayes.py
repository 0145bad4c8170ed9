"""Naive Bayes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from tierbench.algorithms.base import FitContext, ManyPredictor, Params, PathAlgorithm, Range, Scalable, Space
from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.fitted.bayes import BINS, BayesPath, binned
from tierbench.algorithms.preprocessing.encoding import TREES
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, weighted

TARGET_BINS = 10
PRIOR_ROWS = 1


class NaiveBayes(PathAlgorithm, Scalable):
    """Naive Bayes over quantile bins of each feature, with a bin for missing values. Counts are smoothed over
    nearby bins or by a normal curve. A number is predicted as the expected mean of ten bins of the target.
    """

    encoding = TREES
    rehearses = True
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        # Correlated features are counted twice, and a temperature takes that back. It cannot change a binary ranking.
        temperatures = [1] if data.n_classes == 2 else Range((0.5, 1, 2, 5, 15))
        return {"smoothing": [0, 1, 3, "normal"], "temperature": temperatures}

    def fit_many(self, train: TrainingData, candidates: Sequence[Params], context: FitContext) -> ManyPredictor:
        starts = np.arange(1, train.n_classes) if train.n_classes else _target_edges(train.y)
        edges = [_edges(np.sort(values), BINS) for values in train.x.T]
        classes = len(starts) + 1
        sizes, sums, counts = np.zeros(classes), np.zeros(classes), np.zeros((len(edges) * (BINS + 1), classes))
        for part in train.parts():
            labels = starts.searchsorted(part.y, "right")
            sizes += np.bincount(labels, part.weights, classes)
            sums += np.bincount(labels, weighted(part.y, part.weights), classes)
            counts += binned(part.x, edges).T @ weighted(np.eye(classes)[labels], part.weights)
        settings = [(params["smoothing"], params["temperature"]) for params in candidates]
        tables = {smoothing: _log_likelihoods(counts, smoothing) for smoothing in dict(settings)}
        return BayesPath(edges, tables, settings, sizes, None if train.n_classes else sums / sizes)


def _target_edges(y: Array) -> Array:
    """Return the edges of the target's bins, without any that would leave a bin empty."""
    edges = _edges(np.sort(y), TARGET_BINS)
    return np.asarray(edges[np.unique(edges.searchsorted(y, "right"))[1:] - 1])


def _edges(ordered: Array, bins: int) -> Array:
    """Return where each bin after the first begins.

    Tied values share the bin of their middle rank, which keeps a rare value apart from a common one on either side.
    """
    ranks = np.arange(1, bins) * ordered.searchsorted(ordered.dtype.type(np.nan)) / bins
    quantiles = ordered[ranks.astype(int)]
    middles = (ordered.searchsorted(quantiles, "left") + ordered.searchsorted(quantiles, "right")) / 2
    return np.asarray(np.where(middles >= ranks, quantiles, np.nextafter(quantiles, np.inf)))


def _log_likelihoods(counts: Array, smoothing: float | str) -> Array:
    """Return log P(bin | class), up to a constant for each bin. `smoothing` is a width in bins, or "normal"."""
    by_feature = counts.reshape(-1, BINS + 1, counts.shape[1]).copy()
    present = by_feature[:, :BINS]
    prior = by_feature[0].sum(axis=0) / by_feature[0].sum()
    if isinstance(smoothing, str):
        present[:] = _normal_counts(present)
    elif smoothing:
        present[:] = np.exp(-0.5 * (np.subtract.outer(range(BINS), range(BINS)) / smoothing) ** 2) @ present
    # A little of the overall class mix, so that an empty bin says nothing.
    return np.asarray(np.log(by_feature / prior + PRIOR_ROWS)).reshape(counts.shape)


def _normal_counts(counts: Array) -> Array:
    """Return the counts that a normal curve through each class would give, on the bins' normal scores."""
    scores = ndtri((np.arange(BINS) + 0.5) / BINS)[:, None]
    totals = counts.sum(axis=1, keepdims=True)
    squares = (scores - (counts * scores).sum(axis=1, keepdims=True) / totals.clip(1)) ** 2
    variances = ((counts * squares).sum(axis=1, keepdims=True) + 0.3) / totals.clip(1)
    # Dividing by the standard normal gives each bin's width.
    density = np.exp((scores**2 - squares / variances) / 2)
    return np.asarray(totals * density / density.sum(axis=1, keepdims=True).clip(1e-300))
