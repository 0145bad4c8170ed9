"""A linear trend for trees to start from. By themselves they stay level beyond the rows that they have seen."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LassoLars

from tierbench.algorithms.base import Params, Space
from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.fitted.linear import Trend
from tierbench.datasets.sampling.view import DataView

TREND = "trend"
PENALTY = 0.005


def trend_space(data: DataView) -> Space:
    """Return the choice of a trend, which is offered for a number that is predicted forward in time."""
    return {TREND: [False, True]} if data.is_timed and not data.n_classes else {}


def split_trend(train: TrainingData, params: Params) -> tuple[TrainingData, Trend | None]:
    """Return rows whose target is what the trend leaves over, and the trend, if `params` ask for one."""
    return train.shared(_split) if params.get(TREND) else (train, None)


def _split(train: TrainingData) -> tuple[TrainingData, Trend]:
    known = np.nan_to_num(train.x).astype(float)
    centre, spread, reach = known.mean(axis=0), known.std(axis=0) + 1e-30, np.ptp(known, axis=0) / 2
    # As for the linear models, a wild value must not decide.
    trend = Trend((known.min(axis=0) - reach, known.max(axis=0) + reach), centre, spread, np.empty(0))
    # Within one year, a date's month rises as its time does. A ridge would share the trend out, and lose it in January.
    line = LassoLars(PENALTY).fit(trend.scaled(train.x), train.y)
    trend = replace(trend, weights=np.append(line.coef_, line.intercept_))

    def left_over(part: TrainingData) -> TrainingData:
        return part.with_target(part.y - trend(part.x))

    return replace(left_over(train), rest=replace(train.rest, read=lambda: map(left_over, train.rest.read()))), trend
