"""Turning a classifier's scores, whether probabilities or margins, into calibrated probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax

from tierbench.utils.arrays import Array

# A forest or a vote of neighbours says 0 where it means rare. Naive Bayes says 1e-12 where it means much the same.
RARE, TINY = 1e-3, 1e-15
MIN_CORRELATION = 0.98


@dataclass(frozen=True)
class Calibration:
    """Platt scaling, widened to a rising curve: a class's log-odds are a mix of a few rising shapes of its score.

    Unlike isotonic regression it needs few rows, never says 0 or 1, and keeps the order of a binary model's scores.
    """

    of_margins: bool
    span: tuple[float, float]
    stretch: float
    shift: Array
    weights: Array
    offsets: Array

    @classmethod
    def fit(cls, held_out: Array, actual: Array, refitted: Array) -> Self:
        """Fit to two sets of scores for the same rows: `held_out` from the folds' models, `refitted` from the final."""
        of_margins = bool(held_out.min() < 0 or held_out.max() > 1 + RARE)
        held_out, refitted = _unbounded(held_out, of_margins), _unbounded(refitted, of_margins)
        low, high = np.quantile(held_out, [0.01, 0.99])
        shapes = _shapes(held_out, of_margins, (low, high))
        spread = np.maximum(shapes.std(axis=(0, 1)), RARE)
        # A constant model says only each class's share, however the folds' models differ.
        varies = np.ptp(refitted, axis=0).any()
        weights, offsets = _fit_curve(varies * shapes / spread, actual)
        stretch, shift = _alignment(refitted, held_out) if varies else (1.0, np.zeros(1))
        return cls(of_margins, (low, high), stretch, shift, weights / spread, offsets)

    def __call__(self, scores: Array) -> Array:
        """Return probabilities in the shape of the scores: one per row for two classes, or else one per class."""
        shapes = _shapes(_unbounded(scores, self.of_margins) * self.stretch + self.shift, self.of_margins, self.span)
        probabilities: Array = softmax(shapes @ self.weights + self.offsets, axis=1)
        return probabilities[:, 1] if scores.ndim == 1 else probabilities


def _alignment(refitted: Array, held_out: Array) -> tuple[float, Array]:
    """Return the stretch and shift that put the final model's scores on the scale of the folds'.

    A strong penalty shrinks a fold's scores more than the final model's, which has more rows. Where the two differ in
    more than scale, the final model may just remember its rows, and its scores are left alone.
    """
    final, folds = refitted - refitted.mean(axis=0), held_out - held_out.mean(axis=0)
    if (final * folds).mean() <= MIN_CORRELATION * final.std() * folds.std():
        return 1.0, np.zeros(1)
    stretch = float(folds.std() / final.std())
    return stretch, held_out.mean(axis=0) - stretch * refitted.mean(axis=0)


def _fit_curve(shapes: Array, actual: Array) -> tuple[Array, Array]:
    rows, n_classes, n_shapes = shapes.shape
    # Platt's softened targets, which keep the fit finite where the classes do not overlap.
    smoothing = 1 / (np.bincount(actual, minlength=n_classes)[actual, None] + 2)
    targets = np.where(actual[:, None] == np.arange(n_classes), 1 - smoothing, smoothing / (n_classes - 1))

    def loss(solution: Array) -> tuple[float, Array]:
        logs = log_softmax(shapes @ solution[:n_shapes] + solution[n_shapes:], axis=1)
        excess = (np.exp(logs) - targets) / rows
        return -(targets * logs).sum() / rows, np.append(np.tensordot(excess, shapes), excess.sum(axis=0))

    bounds = [(0, None)] * n_shapes + [(None, None)] * n_classes
    solution = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return solution[:n_shapes], solution[n_shapes:]


def _unbounded(scores: Array, of_margins: bool) -> Array:
    """Return margins as they are, and probabilities as log-odds."""
    if of_margins:
        return scores
    clipped = scores.clip(TINY, 1 - TINY)
    odds: Array = logit(clipped) if scores.ndim == 1 else np.log(clipped) - np.log(clipped).mean(axis=1, keepdims=True)
    return odds


def _shapes(scores: Array, of_margins: bool, span: tuple[float, float]) -> Array:
    """Return the curve's basis from unbounded scores, as rows by classes by shapes. Of two classes, the first is 0."""
    # For a score that is linear in the probability, as a squared hinge's is, the odds are steep at both ends.
    steep = np.interp(scores, span, [-1, 1]) ** 3
    if of_margins:
        shapes = [scores, np.arcsinh(scores), steep]
    else:
        logs, shares = (scores, expit(scores)) if scores.ndim == 1 else (log_softmax(scores, 1), softmax(scores, 1))
        shapes = [logs, np.arcsinh(logs), logs.clip(np.log(RARE), -np.log(RARE)), shares, steep]
    stacked = np.stack(shapes, axis=-1).astype(float)
    return np.stack([np.zeros_like(stacked), stacked], axis=1) if scores.ndim == 1 else stacked
