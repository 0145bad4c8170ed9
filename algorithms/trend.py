"""A linear trend for trees to start from. By themselves they stay level beyond the rows that they have seen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LassoLars

from tierbench.algorithms.base import Params, Space
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

TREND = "trend"
PENALTY = 0.005


def trend_space(data: DataView) -> Space:
    """Return the choice of a trend, which is offered for a number that is predicted forward in time."""
    return {TREND: [False, True]} if data.is_timed and not data.n_classes else {}


def split_trend(train: TrainingData, params: Params) -> tuple[TrainingData, Predictor]:
    """Return rows whose target is what the trend leaves over, and the trend. It is 0 unless `params` ask for one."""
    return train.shared(_split) if params.get(TREND) else (train, lambda x: np.zeros((), dtype=np.float32))


def _split(train: TrainingData) -> tuple[TrainingData, Predictor]:
    known = np.nan_to_num(train.x).astype(float)
    centre, spread, reach = known.mean(axis=0), known.std(axis=0) + 1e-30, np.ptp(known, axis=0) / 2
    # As for the linear models, a wild value must not decide.
    bounds = known.min(axis=0) - reach, known.max(axis=0) + reach

    def scaled(x: Array) -> Array:
        return np.asarray((np.nan_to_num(x).clip(*bounds) - centre) / spread)

    # Within one year, a date's month rises as its time does. A ridge would share the trend out, and lose it in January.
    line = LassoLars(PENALTY).fit(scaled(train.x), train.y)

    def trend(x: Array) -> Array:
        return np.asarray(line.predict(scaled(x)))

    def later_parts() -> Iterator[TrainingData]:
        return (TrainingData(part.x, part.y - trend(part.x), 0) for part in train.rest.read())

    return TrainingData(train.x, train.y - trend(train.x), 0, rest=replace(train.rest, read=later_parts)), trend
