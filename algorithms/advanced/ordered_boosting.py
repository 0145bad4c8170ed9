"""CatBoost."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import catboost
import numpy as np

from tierbench.algorithms.base import Algorithm, FitContext, Params, Range, Space
from tierbench.algorithms.data import Fold, Predictor, TrainingData
from tierbench.algorithms.errors import Skip
from tierbench.algorithms.fitted.boosters import StoredBooster, from_margins, with_categories
from tierbench.algorithms.preprocessing.encoding import NATIVE
from tierbench.algorithms.trend import TREND, split_trend, trend_space
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

LEARNING_RATE = 0.08


class CatBoost(Algorithm):
    """Symmetric boosted trees on raw numbers with their gaps, and CatBoost's own ordered statistics of categories."""

    encoding = NATIVE
    screening_budget = 0.25
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        rounds = Range((24, 48, 96, 160, 280, 480, 800), closed_below=True)
        return {**trend_space(data), "depth": Range((3, 5, 7), closed_below=True), "rounds": rounds}

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        train, trend = split_trend(train, params)
        with TemporaryDirectory() as folder:
            _boost(train, params["depth"], params["rounds"], context).save_model(path := Path(folder, "model.cbm"))
            return StoredBooster("catboost", np.fromfile(path, np.uint8), train.n_codes, trend, train.n_classes > 0)

    def predict_many(self, fold: Fold, candidates: Sequence[Params], context: FitContext) -> Iterator[Array]:
        """Boost once for each depth, and cut the model short for every number of rounds."""
        held_out = with_categories(fold.held_out, fold.train.n_codes)
        for (has_trend, depth), group in groupby(candidates, lambda params: (params.get(TREND), params["depth"])):
            # Screening takes fewer rounds at a higher rate.
            counts = [ceil(context.budget * params["rounds"]) for params in group]
            train, trend = split_trend(fold.train, {TREND: has_trend})
            model = _boost(train, depth, max(counts), context)
            for count in counts:
                margins = model.predict(held_out, "RawFormulaVal", ntree_end=count, thread_count=1)
                yield from_margins(margins, fold.held_out, trend, train.n_classes > 0)


def _boost(train: TrainingData, depth: int, rounds: int, context: FitContext) -> catboost.CatBoost:
    if not np.nan_to_num(train.x).any():
        raise Skip("CatBoost needs a feature that varies.")
    loss = "MultiClass" if train.n_classes > 2 else "Logloss" if train.n_classes else "RMSE"
    settings = {
        **{"loss_function": loss, "depth": depth, "iterations": rounds, "random_seed": context.seed},
        **{"learning_rate": LEARNING_RATE / context.budget, "boost_from_average": train.n_classes <= 2},
        **{"thread_count": 1, "silent": True, "allow_writing_files": False},
    }
    return catboost.CatBoost(settings).fit(train.shared(_pool))


def _pool(train: TrainingData) -> catboost.Pool:
    x = with_categories(train.x, train.n_codes)
    return catboost.Pool(x, train.y.copy(), list(x.select_dtypes("integer")), weight=train.weights, thread_count=1)
