"""Turning a classifier's scores, whether probabilities or margins, into calibrated probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from tierbench.algorithms.warmup import imported
from tierbench.analysis.measuring import log_loss
from tierbench.utils.arrays import Array, weighted

# A forest or a vote of neighbours says 0 where it means rare. Naive Bayes says 1e-12 where it means much the same.
RARE, TINY = 1e-3, 1e-15
MIN_CORRELATION = 0.98
# No probability that is kept means fewer cases than this among all the rows.
LEAST_CASES = 0.1
MAX_PLATT_STEPS = 30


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
    floor: float = 0.0

    @classmethod
    def fit(
        cls, held_out: Array, actual: Array, refitted: Array, weights: Array | None = None, may_keep: bool = False
    ) -> Self:
        """Fit to two sets of scores for the same rows: `held_out` from the folds' models, `refitted` from the final.

        With `may_keep`, probabilities stay as they are unless the curve gains more than its parameters would by chance.
        """
        of_margins = _are_margins(held_out)
        scores, refitted = _unbounded(held_out, of_margins), _unbounded(refitted, of_margins)
        low, high = np.quantile(scores, [0.01, 0.99])
        shapes = _shapes(scores, of_margins, (low, high))
        centre = shapes.mean(axis=0)
        spread = np.maximum((shapes - centre).std(axis=(0, 1)), RARE)
        # A constant model says only each class's share, however the folds' models differ.
        varies = np.ptp(refitted, axis=0).any()
        slopes, offsets = _fit_curve(varies * (shapes - centre) / spread, actual, weights)
        curve = cls(of_margins, (low, high), 1.0, np.zeros(1), slopes / spread, offsets - centre @ (slopes / spread))
        if may_keep and varies and not of_margins:
            rows = len(actual) if weights is None else weights.sum() ** 2 / (weights @ weights)
            kept = replace(curve, weights=np.eye(len(slopes))[0], offsets=0 * offsets, floor=LEAST_CASES / len(actual))
            gain = log_loss(actual, kept(held_out), weights) - log_loss(actual, curve(held_out), weights)
            if rows * gain < len(slopes) + len(offsets) - 1:
                return kept
        stretch, shift = _alignment(refitted, scores) if varies else (1.0, np.zeros(1))
        return replace(curve, stretch=stretch, shift=shift)

    def __call__(self, scores: Array) -> Array:
        """Return probabilities in the shape of the scores: one per row for two classes, or else one per class."""
        shapes = _shapes(_unbounded(scores, self.of_margins) * self.stretch + self.shift, self.of_margins, self.span)
        probabilities: Array = softmax(shapes @ self.weights + self.offsets, axis=1).clip(min=self.floor)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities[:, 1] if scores.ndim == 1 else probabilities

    def for_folds(self) -> Self:
        """Return the calibration for the scores of the folds' models."""
        return replace(self, stretch=1.0, shift=np.zeros(1))

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        arrays: dict[str, Any] = {name: np.asarray(value) for name, value in fields.items()}
        return cls(**arrays)


def quickly_calibrated(scores: Array, actual: Array, weights: Array | None) -> Array:
    """Return the probabilities that Platt scaling gives the very rows that it is fitted to, each class by itself.

    With two parameters a class it flatters no candidate much, and tuning can afford it for every one.
    """
    columns = _unbounded(scores.ravel(), _are_margins(scores)).reshape(len(scores), -1)
    columns = (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), TINY)
    is_class = actual[:, None] == (np.arange(scores.shape[1]) if scores.ndim > 1 else 1)
    fitted = np.column_stack([_platt(x, y, weights) for x, y in zip(columns.T, is_class.T, strict=True)])
    return np.asarray(fitted / fitted.sum(axis=1, keepdims=True) if scores.ndim > 1 else fitted[:, 0])


def _platt(x: Array, is_case: Array, weights: Array | None) -> Array:
    cases, design = is_case.sum(), np.column_stack([x, np.ones(len(x))])
    y = np.where(is_case, (cases + 1) / (cases + 2), 1 / (len(x) - cases + 2))
    rows = weighted(design, None if weights is None else weights / weights.mean())
    line = np.array([0, logit(share := np.average(y, weights=weights))])
    for _ in range(MAX_PLATT_STEPS):
        fitted = expit(design @ line)
        step = np.linalg.solve((rows.T * fitted * (1 - fitted)) @ design + RARE * np.eye(2), rows.T @ (y - fitted))
        # Where a class is rare, a whole step can overshoot.
        line += step / max(size := abs(step).max(), 1)
        if size < RARE:
            break
    return np.asarray(expit(design @ line)) if line[0] > 0 else np.full(len(x), share)


def _are_margins(scores: Array) -> bool:
    return bool(scores.min() < 0 or scores.max() > 1 + RARE)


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


def _fit_curve(shapes: Array, actual: Array, weights: Array | None) -> tuple[Array, Array]:
    rows, n_classes, n_shapes = shapes.shape
    shares = np.full((rows, 1), 1 / rows) if weights is None else weights[:, None] / weights.sum()
    # Platt's softened targets, which keep the fit finite where the classes do not overlap.
    smoothing = 1 / (np.bincount(actual, minlength=n_classes)[actual, None] + 2)
    targets = np.where(actual[:, None] == np.arange(n_classes), 1 - smoothing, smoothing / (n_classes - 1))

    def loss(solution: Array) -> tuple[float, Array]:
        logs = log_softmax(shapes @ solution[:n_shapes] + solution[n_shapes:], axis=1)
        excess = (np.exp(logs) - targets) * shares
        return -(targets * logs * shares).sum(), np.append(np.tensordot(excess, shapes), excess.sum(axis=0))

    bounds = [(0, None)] * n_shapes + [(None, None)] * n_classes
    minimize = imported("scipy.optimize").minimize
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
