"""All that is learned from training rows before a model is: the features to keep, and how to encode them."""

from collections.abc import Sequence

import numpy as np

from tierbench.algorithms.columns import Columns, Layout
from tierbench.algorithms.contract import Algorithm
from tierbench.algorithms.encoding import SCALED, Encoder, target_columns
from tierbench.algorithms.method import Method
from tierbench.algorithms.samples import Sample, TargetCoding
from tierbench.algorithms.warmup import warming_up
from tierbench.analysis.metrics import Array


class Preprocessing:
    """Fitted inside a fold, or for the refit. `kept` names the features that a selection kept."""

    def __init__(self, algorithm: Algorithm, layout: Layout, target: Array, n_classes: int, method: Method) -> None:
        self.layout, self.method = layout, method
        self.coding = TargetCoding.fit(target, n_classes, algorithm.centres_target)
        # Components need filled and scaled inputs, whatever the model that reads them.
        self.encoder = Encoder(SCALED if method.features == "pca" else algorithm.encoding)
        self.kept: Sequence[str] = ()

    def fit(self, columns: Columns, target: Array, seed: int) -> Sample:
        y, classes = self.coding.encode(target), len(self.coding.present)
        if features := self.method.features:
            with warming_up():
                from tierbench.algorithms.selection import principal_components, select
            if features != "pca":
                self.kept = select(features, columns, self.layout.owners(), target_columns(y, classes), seed)
        x = self.encoder.fit_transform(self._selected(columns), y, classes)
        if features == "pca":
            self.centre, self.axes = principal_components(x, self.method.variance)
            self.kept = [f"component {number + 1}" for number in range(len(self.axes))]
        return Sample(self._projected(x), y, classes, self.encoder.n_codes)

    def absorb(self, columns: Columns, target: Array) -> None:
        """Learn from further training rows what one part is too small to show."""
        self.encoder.absorb(self._selected(columns), self.coding.encode(target))

    def sample(self, columns: Columns, target: Array) -> Sample:
        """Encode training rows that were fitted or absorbed together."""
        x = self.encoder.transform_own(self._selected(columns))
        return Sample(self._projected(x), self.coding.encode(target), len(self.coding.present), self.encoder.n_codes)

    def transform(self, columns: Columns) -> Array:
        """Encode rows that nothing was learned from."""
        return self._projected(self.encoder.transform(self._selected(columns)))

    def _selected(self, columns: Columns) -> Columns:
        selects = self.kept and self.method.features != "pca"
        return columns.select(self.layout.owners(), self.kept) if selects else columns

    def _projected(self, x: Array) -> Array:
        return np.ascontiguousarray((x - self.centre) @ self.axes.T) if self.method.features == "pca" else x
