"""The baseline."""

import numpy as np

from tierbench.algorithms.contract import Effort, Scalable
from tierbench.algorithms.samples import Predictor, Sample
from tierbench.algorithms.space import Params, Space
from tierbench.datasets.view import DataView


class Baseline(Scalable):
    """A constant: the mean of the target, or each class's share."""

    encoding = ()
    rehearses = True
    gives_probabilities = True

    def space(self, data: DataView) -> Space:
        return {}

    def fit(self, train: Sample, params: Params, effort: Effort) -> Predictor:
        mean = sum(part.indicators().sum(axis=0, dtype=float) for part in train.parts()) / train.n_rows
        return lambda x: np.tile(mean, (len(x), 1))
