"""The lasso."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression, lasso_path

from tierbench.algorithms.base import FitContext, ManyPredictor, Params, PathAlgorithm, Range, Space
from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.fitted.linear import LinearPath, Link
from tierbench.algorithms.preprocessing.encoding import ADDITIVE
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, weighted

# liblinear penalises the intercept too, unless it is scaled up.
INTERCEPT_SCALING = 10


class Lasso(PathAlgorithm):
    """A linear or logistic model with an L1 penalty, on the same features as the GLM. Several classes are fitted
    each against the rest.
    """

    encoding = ADDITIVE
    rehearses = True
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        return {"penalty": Range((1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1), closed_below=True)}

    def fit_many(self, train: TrainingData, candidates: Sequence[Params], context: FitContext) -> ManyPredictor:
        penalties = [params["penalty"] for params in candidates]
        if train.n_classes:
            path = [_logistic(train, each, context.seed) for each in penalties]
        else:
            path = _linear(train, penalties)
        link: Link = "one against the rest" if train.n_classes > 2 else "logit" if train.n_classes else "identity"
        return LinearPath([link] * len(path), path)


def _linear(train: TrainingData, penalties: list[float]) -> list[Array]:
    centre, mean = (np.average(each.astype(float), axis=0, weights=train.weights) for each in (train.x, train.y))
    roots = None if train.weights is None else np.sqrt(train.weights)
    solved, weights, _ = lasso_path(
        weighted(train.x - centre, roots), weighted(train.y - mean, roots), alphas=penalties, tol=1e-3
    )
    by_penalty = dict(zip(solved, weights.T, strict=True))
    return [np.append(by_penalty[each], mean - centre @ by_penalty[each]) for each in penalties]


def _logistic(train: TrainingData, penalty: float, seed: int) -> Array:
    model = LogisticRegression(
        alpha=penalty * len(train.y),
        l1_ratio=1,
        solver="liblinear",
        intercept_scaling=INTERCEPT_SCALING,
        tol=1e-3,
        random_state=seed,
    )
    fits = (model.fit(train.x, y, train.weights) for y in train.indicators().T)
    return np.transpose([np.append(fit.coef_, fit.intercept_) for fit in fits])
