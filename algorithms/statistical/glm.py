"""The generalised linear model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby
from operator import itemgetter

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf
from sklearn.linear_model import LogisticRegression

from tierbench.algorithms.base import FitContext, ManyPredictor, Params, PathAlgorithm, Range, Scalable, Space
from tierbench.algorithms.data import LaterParts, TrainingData
from tierbench.algorithms.fitted.linear import LinearPath, Link
from tierbench.algorithms.newton import fit_penalties, gamma, logistic, poisson, squared
from tierbench.algorithms.preprocessing.encoding import ADDITIVE
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

LOSSES = {"binomial": logistic, "gaussian": squared, "poisson": poisson, "gamma": gamma}
LINKS: dict[str, Link] = {
    "binomial": "logit",
    "multinomial": "logit",
    "gaussian": "identity",
    "poisson": "log",
    "gamma": "log",
}
MAX_SUMMARY_FEATURES = 2048
# A row is spanned by others if they give all but this share of a row's squared length.
RANK_TOLERANCE = 1e-5


class GLM(PathAlgorithm, Scalable):
    """A ridge-penalised linear model on scaled numbers, their piecewise-linear terms, compressed copies of skewed
    ones, and one-hot categories, hours, weekdays and months. Classes get a logistic model, and numbers the best family
    that their sign allows.
    """

    encoding = ADDITIVE
    centres_target = False
    rehearses = True
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        penalties = Range((0.01, 0.1, 1, 3, 10, 30, 100, 1000, 10_000), closed_below=True)
        return {"family": _families(data), "penalty": penalties}

    def fit_many(self, train: TrainingData, candidates: Sequence[Params], context: FitContext) -> ManyPredictor:
        weights: list[Array] = []
        for family, group in groupby(candidates, itemgetter("family")):
            # Strong penalties are easy to solve, and start the weaker ones close to their solutions.
            penalties = [params["penalty"] for params in group][::-1]
            weights += list(_path(train, family, penalties)[::-1])
        links = [LINKS[params["family"]] for params in candidates]
        bounds = (train.x.min(axis=0), train.x.max(axis=0)) if "log" in links else None
        return LinearPath(links, weights, bounds, train.y.max())


def _families(data: DataView) -> list[str]:
    if data.n_classes:
        return ["binomial" if data.n_classes == 2 else "multinomial"]
    lowest = data.target.min()
    return ["gaussian", *["poisson"] * bool(lowest >= 0), *["gamma"] * bool(lowest > 0)]


def _path(train: TrainingData, family: str, penalties: list[float]) -> Array:
    if family in LOSSES and train.n_parts > 1 and train.x.shape[1] <= MAX_SUMMARY_FEATURES:
        return _newton(train, family, penalties)
    # A Hessian over several classes or thousands of features is too large to carry on, so parts' weights are averaged.
    paths = (_in_row_space(replace(part, rest=LaterParts()), family, penalties) for part in train.parts())
    return np.asarray(reduce(np.add, paths) / train.n_parts)


def _in_row_space(train: TrainingData, family: str, penalties: list[float]) -> Array:
    """Solve in the span of the rows, where ridge weights lie, if that is smaller than the space of features."""
    solve = _newton if family in LOSSES else _multinomial
    rows, features = train.x.shape
    if features <= rows:
        return solve(train, family, penalties)
    centre = train.x.mean(axis=0)
    x = train.x - centre
    products = (x @ x.T).astype(float)
    factor, order, rank, _ = dpstrf(products, RANK_TOLERANCE * products.diagonal().mean(), lower=True)
    factor = np.tril(factor[:, :rank])
    spanned = TrainingData(factor[order.argsort()].astype(np.float32), train.y, train.n_classes, weights=train.weights)
    path = solve(spanned, family, penalties)
    basis = x[order[:rank] - 1].T

    def original(weights: Array) -> Array:
        slopes = basis @ solve_triangular(factor[:rank], weights[:-1], trans="T", lower=True).astype(np.float32)
        return np.vstack([slopes, weights[-1] - centre @ slopes])

    return np.array([original(weights) for weights in path])


def _newton(train: TrainingData, family: str, penalties: list[float]) -> Array:
    intercept = np.log(train.y.mean() or 1) if LINKS[family] == "log" else 0
    return fit_penalties(train, lambda x: x, LOSSES[family], penalties, intercept)


def _multinomial(train: TrainingData, family: str, penalties: list[float]) -> Array:
    model = LogisticRegression(warm_start=True, max_iter=300, tol=3e-4)
    # In float32, a processor's rounding decides where the search stops.
    x = train.x.astype(float)
    fits = (model.set_params(alpha=penalty).fit(x, train.y, train.weights) for penalty in penalties)
    return np.array([np.vstack([fit.coef_.T, fit.intercept_]) for fit in fits])
