"""Preprocessing that hands a model the typed table itself."""

from typing import Any

import pandas as pd

from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.method import TrainingMethod
from tierbench.algorithms.preprocessing.encoding import SCALED
from tierbench.algorithms.preprocessing.pipeline import Preprocessor
from tierbench.datasets.sampling.view import DataView, to_frame
from tierbench.utils.arrays import Array


class FramePreprocessor(Preprocessor):
    """Gives a DataFrame of the user's columns, or of those that a selection kept, or of principal components.

    A category has its training levels in their order, and then any new ones, so its codes never change.
    """

    def __init__(self, table: pd.DataFrame, method: TrainingMethod, centres_target: bool) -> None:
        super().__init__(table, method, SCALED, centres_target)
        self.names = list(table.columns)

    def read(self, rows: DataView) -> Any:
        return rows.cells()

    def fit(self, columns: Any, target: Array, seed: int) -> TrainingData:
        if self.selection:
            super().fit(self.kinds.read(columns), target, seed)
        self.levels = {
            name: each.cat.categories for name, each in to_frame(columns.select(list(self.kinds.levels))).items()
        }
        return TrainingData(self.transform(columns), self.coding.encode(target), len(self.coding.present))

    def transform(self, columns: Any) -> Any:
        if self.selection == "pca":
            return pd.DataFrame(super().transform(self.kinds.read(columns)), columns=self.kept)
        frame = to_frame(columns.select([name for name in self.names if not self.kept or name in self.kept]))
        for name in self.levels.keys() & set(frame):
            known, cells = self.levels[name], frame[name].cat
            frame[name] = cells.set_categories(known.append(cells.categories.difference(known)))
        return frame
