"""All that is learned from training rows before a model is: the features to keep, and how to encode them."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
import pandas as pd

from tierbench.algorithms.data import TargetCoding, TrainingData
from tierbench.algorithms.method import TrainingMethod
from tierbench.algorithms.preprocessing.columns import ColumnKinds, FeatureArrays
from tierbench.algorithms.preprocessing.encoding import SCALED, Encoder, Encoding, target_columns
from tierbench.algorithms.warmup import warming_up
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array


class Preprocessor:
    """The steps from a table to the features that a model is fitted on. `Algorithm.make_preprocessor` makes it.

    `read` learns nothing, so a job calls it once. Each fold and the refit then fit a copy, from `for_target`.
    `kept` names the features that a selection kept.
    """

    kept: Sequence[str] = ()
    coding: TargetCoding
    encoder: Encoder

    def __init__(self, table: pd.DataFrame, method: TrainingMethod, encoding: Encoding, centres_target: bool) -> None:
        self.kinds, self.centres_target = ColumnKinds.of(table), centres_target
        self.selection, self.variance = method.features, method.variance
        # Components need filled and scaled inputs, whatever the model that reads them.
        self.encoding = SCALED if method.features == "pca" else encoding

    def read(self, rows: DataView) -> FeatureArrays:
        return self.kinds.read(rows.cells())

    def for_target(self, target: Array, n_classes: int, is_logged: bool = False) -> Self:
        """Return an unfitted copy that codes this target."""
        other = copy(self)
        other.coding = TargetCoding.fit(target, n_classes, self.centres_target, is_logged)
        other.encoder = Encoder(self.encoding)
        return other

    def fit(self, columns: FeatureArrays, target: Array, seed: int) -> TrainingData:
        """Learn from training rows, and return them encoded."""
        y, classes = self.coding.encode(target), len(self.coding.present)
        if features := self.selection:
            with warming_up():
                from tierbench.algorithms.preprocessing.selection import principal_components, select
            if features != "pca":
                self.kept = select(features, columns, self.kinds.sources(), target_columns(y, classes), seed)
        x = self.encoder.fit_transform(self._selected(columns), y, classes)
        if features == "pca":
            self.centre, self.axes = principal_components(x, self.variance)
            self.kept = [f"component {number + 1}" for number in range(len(self.axes))]
        return TrainingData(self._projected(x), y, classes, self.encoder.n_codes)

    def partial_fit(self, columns: FeatureArrays, target: Array) -> None:
        """Learn from further training rows what one part is too small to show."""
        self.encoder.partial_fit(self._selected(columns), self.coding.encode(target))

    def transform_train(self, columns: FeatureArrays, target: Array) -> TrainingData:
        """Encode training rows that `fit` or `partial_fit` learned from, in the same order."""
        x = self._projected(self.encoder.transform_train(self._selected(columns)))
        return TrainingData(x, self.coding.encode(target), len(self.coding.present), self.encoder.n_codes)

    def transform(self, columns: FeatureArrays) -> Array:
        """Encode rows that nothing was learned from."""
        return self._projected(self.encoder.transform(self._selected(columns)))

    def _selected(self, columns: FeatureArrays) -> FeatureArrays:
        selects = self.kept and self.selection != "pca"
        return columns.select(self.kinds.sources(), self.kept) if selects else columns

    def _projected(self, x: Array) -> Array:
        return np.ascontiguousarray((x - self.centre) @ self.axes.T) if self.selection == "pca" else x
