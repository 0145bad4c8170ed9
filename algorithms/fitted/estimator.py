"""A fitted scikit-learn estimator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tierbench.errors import TierbenchError
from tierbench.utils.arrays import Array
from tierbench.utils.formatting import quoted_list

# scikit-learn's names for an estimator's own copy of training rows.
ROW_ATTRIBUTES = ("_fit_X", "support_vectors_", "X_train_", "X_fit_")


@dataclass(frozen=True)
class FittedEstimator:
    """An estimator, and the name of its method that gives the predictions."""

    estimator: Any
    method: str

    def __call__(self, x: Array) -> Array:
        # Some estimators work in place.
        return np.asarray(getattr(self.estimator, self.method)(x.copy()))

    def as_data(self) -> StoredEstimator:
        import skops.io

        content = skops.io.dumps(self.estimator)
        if unknown := skops.io.get_untrusted_types(data=content):
            raise TierbenchError(
                f"The model cannot be saved, since loading it would run the code of {quoted_list(unknown)}. "
                "Choose another --algorithm, or give `bench predict` the study's folder."
            )
        inner = [self.estimator, *(step for _, step in getattr(self.estimator, "steps", ()))]
        holds_rows = any(hasattr(each, name) for each in inner for name in ROW_ATTRIBUTES)
        return StoredEstimator(np.frombuffer(content, dtype=np.uint8), self.method, holds_rows)


@dataclass(frozen=True)
class StoredEstimator:
    """An estimator in the format of skops, which loads only types that it knows to be harmless."""

    content: Array
    method: str
    holds_rows: bool

    def __call__(self, x: Array) -> Array:
        return self._fitted(x)

    @cached_property
    def _fitted(self) -> FittedEstimator:
        import skops.io

        if self.method not in ("predict", "predict_proba", "decision_function"):
            raise ValueError(f"{self.method!r} gives no predictions")
        return FittedEstimator(skops.io.loads(self.content.tobytes()), self.method)
