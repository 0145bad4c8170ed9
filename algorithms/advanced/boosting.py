"""Boosted trees on XGBoost: its own algorithm, and Friedman's gradient boosting with a choice of losses."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from math import sqrt
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
import xgboost

from tierbench.algorithms.base import FitContext, Params, Range, Scalable, Space
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.algorithms.fitted.linear import Trend, trend_at
from tierbench.algorithms.fitted.trees import Tree, TreeModel, TreeSum
from tierbench.algorithms.preprocessing.encoding import TREES
from tierbench.algorithms.stepwise import Stepwise
from tierbench.algorithms.trend import split_trend, trend_space
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, quantile

LEARNING_RATE = 0.06
ROUNDS_PER_STEP = 16
BINS = 128
# With more features than this, the histograms of every node of every candidate would not fit in memory.
WIDE, WIDE_BINS = 2000, 32
MAX_RATE_FACTOR = 4
# Huber's loss is squared up to this many median errors, which is about two standard deviations of normal noise.
HUBER_DELTA = 3
NODE_FIELDS = ("left_children", "right_children", "split_indices", "default_left")

#: From predictions and their rows, to the first and second derivatives of a loss.
Objective = Callable[[Array, xgboost.DMatrix], tuple[Array, Array]]


class XGBoost(Stepwise, Scalable):
    """Gradient-boosted trees on row and column subsamples of raw numbers with their gaps, and categories ordered by
    their mean target. A step is 16 rounds.
    """

    encoding = TREES
    screening_budget = 0.25
    halving_steps = 3
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        return {
            **trend_space(data),
            "max_depth": Range((2, 4, 7), closed_below=True),
            "min_child_weight": [1, 10],
            "colsample_bynode": [0.3, 0.8],
        }

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        # More rows make each tree more reliable, so the learning rate can be higher.
        rate_factor = min(sqrt(train.n_parts), MAX_RATE_FACTOR)
        return super().fit(train, params, replace(context, budget=context.budget / rate_factor))

    def streamed_steps(self, tuned: int, parts: int) -> int:
        """Allow more steps for more rows, up to twice as many. Every round reads every part."""
        return round(tuned * min(parts**0.25, 2))

    def learn(self, train: TrainingData, params: Params, context: FitContext) -> Iterator[Predictor]:
        train, trend = split_trend(train, params)
        matrix = train.shared(_quantise)
        booster = xgboost.Booster(self.settings(train, params, context), [matrix])
        predictor, rounds = _CachingPredictor(booster, trend, train.n_classes), count()
        while True:
            for _ in range(round(ROUNDS_PER_STEP * context.budget)):
                booster.update(matrix, next(rounds), self.objective(params))
            if train.x.shape[1] > WIDE and train.n_parts == 1:
                booster.reset()
            yield predictor

    def settings(self, train: TrainingData, params: Params, context: FitContext) -> dict[str, Any]:
        return {
            **_task_settings(train.n_classes),
            "max_depth": params["max_depth"],
            "min_child_weight": params["min_child_weight"],
            # Screening takes fewer rounds at a higher rate.
            "learning_rate": LEARNING_RATE / context.budget,
            "subsample": 0.8,
            "colsample_bynode": params["colsample_bynode"],
            "max_bin": _bins(train),
            "nthread": 1,
            "seed": context.seed,
            # XGBoost's generator is global, and folds take turns with it.
            "seed_per_iteration": True,
        }

    def objective(self, params: Params) -> Objective | None:
        """Return a loss to use in place of XGBoost's own, if any."""
        return None


class _CachingPredictor:
    """A predictor that keeps the last rows as a DMatrix, for which the booster then adds only its new trees."""

    def __init__(self, booster: xgboost.Booster, trend: Trend | None, n_classes: int) -> None:
        self.booster, self.trend, self.n_classes = booster, trend, n_classes
        self.rows: Array | None = None

    def __call__(self, x: Array) -> Array:
        if x is not self.rows:
            self.rows, self.matrix, self.start = x, xgboost.DMatrix(x, nthread=1), trend_at(self.trend, x)
        return np.asarray(self.start + self.booster.predict(self.matrix, validate_features=False))

    def as_data(self) -> TreeModel:
        model = json.loads(self.booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        by_class: dict[int, list[Tree]] = {}
        for tree, label in zip(model["trees"], model["tree_info"], strict=True):
            # A leaf's condition is its value. A split's is the least that goes right.
            conditions = np.array(tree["split_conditions"], dtype=np.float32)
            left, right, feature, gaps = (np.array(tree[name]) for name in NODE_FIELDS)
            nodes = Tree(left, right, feature, np.nextafter(conditions, -np.inf), gaps, conditions[:, None])
            by_class.setdefault(label, []).append(nodes)
        sums, any_row = list(map(TreeSum.of, by_class.values())), np.zeros((1, self.booster.num_features()), np.float32)
        start = self.booster.predict(xgboost.DMatrix(any_row), output_margin=True) - TreeModel(sums)(any_row)
        return TreeModel(sums, start, self.trend, self.n_classes > 0)


class _PartIterator(xgboost.DataIter):
    """The parts as XGBoost reads them. It keeps them on disk, quantised, until the matrix is freed."""

    def __init__(self, train: TrainingData) -> None:
        super().__init__(cache_prefix=str(Path(gettempdir(), "xgboost")))
        self.read, self.parts = train.parts, train.parts()

    def reset(self) -> None:
        self.parts = self.read()

    def next(self, input_data: Callable[..., None]) -> bool:
        if part := next(self.parts, None):
            input_data(data=part.x, label=part.y, weight=part.weights)
        return part is not None


def _bins(train: TrainingData) -> int:
    return WIDE_BINS if train.x.shape[1] > WIDE else BINS


def _quantise(train: TrainingData) -> xgboost.DMatrix:
    first = xgboost.QuantileDMatrix(train.x, train.y, weight=train.weights, max_bin=_bins(train), nthread=1)
    if train.n_parts == 1:
        return first
    return xgboost.ExtMemQuantileDMatrix(_PartIterator(train), max_bin=_bins(train), nthread=1, ref=first)


def _task_settings(n_classes: int) -> dict[str, Any]:
    if n_classes > 2:
        return {"objective": "multi:softprob", "num_class": n_classes}
    return {"objective": "binary:logistic" if n_classes else "reg:squarederror"}


class GradientBoosting(XGBoost):
    """Shallow boosted trees, each on half of the rows, with a tuned learning rate. A number is fitted under squared,
    Huber or absolute loss. A step is 16 rounds.
    """

    # Screening would change the learning rate, which is tuned here.
    screening_budget = 1.0

    def space(self, data: DataView) -> Space:
        losses = ["log"] if data.n_classes else ["squared", "huber", "absolute"]
        rates = Range((0.03, 0.1, 0.3), closed_below=True)
        return {**trend_space(data), "loss": losses, "max_depth": [2, 4], "learning_rate": rates}

    def settings(self, train: TrainingData, params: Params, context: FitContext) -> dict[str, Any]:
        chosen = super().settings(train, {"min_child_weight": 1, "colsample_bynode": 1, **params}, context)
        chosen |= {"learning_rate": min(params["learning_rate"] / context.budget, 1), "subsample": 0.5}
        if params["loss"] == "absolute":
            chosen["objective"] = "reg:absoluteerror"
        elif params["loss"] == "huber":
            chosen["base_score"] = float(
                np.median(train.y) if train.weights is None else quantile(train.y, 0.5, train.weights)
            )
        return chosen

    def objective(self, params: Params) -> Objective | None:
        return _huber if params["loss"] == "huber" else None


def _huber(predicted: Array, matrix: xgboost.DMatrix) -> tuple[Array, Array]:
    """Give Huber's loss as reweighted least squares. XGBoost's pseudo-Huber is too flat at outliers, and diverges."""
    errors = predicted - matrix.get_label()
    sizes = np.abs(errors) + 1e-12
    weights = np.minimum(HUBER_DELTA * np.median(sizes) / sizes, 1)
    if len(of_rows := matrix.get_weight()):
        weights *= of_rows
    return weights * errors, weights
