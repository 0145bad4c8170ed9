"""The model or rule that is in use, as an algorithm. Its one feature is its own score."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from tierbench.algorithms.base import FitContext, Params, Scalable, Space
from tierbench.algorithms.data import Predictor, TargetCoding, TrainingData
from tierbench.algorithms.errors import Skip
from tierbench.algorithms.method import TrainingMethod
from tierbench.algorithms.preprocessing.columns import FeatureArrays
from tierbench.algorithms.preprocessing.pipeline import Preprocessor
from tierbench.analysis.measuring import auc
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, at_rows, weighted

# The mean target of a label, or of the rows without a score, is shrunk by this many rows of the overall mean.
PRIOR_ROWS = 2


class Incumbent(Scalable):
    """The scores of the model or rule in use. The training rows show only whether lower means likelier, what a label
    stands for, and where a row without a score belongs.
    """

    takes_weights = True
    is_given = True

    def space(self, data: DataView) -> Space:
        if not data.features.num_columns:
            raise Skip("The dataset has no incumbent.")
        return {}

    def make_preprocessor(self, table: pd.DataFrame, method: TrainingMethod) -> Preprocessor:
        return _AsGiven(table, TrainingMethod(), (), centres_target=False)

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        scores = train.x[:, 0]
        if scores.dtype.kind == "i":
            means = _group_means(scores, train)
            return lambda x: means.take(x[:, 0], mode="clip")
        is_known = ~np.isnan(scores)
        of_gaps = _group_means(is_known.astype(np.intp), train)[0]
        scores, y, weights = scores[is_known], train.y[is_known], at_rows(train.weights, is_known)
        if not (train.n_classes and len(scores)):
            return lambda x: np.nan_to_num(x[:, 0], nan=of_gaps)
        sign = -1 if (area := auc(y, scores, weights)) is not None and area < 0.5 else 1
        # A probability of the other class stays a probability.
        start = float(sign < 0 and scores.min() >= 0 and scores.max() <= 1)
        scores = start + sign * scores
        order = np.argsort(scores)
        rates = isotonic_regression(y[order], weights=at_rows(weights, order)).x
        alike = np.flatnonzero(abs(rates - of_gaps) == abs(rates - of_gaps).min())
        return lambda x: np.nan_to_num(start + sign * x[:, 0], nan=scores[order[alike[len(alike) // 2]]])


class _AsGiven(Preprocessor):
    """Preprocessing that leaves the scores and the target in their own units."""

    def for_target(self, target: Array, n_classes: int, is_logged: bool = False) -> Self:
        other = super().for_target(target, n_classes)
        other.coding = TargetCoding(n_classes, other.coding.present)
        return other

    def fit(self, columns: FeatureArrays, target: Array, seed: int) -> TrainingData:
        return replace(super().fit(columns, target, seed), x=self.transform(columns))

    def transform(self, columns: FeatureArrays) -> Array:
        return columns.codes if columns.codes.size else columns.numbers


def _group_means(groups: Array, train: TrainingData) -> Array:
    """Return the mean target of each group, and last that of all the rows."""
    overall, size = np.average(train.y, weights=train.weights), groups.max() + 2
    totals = np.bincount(groups, weighted(train.y - overall, train.weights), size)
    return np.asarray(overall + totals / (np.bincount(groups, train.weights, size) + PRIOR_ROWS))
