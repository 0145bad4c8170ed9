"""Nearest neighbours."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from tierbench.algorithms.classical.neighbours import neighbour_search
from tierbench.algorithms.classical.votes import Votes
from tierbench.algorithms.contract import Effort, ManyPredictor, PathAlgorithm
from tierbench.algorithms.footprints import INDEX_BYTES, index_row_bytes
from tierbench.algorithms.samples import Sample
from tierbench.algorithms.scale import Scale
from tierbench.algorithms.space import Params, Range, Space
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

SAME_POINT = 1e-6
WIDEST_INDEX = 1024
# A fifth of these must be enough to learn the 16 codes of a feature.
FEWEST_INDEX_ROWS = 100


class KNN(PathAlgorithm):
    """The mean target of the nearest training rows, weighted equally or by inverse distance. Distance is Euclidean
    over scaled numbers and one-hot categories, which count equally or by their correlation with the target.
    Identical rows vote for their mean.
    """

    rehearses = True
    gives_probabilities = True

    def space(self, data: DataView) -> Space:
        neighbours = Range((3, 5, 9, 15, 31, 63, 127, 255), closed_below=True)
        return {"features": ["equal", "by_relevance"], "weights": ["uniform", "distance"], "neighbours": neighbours}

    def most_rows(self, scale: Scale) -> float:
        if scale.width > WIDEST_INDEX or scale.tuning_rows < FEWEST_INDEX_ROWS:
            return scale.held_rows
        return max(INDEX_BYTES // index_row_bytes(scale), scale.held_rows)

    def fit_many(self, train: Sample, candidates: Sequence[Params], effort: Effort) -> ManyPredictor:
        most = min(max(params["neighbours"] for params in candidates), train.n_rows)
        stretches = {"equal": np.ones(1, dtype=np.float32), "by_relevance": _relevance(train.x, train.indicators())}
        used = {params["features"] for params in candidates}
        votes = Votes(train.n_classes)
        searches = {features: neighbour_search(train, stretches[features], votes, effort.seed) for features in used}

        def predict(x: Array) -> Iterator[Array]:
            for features, group in groupby(candidates, itemgetter("features")):
                distances, cast = searches[features](x, most)
                # An index may find fewer neighbours than were asked for, and puts the rest infinitely far away.
                weightings: dict[str, Array] = {
                    "uniform": np.isfinite(distances).astype(np.float32),
                    "distance": 1 / np.maximum(distances, SAME_POINT),
                }
                for params in group:
                    count, weights = params["neighbours"], weightings[params["weights"]]
                    yield votes.mean(cast[:, :count], weights[:, :count])

        return predict


def _relevance(x: Array, target: Array) -> Array:
    """Stretches under which a feature's share of the squared distance follows its correlation with the target."""
    covariances = x.T @ (target - target.mean(axis=0)) / len(x)
    stretches: Array = np.sqrt(np.linalg.norm(covariances, axis=1) / (x.std(axis=0) + 1e-6))
    return stretches
