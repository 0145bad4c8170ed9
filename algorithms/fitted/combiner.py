"""A fitted ensemble's way of combining its members."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from tierbench.utils.arrays import Array

MIN_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Combiner:
    """A weighted sum of the members' predictions, or with `sums_odds` of their log-odds. `is_logged` sums ln(1 + y).

    A margin must become a probability before it can be averaged with one. For classes, `platt` has each member's slope
    and shift for that, or NaN for a member that gives probabilities.
    """

    weights: Array
    intercept: float = 0.0
    sums_odds: bool = False
    platt: Array | None = None
    is_logged: bool = False

    def inputs(self, scores: Array) -> Array:
        """Return what the weights apply to, from the members' predictions, stacked along the last axis."""
        if self.is_logged:
            return np.asarray(np.log1p(scores.clip(min=0)))
        if self.platt is not None:
            slopes, shifts = self.platt.T
            scores = np.where(np.isnan(slopes), scores, expit(slopes * scores + shifts))
        return np.asarray(logit(scores.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))) if self.sums_odds else scores

    def __call__(self, scores: Array) -> Array:
        total = self.inputs(scores) @ self.weights + self.intercept
        if self.is_logged:
            return np.asarray(np.expm1(total.clip(min=0)))
        combined = np.asarray(expit(total) if self.sums_odds else total)
        return combined / combined.sum(axis=1, keepdims=True) if combined.ndim > 1 else combined
