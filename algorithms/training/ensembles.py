"""Ensembles: ways to combine models, learned from their predictions for rows that they were not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression, LogisticRegression

from tierbench.utils.arrays import Array

MIN_PROBABILITY = 1e-4
MAX_EXAMPLES = 500_000


@dataclass(frozen=True)
class Combiner:
    """A fitted ensemble: its members' weights, and the function that combines their predictions."""

    weights: Array
    combine: Callable[[Array], Array]  # from the members' predictions, stacked along the last axis


def fit_combiner(kind: str, outputs: Array, actual: Array, n_classes: int, probabilistic: Sequence[bool]) -> Combiner:
    """Learn how to combine the members' `outputs`, which are stacked along the last axis.

    With several classes, each class of each row is one yes-or-no example, so a member has one weight for all.
    """
    rows = slice(None, None, 1 + outputs[..., 0].size // MAX_EXAMPLES)
    y = (actual[rows, None] == np.arange(n_classes) if n_classes > 2 else actual[rows]).ravel()
    x = outputs[rows].reshape(len(y), -1)
    # A margin must become a probability before it can be averaged with one.
    members = zip(x.T, probabilistic, strict=True)
    calibrations = [(1, 0) if is_probability or not n_classes else _platt(each, y) for each, is_probability in members]
    slopes, shifts = np.transpose(calibrations)

    def comparable(scores: Array) -> Array:
        return np.where(probabilistic, scores, expit(slopes * scores + shifts)) if n_classes else scores

    combiner = _stack(comparable(x), y, n_classes) if kind == "stack" else _average(kind, comparable(x), y)

    def combine(scores: Array) -> Array:
        combined = combiner.combine(comparable(scores))
        return combined / combined.sum(axis=1, keepdims=True) if n_classes > 2 else combined

    return Combiner(combiner.weights, combine)


def _platt(scores: Array, y: Array) -> tuple[float, float]:
    fitted = LogisticRegression(alpha=0.01).fit(scores[:, None], y)
    return fitted.coef_.item(), fitted.intercept_.item()


def _average(kind: str, x: Array, y: Array) -> Combiner:
    weights = np.ones(x.shape[1])
    if kind == "weighted":
        # With the sum drawn towards one, the solution is in the proportions of the one whose sum is exactly one.
        errors = x - y[:, None]
        errors /= np.linalg.norm(errors) or 1
        weights = nnls(np.vstack([errors, weights]), np.append(np.zeros(len(y)), 1))[0]
    weights /= weights.sum()
    return Combiner(weights, lambda scores: scores @ weights)


def _stack(x: Array, y: Array, n_classes: int) -> Combiner:
    if not n_classes:
        line = LinearRegression(positive=True).fit(x, y)
        return Combiner(line.coef_, lambda scores: scores @ line.coef_ + line.intercept_)
    curve = LogisticRegression().fit(_log_odds(x), y)
    return Combiner(curve.coef_[0], lambda scores: expit(_log_odds(scores) @ curve.coef_[0] + curve.intercept_[0]))


def _log_odds(probabilities: Array) -> Array:
    return np.asarray(logit(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)))
