"""XGBoost."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import xgboost

from tierbench.algorithms.contract import Effort
from tierbench.algorithms.encoding import TREES
from tierbench.algorithms.samples import Predictor, Sample
from tierbench.algorithms.space import Params, Range, Space
from tierbench.algorithms.stepwise import Stepwise
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

LEARNING_RATE = 0.06
ROUNDS_A_STEP = 16
BINS = 128


class XGBoost(Stepwise):
    """Gradient-boosted trees on row and column subsamples of raw numbers with their gaps, and categories ordered by
    their mean target. A step is 16 rounds.
    """

    encoding = TREES
    screening_budget = 0.25
    halving_steps = 3

    def space(self, data: DataView) -> Space:
        return {
            "max_depth": Range((2, 4, 7), closed_below=True),
            "min_child_weight": [1, 10],
            "colsample_bynode": [0.3, 0.8],
        }

    def learn(self, train: Sample, params: Params, effort: Effort) -> Iterator[Predictor]:
        matrix = train.shared(_quantise)
        booster = xgboost.Booster(settings(train.n_classes, params, effort), [matrix])
        predictor, rounds = _Predictor(booster), count()
        while True:
            for _ in range(round(ROUNDS_A_STEP * effort.budget)):
                booster.update(matrix, next(rounds))
            yield predictor


class _Predictor:
    """Keeps the last rows as a DMatrix, for which the booster then adds only its new trees."""

    def __init__(self, booster: xgboost.Booster) -> None:
        self.booster = booster
        self.rows: Array | None = None

    def __call__(self, x: Array) -> Array:
        if x is not self.rows:
            self.rows, self.matrix = x, xgboost.DMatrix(x, nthread=1)
        return self.booster.predict(self.matrix, validate_features=False)


def settings(n_classes: int, params: Params, effort: Effort) -> dict[str, Any]:
    return {
        **_objective(n_classes),
        "max_depth": params["max_depth"],
        "min_child_weight": params["min_child_weight"],
        # Screening covers the same ground in fewer, longer strides.
        "learning_rate": LEARNING_RATE / effort.budget,
        "subsample": 0.8,
        "colsample_bynode": params["colsample_bynode"],
        "max_bin": BINS,
        "nthread": 1,
        "seed": effort.seed,
        # XGBoost's generator is global, and folds take turns with it.
        "seed_per_iteration": True,
    }


def _quantise(train: Sample) -> xgboost.DMatrix:
    return xgboost.QuantileDMatrix(train.x, train.y, max_bin=BINS, nthread=1)


def _objective(n_classes: int) -> dict[str, Any]:
    if n_classes > 2:
        return {"objective": "multi:softprob", "num_class": n_classes}
    return {"objective": "binary:logistic" if n_classes else "reg:squarederror"}
