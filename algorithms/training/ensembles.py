"""Ensembles: ways to combine models, learned from their predictions for rows that they were not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression, LogisticRegression

from tierbench.utils.arrays import Array

SUREST = 1e-4
MAX_EXAMPLES = 500_000

#: From the members' predictions, stacked along the last axis, to the ensemble's.
Combine = Callable[[Array], Array]


@dataclass(frozen=True)
class Combiner:
    weights: Array
    combine: Combine


def fit_combiner(kind: str, outputs: Array, actual: Array, n_classes: int, are_chances: Sequence[bool]) -> Combiner:
    """With several classes, each class of each row is one yes-or-no example, so a member has one weight for all."""
    rows = slice(None, None, 1 + outputs[..., 0].size // MAX_EXAMPLES)
    y = (actual[rows, None] == np.arange(n_classes) if n_classes > 2 else actual[rows]).ravel()
    x = outputs[rows].reshape(len(y), -1)
    # A margin must become a probability before it can be averaged with one.
    slopes, shifts = np.transpose(
        [
            (1, 0) if is_chance or not n_classes else _platt(scores, y)
            for scores, is_chance in zip(x.T, are_chances, strict=True)
        ]
    )

    def comparable(scores: Array) -> Array:
        return np.where(are_chances, scores, expit(slopes * scores + shifts)) if n_classes else scores

    learned = _stack(comparable(x), y, n_classes) if kind == "stack" else _mix(kind, comparable(x), y)

    def combine(scores: Array) -> Array:
        combined = learned.combine(comparable(scores))
        return combined / combined.sum(axis=1, keepdims=True) if n_classes > 2 else combined

    return Combiner(learned.weights, combine)


def _platt(scores: Array, y: Array) -> tuple[float, float]:
    fitted = LogisticRegression(C=100).fit(scores[:, None], y)
    return fitted.coef_.item(), fitted.intercept_.item()


def _mix(kind: str, x: Array, y: Array) -> Combiner:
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
    curve = LogisticRegression().fit(_odds(x), y)
    return Combiner(curve.coef_[0], lambda scores: expit(_odds(scores) @ curve.coef_[0] + curve.intercept_[0]))


def _odds(chances: Array) -> Array:
    odds: Array = logit(chances.clip(SUREST, 1 - SUREST))
    return odds
