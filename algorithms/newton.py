"""Ridge-penalised linear models by Newton's method, along a warm-started path. The GLM and the SVM share it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from tierbench.algorithms.data import TrainingData
from tierbench.utils.arrays import Array

MAX_ITERATIONS = 50
MAX_HALVINGS = 20
# Stop when a step is expected to gain less than this much loss per row.
TOLERANCE = 1e-6
SLOW_CONVERGENCE = 0.3
ROWS_PER_UPDATE = 4096
# It covers float32's rounding in a singular matrix.
DAMPING = 1e-6


@dataclass(frozen=True)
class Loss:
    """Each row's loss at some margins, and its first and second derivatives."""

    value: Array
    slope: Array
    curvature: Array

    def weighted(self, weights: Array | None) -> Loss:
        return self if weights is None else Loss(*(weights * each for each in vars(self).values()))


LossFunction = Callable[[Array, Array], Loss]
FeatureMap = Callable[[Array], Array]


def squared(y: Array, margin: Array) -> Loss:
    error = margin - y
    return Loss(error * error / 2, error, np.ones_like(error))


def squared_hinge(y: Array, margin: Array) -> Loss:
    sign = 2 * y - 1
    shortfall = np.maximum(1 - sign * margin, 0)
    return Loss(shortfall * shortfall / 2, -sign * shortfall, np.sign(shortfall))


def logistic(y: Array, margin: Array) -> Loss:
    probability = expit(margin)
    return Loss(np.logaddexp(0, margin) - y * margin, probability - y, probability * (1 - probability))


def poisson(y: Array, margin: Array) -> Loss:
    mean = np.exp(margin)
    return Loss(mean - y * margin, mean - y, mean)


def gamma(y: Array, margin: Array) -> Loss:
    # The expected curvature is constant, so one matrix serves the whole path.
    ratio = y * np.exp(-margin)
    return Loss(ratio + margin, 1 - ratio, np.ones_like(ratio))


@dataclass(frozen=True)
class QuadraticSummary:
    """The loss of rows that are no longer held, as a quadratic around the weights that they last had."""

    weights: Array
    gradient: Array
    gram: Array

    def at(self, weights: Array) -> tuple[float, Array]:
        """Return its value, up to a constant, and its gradient."""
        shift = weights - self.weights
        gradient_change = self.gram @ shift
        return shift @ (self.gradient + gradient_change / 2), self.gradient + gradient_change


def fit_penalties(
    train: TrainingData, feature_map: FeatureMap, loss: LossFunction, penalties: Sequence[float], intercept: float = 0
) -> Array:
    """Return the weights for each penalty, with the intercept last and a column for each target indicator.

    Rows in parts are read once: each part is fitted together with a summary of those before it.
    """
    summaries: dict[int, QuadraticSummary] = {}
    for part in train.parts():
        design = np.hstack([feature_map(part.x), np.ones((len(part.x), 1), dtype=part.x.dtype)])
        solutions = []
        for column, y in enumerate(part.indicators().T):
            path = PenaltyPath(design, y.astype(float), part.weights, loss, intercept, summaries.pop(column, None))
            solutions.append([path.solve(penalty) for penalty in penalties])
            if train.n_parts > 1:
                summaries[column] = path.summary()
        del design, path
    return np.transpose(solutions, (1, 2, 0))


class PenaltyPath:
    """A solver of `loss + penalty × |weights|² / 2` for one penalty after another, each from the last solution."""

    def __init__(
        self,
        design: Array,
        y: Array,
        row_weights: Array | None,
        loss: LossFunction,
        intercept: float,
        past: QuadraticSummary | None,
    ) -> None:
        self.design, self.y, self.past = design, y, past
        self.loss: Callable[[Array], Loss] = lambda margin: loss(y, margin).weighted(row_weights)
        size = design.shape[1]
        self.weights = past.weights if past else np.append(np.zeros(size - 1), intercept)
        self.gram = past.gram.copy() if past else np.zeros((size, size))
        self.margin = (design @ self.weights.astype(design.dtype)).astype(float)
        self.current = self.loss(self.margin)
        self.curvature = np.zeros(len(y))

    def solve(self, penalty: float) -> Array:
        """Return the weights for this penalty, with the intercept last."""
        penalties = np.append(np.full(len(self.weights) - 1, penalty), 0.0)
        factor, expected_gain, last_gain = None, np.inf, 0.0
        for _ in range(MAX_ITERATIONS):
            # A Hessian is costly and only sets the direction, so it is reused for as long as the steps shrink fast.
            if expected_gain > SLOW_CONVERGENCE * last_gain and (self._refresh_gram() or factor is None):
                factor = self._factorise(penalties)
            gradient = self._gradient() + penalties * self.weights
            step = -cho_solve((factor, True), gradient, check_finite=False)
            last_gain, expected_gain = expected_gain, -gradient @ step
            if expected_gain < TOLERANCE * len(self.y) or not self._line_search(step, penalties):
                break
        return self.weights

    def summary(self) -> QuadraticSummary:
        self._refresh_gram()
        added = self.gram.diagonal() - (self.past.gram.diagonal() if self.past else 0)
        return QuadraticSummary(self.weights, self._gradient(), self.gram + np.diag(DAMPING * np.abs(added)))

    def _gradient(self) -> Array:
        own: Array = self.current.slope.astype(self.design.dtype) @ self.design
        return own + self.past.at(self.weights)[1] if self.past else own

    def _objective(self, loss: Loss, weights: Array, penalties: Array) -> float:
        return float(loss.value.sum() + penalties @ weights**2 / 2 + (self.past.at(weights)[0] if self.past else 0))

    def _refresh_gram(self) -> bool:
        """Update the Hessian for the rows whose curvature has changed much, and return whether there were any."""
        change = self.current.curvature - self.curvature
        stale = np.abs(change) > 0.25 * np.maximum(self.curvature, 0.01 * self.current.curvature.mean())
        for sign in (1, -1):
            moved = np.flatnonzero(stale & (sign * change > 0))
            for start in range(0, len(moved), ROWS_PER_UPDATE):
                rows = moved[start : start + ROWS_PER_UPDATE]
                weighted = self.design[rows]
                weighted *= np.sqrt(np.abs(change[rows]), dtype=weighted.dtype)[:, None]
                self.gram += sign * (weighted.T @ weighted)
        self.curvature[stale] = self.current.curvature[stale]
        return bool(stale.any())

    def _factorise(self, penalties: Array) -> Any:
        # Damping slows the steps, but does not move the solution.
        damping = DAMPING
        while True:
            hessian = self.gram.copy()
            hessian.flat[:: len(hessian) + 1] += penalties + damping * (np.abs(self.gram.diagonal()) + 1)
            try:
                return cho_factor(hessian.T, lower=True, overwrite_a=True)[0]
            except np.linalg.LinAlgError:
                damping *= 10

    def _line_search(self, step: Array, penalties: Array) -> bool:
        before = self._objective(self.current, self.weights, penalties)
        shift = self.design @ step.astype(self.design.dtype)
        for length in 0.5 ** np.arange(MAX_HALVINGS):
            weights, margin = self.weights + length * step, self.margin + length * shift
            with np.errstate(over="ignore", invalid="ignore"):
                trial = self.loss(margin)
            if self._objective(trial, weights, penalties) < before:
                self.weights, self.margin, self.current = weights, margin, trial
                return True
        return False
