"""Ensembles: ways to combine models, learned from their predictions for rows that they were not fitted to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls
from sklearn.linear_model import LinearRegression, LogisticRegression

from tierbench.algorithms.fitted.combiner import Combiner
from tierbench.analysis.metrics import Reward
from tierbench.utils.arrays import Array, quantile, weighted

MAX_EXAMPLES = 500_000
REWEIGHTINGS = 15


def fit_combiner(
    kind: str,
    outputs: Array,
    actual: Array,
    n_classes: int,
    probabilistic: Sequence[bool],
    weights: Array | None,
    rewards: Reward,
) -> Combiner:
    """Learn how to combine the members' `outputs`, stacked along the last axis, for what the metric `rewards`.

    With several classes, each class of each row is one yes-or-no example, so a member has one weight for all.
    """
    rows = slice(None, None, 1 + outputs[..., 0].size // MAX_EXAMPLES)
    y = (actual[rows, None] == np.arange(n_classes) if n_classes > 2 else actual[rows]).ravel()
    x = outputs[rows].reshape(len(y), -1)
    if weights is not None:
        weights = np.repeat(weights[rows] / weights.mean(), len(y) // len(weights[rows]))
    combiner = Combiner(
        np.full(x.shape[1], 1 / x.shape[1]),
        sums_odds=kind == "stack" and n_classes > 0,
        is_logged=rewards == "log mean",
    )
    if n_classes:
        members = zip(x.T, probabilistic, strict=True)
        lines = [(np.nan, np.nan) if is_probability else _platt(each, y, weights) for each, is_probability in members]
        combiner = replace(combiner, platt=np.array(lines))
    x, y = combiner.inputs(x), np.log1p(y) if combiner.is_logged else y
    combiner = _fit_weights(kind, combiner, x, y, weights)
    if rewards != "median":
        return combiner
    # Least squares, reweighted by the inverse of each error, tends to the least absolute error.
    for _ in range(REWEIGHTINGS):
        errors = abs(y - combiner(x))
        reweighted = weighted(1 / np.maximum(errors, errors.mean() / 100 or 1), weights)
        combiner = _fit_weights(kind, combiner, x, y, reweighted / reweighted.mean())
    return replace(combiner, intercept=combiner.intercept + quantile(y - combiner(x), 0.5, weights))


def _fit_weights(kind: str, combiner: Combiner, x: Array, y: Array, weights: Array | None) -> Combiner:
    if kind == "stack":
        fitted = (LogisticRegression() if combiner.sums_odds else LinearRegression(positive=True)).fit(x, y, weights)
        return replace(combiner, weights=fitted.coef_.ravel(), intercept=np.ravel(fitted.intercept_).item())
    return replace(combiner, weights=_best_shares(x, y, weights)) if kind == "weighted" else combiner


def _platt(scores: Array, y: Array, weights: Array | None) -> tuple[float, float]:
    fitted = LogisticRegression(alpha=0.01).fit(scores[:, None], y, weights)
    return fitted.coef_.item(), fitted.intercept_.item()


def _best_shares(x: Array, y: Array, weights: Array | None) -> Array:
    # With the sum drawn towards one, the solution is in the proportions of the one whose sum is exactly one.
    errors = weighted(x - y[:, None], None if weights is None else np.sqrt(weights))
    errors /= np.linalg.norm(errors) or 1
    shares: Array = nnls(np.vstack([errors, np.ones(x.shape[1])]), np.append(np.zeros(len(y)), 1))[0]
    return np.asarray(shares / shares.sum())
