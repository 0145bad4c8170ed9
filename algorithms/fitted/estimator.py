"""A fitted scikit-learn estimator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tierbench.algorithms.fitted.trees import Tree, TreeModel, TreeSum
from tierbench.errors import TierbenchError
from tierbench.utils.arrays import Array
from tierbench.utils.formatting import quoted_list

# scikit-learn's names for an estimator's own copy of training rows.
ROW_ATTRIBUTES = ("_fit_X", "support_vectors_", "X_train_", "X_fit_")
PLAIN_TYPES = ["numpy.dtype", "sklearn.neural_network._stochastic_optimizers.AdamOptimizer"]


@dataclass(frozen=True)
class FittedEstimator:
    """An estimator, and the name of its method that gives the predictions."""

    estimator: Any
    method: str

    def __call__(self, x: Array) -> Array:
        # Some estimators work in place.
        return np.asarray(getattr(self.estimator, self.method)(x.copy()))

    def as_data(self) -> StoredEstimator | TreeModel:
        import skops.io

        # skops does not trust scikit-learn's trees, which follow their nodes' numbers without checking them.
        if type(self.estimator).__module__ == "sklearn.ensemble._forest":
            trees = [each.tree_ for each in self.estimator.estimators_]
            return TreeModel([TreeSum.of(Tree.from_sklearn(tree, 1 / len(trees)) for tree in trees)])
        content = skops.io.dumps(self.estimator)
        if unknown := sorted({*skops.io.get_untrusted_types(data=content)} - {*PLAIN_TYPES}):
            raise TierbenchError(
                f"The model cannot be saved, since skops does not know it to be safe to load {quoted_list(unknown)}. "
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
        return FittedEstimator(skops.io.loads(self.content.tobytes(), trusted=PLAIN_TYPES), self.method)
