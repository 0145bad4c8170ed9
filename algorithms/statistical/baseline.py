"""The baseline."""

import numpy as np

from tierbench.algorithms.base import FitContext, Params, Scalable, Space
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.datasets.sampling.view import DataView


class Baseline(Scalable):
    """A constant: the mean of the target, or each class's share."""

    encoding = ()
    rehearses = True
    gives_probabilities = True

    def space(self, data: DataView) -> Space:
        return {}

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        mean = sum(part.indicators().sum(axis=0, dtype=float) for part in train.parts()) / train.n_rows
        return lambda x: np.tile(mean, (len(x), 1))
