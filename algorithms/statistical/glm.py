"""The generalised linear model."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from tierbench.algorithms.contract import Effort, ManyPredictor, PathAlgorithm, Scalable
from tierbench.algorithms.encoding import LINEAR
from tierbench.algorithms.newton import fit_penalties, gamma, logistic, margins, poisson, squared
from tierbench.algorithms.samples import Sample
from tierbench.algorithms.space import Params, Range, Space
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

LOSSES = {"binomial": logistic, "gaussian": squared, "poisson": poisson, "gamma": gamma}
LOG_LINKED = ("poisson", "gamma")


class GLM(PathAlgorithm, Scalable):
    """A ridge-penalised linear model on scaled numbers, compressed copies of skewed ones, and one-hot categories,
    hours, weekdays and months. Classes get a logistic model, and numbers the best family that their sign allows.
    """

    encoding = LINEAR
    centres_target = False
    rehearses = True
    gives_probabilities = True

    def space(self, data: DataView) -> Space:
        penalties = Range((0.01, 0.1, 1, 3, 10, 30, 100, 1000, 10_000), closed_below=True)
        return {"family": _families(data), "penalty": penalties}

    def fit_many(self, train: Sample, candidates: Sequence[Params], effort: Effort) -> ManyPredictor:
        weights: list[Array] = []
        for family, group in groupby(candidates, itemgetter("family")):
            # Strong penalties are easy to solve, and start the weaker ones close to their solutions.
            penalties = [params["penalty"] for params in group][::-1]
            weights += list(_path(train, family, penalties)[::-1])
        pairs = list(zip(candidates, weights, strict=True))
        highest = train.y.max()
        return lambda x: (_mean(params["family"], margins(x, each), highest) for params, each in pairs)


def _families(data: DataView) -> list[str]:
    if data.n_classes:
        return ["binomial" if data.n_classes == 2 else "multinomial"]
    lowest = data.target.min()
    return ["gaussian", *["poisson"] * bool(lowest >= 0), *["gamma"] * bool(lowest > 0)]


def _path(train: Sample, family: str, penalties: list[float]) -> Array:
    if family in LOSSES:
        intercept = np.log(train.y.mean() or 1) if family in LOG_LINKED else 0
        return fit_penalties(train, lambda x: x, LOSSES[family], penalties, intercept)
    model = LogisticRegression(warm_start=True, max_iter=300, tol=3e-4)

    def solve(part: Sample, penalty: float) -> Array:
        model.set_params(C=1 / penalty).fit(part.x, part.y)
        return np.vstack([model.coef_.T, model.intercept_])

    # A Hessian over all classes is too large to carry from part to part, so the parts' weights are averaged.
    averaged: Array = np.mean([[solve(part, each) for each in penalties] for part in train.parts()], axis=0)
    return averaged


def _mean(family: str, margin: Array, highest: float) -> Array:
    mean = margin
    if family in LOG_LINKED:
        # An exponential runs away on an unusual row.
        mean = np.exp(np.minimum(margin, np.log(1.5 * highest)))
    elif family != "gaussian":
        # A fold of a multiclass target may hold two classes, and then has one margin.
        mean = softmax(margin, axis=1) if margin.shape[1] > 1 else expit(margin)
    return mean
