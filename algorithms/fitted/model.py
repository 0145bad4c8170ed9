"""A fitted model with all that goes before and after it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tierbench.algorithms.data import Predictor
from tierbench.algorithms.preprocessing.pipeline import Preprocessor
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array


@dataclass(frozen=True)
class FittedModel:
    """A refitted model, with all that was learned to encode rows for it, and any `adjustment` that its metric needs."""

    preprocessor: Preprocessor
    predictor: Predictor
    batch: int
    adjustment: Callable[[Array], Array] | None = None

    def predict(self, data: DataView) -> Array:
        preprocessor = self.preprocessor
        encoded = (preprocessor.transform(preprocessor.read(batch)) for batch in data.batches(self.batch))
        predicted = np.concatenate([preprocessor.coding.decode(self.predictor(x), len(x)) for x in encoded])
        return self.adjustment(predicted) if self.adjustment else predicted


@dataclass(frozen=True)
class Offset:
    amount: float

    def __call__(self, predicted: Array) -> Array:
        return predicted + self.amount
