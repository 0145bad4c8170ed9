"""Nearest neighbours."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from tierbench.algorithms.contract import Effort, ManyPredictor, PathAlgorithm
from tierbench.algorithms.samples import Sample
from tierbench.algorithms.space import Params, Range, Space
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

DISTANCES_AT_ONCE = 2**18
SAME_POINT = 1e-6


class KNN(PathAlgorithm):
    """The mean target of the nearest training rows, weighted equally or by inverse distance. Distance is Euclidean
    over scaled numbers and one-hot categories, which count equally or by their correlation with the target.
    """

    rehearses = True

    def space(self, data: DataView) -> Space:
        neighbours = Range((3, 5, 9, 15, 31, 63, 127, 255), closed_below=True)
        return {"features": ["equal", "by_relevance"], "weights": ["uniform", "distance"], "neighbours": neighbours}

    def fit_many(self, train: Sample, candidates: Sequence[Params], effort: Effort) -> ManyPredictor:
        most = min(max(params["neighbours"] for params in candidates), len(train.x))
        target = train.indicators()
        stretches = {"equal": np.ones(1, dtype=np.float32), "by_relevance": _relevance(train.x, target)}

        def predict(x: Array) -> Iterator[Array]:
            for features, group in groupby(candidates, itemgetter("features")):
                distances, nearest = _nearest(x * stretches[features], train.x * stretches[features], most)
                weightings = {"uniform": np.ones_like(distances), "distance": 1 / np.maximum(distances, SAME_POINT)}
                votes = target[nearest]
                for params in group:
                    weights = weightings[params["weights"]][:, None, : params["neighbours"]]
                    yield (weights @ votes[:, : params["neighbours"]])[:, 0] / weights.sum(axis=2)

        return predict


def _relevance(x: Array, target: Array) -> Array:
    """Stretches under which a feature's share of the squared distance follows its correlation with the target."""
    covariances = x.T @ (target - target.mean(axis=0)) / len(x)
    stretches: Array = np.sqrt(np.linalg.norm(covariances, axis=1) / (x.std(axis=0) + 1e-6))
    return stretches


def _nearest(x: Array, known: Array, count: int) -> tuple[Array, Array]:
    """The distances and positions of each row's nearest known rows, nearest first."""
    # A distance's bits above a position sort as one integer, several times faster than an indirect sort or a heap.
    # Positions are shuffled so that ties do not favour the top of a sorted file.
    order = np.random.default_rng(0).permutation(len(known))
    doubled, norms = -2 * known[order].T, np.einsum("ij,ij->i", known, known)[order]
    positions = np.arange(len(known), dtype=np.int64)
    found = []
    batch = max(DISTANCES_AT_ONCE // len(known), 32)
    for start in range(0, len(x), batch):
        rows = x[start : start + batch]
        squares = rows @ doubled
        squares += norms
        squares += np.einsum("ij,ij->i", rows, rows)[:, None]
        keys = np.left_shift(np.maximum(squares, 0, out=squares).view(np.int32), 32, dtype=np.int64)
        keys |= positions
        keys.partition(count - 1)
        found.append(np.sort(keys[:, :count]))
    keys = np.vstack(found)
    return np.sqrt((keys >> 32).astype(np.int32).view(np.float32)), order[keys & 0xFFFFFFFF]
