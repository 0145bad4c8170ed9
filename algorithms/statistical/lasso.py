"""The lasso."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, lasso_path

from tierbench.algorithms.contract import Effort, ManyPredictor, PathAlgorithm
from tierbench.algorithms.encoding import LINEAR
from tierbench.algorithms.newton import margins
from tierbench.algorithms.samples import Sample
from tierbench.algorithms.space import Params, Range, Space
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

# liblinear penalises the intercept too, unless it is scaled up.
INTERCEPT_SCALING = 10


class Lasso(PathAlgorithm):
    """A linear or logistic model with an L1 penalty, on the same features as the GLM. Several classes are fitted
    each against the rest.
    """

    encoding = LINEAR
    rehearses = True
    gives_probabilities = True

    def space(self, data: DataView) -> Space:
        return {"penalty": Range((1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1), closed_below=True)}

    def fit_many(self, train: Sample, candidates: Sequence[Params], effort: Effort) -> ManyPredictor:
        penalties = [params["penalty"] for params in candidates]
        path = (
            [_logistic(train, each, effort.seed) for each in penalties]
            if train.n_classes
            else _linear(train, penalties)
        )

        def predict(x: Array) -> Iterator[Array]:
            for weights in path:
                output = expit(margins(x, weights)) if train.n_classes else margins(x, weights)
                yield output / output.sum(axis=1, keepdims=True) if train.n_classes > 2 else output

        return predict


def _linear(train: Sample, penalties: list[float]) -> list[Array]:
    centre, mean = train.x.mean(axis=0, dtype=float), train.y.mean()
    solved, weights, _ = lasso_path(train.x - centre, train.y - mean, alphas=penalties, tol=1e-3)
    by_penalty = dict(zip(solved, weights.T, strict=True))
    return [np.append(by_penalty[each], mean - centre @ by_penalty[each]) for each in penalties]


def _logistic(train: Sample, penalty: float, seed: int) -> Array:
    model = LogisticRegression(
        C=1 / (penalty * len(train.y)),
        l1_ratio=1,
        solver="liblinear",
        intercept_scaling=INTERCEPT_SCALING,
        tol=1e-3,
        random_state=seed,
    )
    return np.transpose([np.append(model.fit(train.x, y).coef_, model.intercept_) for y in train.indicators().T])
