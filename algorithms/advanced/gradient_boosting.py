"""Friedman's stochastic gradient boosting, with a choice of losses."""

from typing import Any

import numpy as np
import xgboost

from tierbench.algorithms.advanced.boosting import Objective, XGBoost
from tierbench.algorithms.contract import Effort
from tierbench.algorithms.samples import Sample
from tierbench.algorithms.space import Params, Range, Space
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

# Huber's loss is squared up to this many median errors, which is about two standard deviations of normal noise.
HUBER_REACH = 3


class GradientBoosting(XGBoost):
    """Shallow boosted trees, each on half of the rows, with a tuned learning rate. A number is fitted under squared,
    Huber or absolute loss. A step is 16 rounds.
    """

    # Longer strides would be another learning rate.
    screening_budget = 1.0

    def space(self, data: DataView) -> Space:
        losses = ["log"] if data.n_classes else ["squared", "huber", "absolute"]
        return {"loss": losses, "max_depth": [2, 4], "learning_rate": Range((0.03, 0.1, 0.3), closed_below=True)}

    def settings(self, train: Sample, params: Params, effort: Effort) -> dict[str, Any]:
        chosen = super().settings(train, {"min_child_weight": 1, "colsample_bynode": 1, **params}, effort)
        chosen |= {"learning_rate": min(params["learning_rate"] / effort.budget, 1), "subsample": 0.5}
        if params["loss"] == "absolute":
            chosen["objective"] = "reg:absoluteerror"
        elif params["loss"] == "huber":
            chosen["base_score"] = float(np.median(train.y))
        return chosen

    def objective(self, params: Params) -> Objective | None:
        return _huber if params["loss"] == "huber" else None


def _huber(predicted: Array, matrix: xgboost.DMatrix) -> tuple[Array, Array]:
    """As reweighted least squares. XGBoost's pseudo-Huber loss has almost no curvature at an outlier, and diverges."""
    errors = predicted - matrix.get_label()
    sizes = np.abs(errors) + 1e-12
    weights = np.minimum(HUBER_REACH * np.median(sizes) / sizes, 1)
    return weights * errors, weights
