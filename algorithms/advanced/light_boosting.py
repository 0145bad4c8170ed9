"""LightGBM."""

from collections.abc import Iterator

import lightgbm
import numpy as np

from tierbench.algorithms.base import FitContext, Params, Range, Space
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.algorithms.fitted.boosters import StoredBooster, from_margins
from tierbench.algorithms.fitted.linear import Trend
from tierbench.algorithms.preprocessing.encoding import NATIVE
from tierbench.algorithms.stepwise import Stepwise
from tierbench.algorithms.trend import split_trend, trend_space
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

LEARNING_RATE, ROUNDS_PER_STEP = 0.06, 16
# One binned table serves every candidate, so no feature may be dropped for the sake of one leaf size.
SHARED = {"num_threads": 1, "verbosity": -1, "feature_pre_filter": False, "deterministic": True, "force_col_wise": True}


class LightGBM(Stepwise):
    """Leaf-wise boosted trees on row and column subsamples of raw numbers with their gaps, and LightGBM's own handling
    of categories. A step is 16 rounds.
    """

    encoding = NATIVE
    screening_budget = 0.25
    halving_steps = 3
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        return {
            **trend_space(data),
            "num_leaves": Range((4, 16, 64), closed_below=True),
            "min_data_in_leaf": [5, 40],
            "feature_fraction_bynode": [0.3, 0.8],
        }

    def learn(self, train: TrainingData, params: Params, context: FitContext) -> Iterator[Predictor]:
        train, trend = split_trend(train, params)
        objective = "multiclass" if train.n_classes > 2 else "binary" if train.n_classes else "regression"
        settings = {
            **SHARED,
            **{name: params[name] for name in ("num_leaves", "min_data_in_leaf", "feature_fraction_bynode")},
            **{"objective": objective, "num_class": train.n_classes if train.n_classes > 2 else 1},
            **{"learning_rate": LEARNING_RATE / context.budget, "lambda_l2": 1, "seed": context.seed},
            # The default of 100 would leave a small table's categories unused.
            **{"bagging_fraction": 0.8, "bagging_freq": 1, "min_data_per_group": params["min_data_in_leaf"]},
        }
        booster = lightgbm.Booster(settings, train.shared(_binned))
        predictor = _CachingPredictor(booster, trend, train)
        while True:
            for _ in range(round(ROUNDS_PER_STEP * context.budget)):
                booster.update()
            yield predictor


def _binned(train: TrainingData) -> lightgbm.Dataset:
    categories = list(range(train.x.shape[1] - train.n_codes, train.x.shape[1]))
    return lightgbm.Dataset(
        train.x, train.y, weight=train.weights, categorical_feature=categories, params=SHARED
    ).construct()


class _CachingPredictor:
    """A predictor that keeps the margins of the last rows, and adds only the new trees to them."""

    def __init__(self, booster: lightgbm.Booster, trend: Trend | None, train: TrainingData) -> None:
        self.booster, self.trend, self.n_codes, self.gives_odds = booster, trend, train.n_codes, train.n_classes > 0
        self.rows: Array | None = None

    def __call__(self, x: Array) -> Array:
        if x is not self.rows:
            self.rows, self.rounds, self.margins = x, 0, np.zeros(())
        if self.booster.current_iteration() > self.rounds:
            self.margins = self.margins + self.booster.predict(x, self.rounds, raw_score=True, num_threads=1)
            self.rounds = self.booster.current_iteration()
        return from_margins(self.margins, x, self.trend, self.gives_odds)

    def as_data(self) -> StoredBooster:
        content = np.frombuffer(self.booster.model_to_string().encode(), dtype=np.uint8)
        return StoredBooster("lightgbm", content, self.n_codes, self.trend, self.gives_odds)
