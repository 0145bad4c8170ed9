"""Fitted naive Bayes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from tierbench.utils.arrays import Array

BINS = 32


@dataclass(frozen=True)
class BayesPath:
    """Naive Bayes for each candidate.

    Attributes:
        edges: For each feature, where each bin after the first begins.
        tables: For each smoothing, the log-likelihood of every bin in every class.
        candidates: The smoothing and the temperature of each.
        sizes: The rows of each class.
        means: For a numeric target, its mean in each class.
    """

    edges: list[Array]
    tables: dict[float | str, Array]
    candidates: list[tuple[float | str, float]]
    sizes: Array
    means: Array | None

    def __call__(self, x: Array) -> Iterator[Array]:
        bins = binned(x, self.edges)
        evidence = {smoothing: bins @ table for smoothing, table in self.tables.items()}
        for smoothing, temperature in self.candidates:
            probabilities = softmax(evidence[smoothing] / temperature + np.log(self.sizes), axis=1)
            yield probabilities if self.means is None else probabilities @ self.means


def binned(x: Array, edges: list[Array]) -> sparse.csr_array:
    """Return a 0/1 column for each bin of each feature."""
    rows, features = x.shape
    bins = np.array([starts.searchsorted(values, "right") for starts, values in zip(edges, x.T, strict=True)]).T
    columns = np.where(np.isnan(x), BINS, bins) + np.arange(features) * (BINS + 1)
    starts = np.arange(0, x.size + 1, features)
    return sparse.csr_array((np.ones(x.size), columns.ravel(), starts), shape=(rows, features * (BINS + 1)))
