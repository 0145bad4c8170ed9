"""The baseline."""

import numpy as np

from tierbench.algorithms.base import FitContext, Params, Scalable, Space
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.algorithms.fitted.linear import Constant
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import weighted


class Baseline(Scalable):
    """A constant: the mean of the target, or each class's share."""

    encoding = ()
    rehearses = True
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        return {}

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        totals = (weighted(part.indicators(), part.weights).sum(axis=0, dtype=float) for part in train.parts())
        return Constant(np.asarray(sum(totals) / train.n_rows))
