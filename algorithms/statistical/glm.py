"""The generalised linear model."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from tierbench.algorithms.contract import Effort, ManyPredictor, PathAlgorithm
from tierbench.algorithms.encoding import LINEAR
from tierbench.algorithms.newton import PenaltyPath, gamma, logistic, margins, poisson, squared
from tierbench.algorithms.samples import Sample
from tierbench.algorithms.space import Params, Range, Space
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

LOSSES = {"binomial": logistic, "gaussian": squared, "poisson": poisson, "gamma": gamma}
LOG_LINKED = ("poisson", "gamma")


class GLM(PathAlgorithm):
    """A ridge-penalised linear model on scaled numbers, compressed copies of skewed ones, and one-hot categories,
    hours, weekdays and months. Classes get a logistic model, and numbers the best family that their sign allows.
    """

    encoding = LINEAR
    centres_target = False
    rehearses = True

    def space(self, data: DataView) -> Space:
        penalties = Range((0.01, 0.1, 1, 3, 10, 30, 100, 1000, 10_000), closed_below=True)
        return {"family": _families(data), "penalty": penalties}

    def fit_many(self, train: Sample, candidates: Sequence[Params], effort: Effort) -> ManyPredictor:
        weights: list[Array] = []
        for family, group in groupby(candidates, itemgetter("family")):
            # Strong penalties are easy to solve, and start the weaker ones close to their solutions.
            penalties = [params["penalty"] for params in group][::-1]
            weights += list(_path(train, family, penalties))[::-1]
        pairs = list(zip(candidates, weights, strict=True))
        highest = train.y.max()
        return lambda x: (_mean(params["family"], margins(x, each), highest) for params, each in pairs)


def _families(data: DataView) -> list[str]:
    if data.n_classes:
        return ["binomial" if data.n_classes == 2 else "multinomial"]
    lowest = data.target.min()
    return ["gaussian", *["poisson"] * bool(lowest >= 0), *["gamma"] * bool(lowest > 0)]


def _path(train: Sample, family: str, penalties: list[float]) -> Iterator[Array]:
    if family in LOSSES:
        intercept = np.log(train.y.mean()) if family in LOG_LINKED else 0
        yield from map(PenaltyPath(train.x, train.y.astype(float), LOSSES[family], intercept).solve, penalties)
        return
    model = LogisticRegression(warm_start=True, max_iter=300, tol=3e-4)
    for penalty in penalties:
        model.set_params(C=1 / penalty).fit(train.x, train.y)
        yield np.vstack([model.coef_.T, model.intercept_])


def _mean(family: str, margin: Array, highest: float) -> Array:
    mean = margin
    if family in LOG_LINKED:
        # An exponential runs away on an unusual row.
        mean = np.exp(np.minimum(margin, np.log(1.5 * highest)))
    elif family != "gaussian":
        # A fold of a multiclass target may hold two classes, and then has one margin.
        mean = softmax(margin, axis=1) if margin.size > len(margin) else expit(margin)
    return mean
