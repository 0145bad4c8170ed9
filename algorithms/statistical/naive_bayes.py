"""Naive Bayes."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from tierbench.algorithms.contract import Effort, ManyPredictor, PathAlgorithm
from tierbench.algorithms.encoding import TREES
from tierbench.algorithms.samples import Sample
from tierbench.algorithms.space import Params, Range, Space
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

BINS = 32
TARGET_BINS = 10


class NaiveBayes(PathAlgorithm):
    """Naive Bayes over quantile bins of each feature, with a bin for missing values. Each bin borrows counts from
    its neighbours. A number is predicted as the expected mean of ten bins of the target.
    """

    encoding = TREES
    rehearses = True

    def space(self, data: DataView) -> Space:
        # Correlated features are counted twice, and a temperature takes that back. It cannot change a binary ranking.
        temperatures = [1] if data.n_classes == 2 else Range((1, 2, 4, 8, 16), closed_below=True)
        return {"bandwidth": Range((0, 1, 2.5, 6), closed_below=True, closed_above=True), "temperature": temperatures}

    def fit_many(self, train: Sample, candidates: Sequence[Params], effort: Effort) -> ManyPredictor:
        labels = train.y if train.n_classes else _target_bins(train.y)
        sizes = np.bincount(labels)
        means = np.bincount(labels, train.y) / sizes
        edges = [_edges(np.sort(values), BINS) for values in train.x.T]
        counts = _binned(train.x, edges).T @ np.eye(len(sizes))[labels]
        tables = {width: _log_likelihoods(counts, width) for width in {params["bandwidth"] for params in candidates}}

        def predict(x: Array) -> Iterator[Array]:
            binned = _binned(x, edges)
            evidence = {width: binned @ table for width, table in tables.items()}
            for params in candidates:
                joint = evidence[params["bandwidth"]] / params["temperature"] + np.log(sizes)
                chances = softmax(joint, axis=1)
                yield chances if train.n_classes else chances @ means

        return predict


def _target_bins(y: Array) -> Array:
    return np.unique(_edges(np.sort(y), TARGET_BINS).searchsorted(y, "right"), return_inverse=True)[1]


def _edges(ordered: Array, bins: int) -> Array:
    """Where each bin after the first begins. Tied values share the bin of their middle rank, which keeps a rare value
    apart from a common one, on whichever side it lies.
    """
    ranks = np.arange(1, bins) * ordered.searchsorted(ordered.dtype.type(np.nan)) / bins
    quantiles = ordered[ranks.astype(int)]
    middles = (ordered.searchsorted(quantiles, "left") + ordered.searchsorted(quantiles, "right")) / 2
    return np.where(middles >= ranks, quantiles, np.nextafter(quantiles, np.inf))


def _binned(x: Array, edges: list[Array]) -> sparse.csr_array:
    """A 0/1 column for each bin of each feature."""
    rows, features = x.shape
    bins = np.array([starts.searchsorted(values, "right") for starts, values in zip(edges, x.T, strict=True)]).T
    columns = np.where(np.isnan(x), BINS, bins) + np.arange(features) * (BINS + 1)
    starts = np.arange(0, x.size + 1, features)
    return sparse.csr_array((np.ones(x.size), columns.ravel(), starts), shape=(rows, features * (BINS + 1)))


def _log_likelihoods(counts: Array, bandwidth: float) -> Array:
    """log P(bin | class), up to a constant for each bin."""
    by_feature = counts.reshape(-1, BINS + 1, counts.shape[1])
    sharing = np.eye(BINS + 1)
    if bandwidth:
        sharing[:BINS, :BINS] = np.exp(-0.5 * (np.subtract.outer(range(BINS), range(BINS)) / bandwidth) ** 2)
    prior = by_feature[0].sum(axis=0) / by_feature[0].sum()
    # A few rows of the overall class mix, so that an empty bin says nothing.
    smoothed = sharing @ by_feature + 2 * len(prior) * prior
    logs: Array = np.log(smoothed / prior)
    return logs.reshape(counts.shape)
