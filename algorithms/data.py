"""Encoded rows, as an algorithm's methods receive them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from tierbench.algorithms.calibration import quickly_calibrated
from tierbench.algorithms.errors import PluginError
from tierbench.analysis.metrics import Metric, ScoreScale
from tierbench.utils.arrays import Array, at_rows, quantile

Predictor = Callable[[Array], Array]

MAX_DEVIATIONS_FROM_ZERO = 10
MIN_SUBSAMPLE_ROWS = 50
MAX_LOGARITHM = 300


@dataclass(frozen=True)
class LaterParts:
    """The parts that follow the first: how many, their rows in all, and a way to read them again."""

    parts: int = 0
    rows: int = 0
    read: Callable[[], Iterator[TrainingData]] = lambda: iter(())


@dataclass(frozen=True)
class TrainingData:
    """Training rows: float32 features, and a target that is scaled or numbers every class from 0.

    `n_classes` is 0 for regression. Both arrays are read-only, because all candidates share them. In an encoding for
    embeddings, the last `n_codes` features are the numbers of levels. Any `weights` have a mean of 1.

    Where an algorithm's `most_rows` allows more rows than are held, the arrays are only the first of `parts()`.
    """

    x: Array
    y: Array
    n_classes: int
    n_codes: int = 0
    rest: LaterParts = field(default_factory=LaterParts)
    weights: Array | None = None
    _shared: dict[object, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.x.flags.writeable = self.y.flags.writeable = False

    @property
    def n_rows(self) -> int:
        return len(self.y) + self.rest.rows

    @property
    def n_parts(self) -> int:
        return 1 + self.rest.parts

    def parts(self) -> Iterator[TrainingData]:
        """Yield all the rows once, in parts. Each part resembles the whole, and holds every class."""
        yield self
        yield from self.rest.read()

    def shared[T](self, derive: Callable[[TrainingData], T]) -> T:
        """Return `derive(self)`, computed once for all the candidates that ask."""
        if derive not in self._shared:
            self._shared[derive] = derive(self)
        return cast(T, self._shared[derive])

    def with_target(self, y: Array) -> TrainingData:
        """Return this part's rows with another target, and with nothing that was derived from the old one."""
        return TrainingData(self.x, y, self.n_classes, self.n_codes, weights=self.weights)

    def indicators(self) -> Array:
        """Return the target as columns: itself if it is a number or binary, or else a 0/1 column for each class."""
        columns = self.y[:, None] == np.arange(self.n_classes) if self.n_classes > 2 else self.y[:, None]
        return columns.astype(np.float32)


@dataclass(frozen=True)
class TargetCoding:
    """The mapping from a target to what models are fitted to, and from their output back to predictions.

    A fold or a draw may lack a rare class, so the classes that are `present` are numbered afresh. A number that
    `is_logged` is fitted as ln(1 + y).
    """

    n_classes: int
    present: Array
    centre: float = 0.0
    scale: float = 1.0
    is_logged: bool = False

    @classmethod
    def fit(cls, target: Array, n_classes: int, centred: bool, is_logged: bool = False) -> TargetCoding:
        if n_classes:
            return cls(n_classes, np.unique(target))
        target = np.log1p(target) if is_logged else target
        # Even where the sign must stay, a target far from zero is brought nearer, or float32 would drown its variation.
        reach = MAX_DEVIATIONS_FROM_ZERO * target.std()
        uncentred = np.clip(0, target.min() - reach, target.max() + reach)
        return cls(0, np.empty(0), target.mean() if centred else uncentred, target.std(), is_logged)

    def encode(self, target: Array) -> Array:
        if self.n_classes:
            return self.present.searchsorted(target)
        return np.asarray(((np.log1p(target) if self.is_logged else target) - self.centre) / self.scale)

    def decode(self, output: Array, rows: int) -> Array:
        output = self._checked(np.asarray(output, dtype=float), rows)
        if self.n_classes <= 2:
            output = output * self.scale + self.centre
            return np.expm1(output.clip(0, MAX_LOGARITHM)) if self.is_logged else output
        scores = np.zeros((rows, self.n_classes))
        scores[:, self.present] = output if output.ndim == 2 else np.column_stack([1 - output, output])
        return scores

    def _checked(self, output: Array, rows: int) -> Array:
        classes = len(self.present)
        if classes <= 2 and output.shape == (rows, max(classes, 1)):
            output = output[:, -1]
        elif classes == 2 and output.shape == (rows, 1):
            output = output[:, 0]
        expected = (rows, classes) if classes > 2 else (rows,)
        if output.shape != expected:
            raise PluginError(f"The predictions have shape {output.shape}, where {expected} was expected.")
        if not np.isfinite(output * self.scale).all():
            raise PluginError("The predictions hold NaN or infinity.")
        return output


@dataclass(frozen=True)
class Fold:
    """Rows to fit on, and the encoded features of the rows that are held out."""

    train: TrainingData
    held_out: Array
    _actual: Array
    _coding: TargetCoding
    _metric: Metric
    _weights: Array | None = None

    def skill(self, output: Array) -> float:
        """Return the goodness of a model's output for `held_out`, adjusted for the metric as the refit's will be."""
        predicted, actual, weights = self.decode(output), self._actual, self._weights
        if self._metric.rewards == "probability":
            predicted = quickly_calibrated(predicted, actual, weights)
        elif self._metric.rewards == "median":
            predicted = predicted + quantile(actual - predicted, 0.5, weights)
        score = self._metric.measure(actual, predicted, weights)
        assert score is not None, "a fold whose target does not vary is never built"
        return self._scale.skill(score)

    @cached_property
    def _scale(self) -> ScoreScale:
        return self._metric.scale_on(self._actual, self._coding.n_classes, self._weights)

    def decode(self, output: Array) -> Array:
        return self._coding.decode(output, len(self._actual))

    def subsample(self, share: float, seed: int) -> Fold:
        """Return the fold with a share of its rows to fit on. Every class stays, and a number keeps its extremes."""
        x, y, n_classes = self.train.x, self.train.y, self.train.n_classes
        drawn = np.random.default_rng(seed).permutation(len(y))[: max(round(share * len(y)), MIN_SUBSAMPLE_ROWS)]
        rows = np.union1d(drawn, np.unique(y, return_index=True)[1] if n_classes else [y.argmin(), y.argmax()])
        weights = at_rows(self.train.weights, rows)
        return replace(
            self, train=TrainingData(x.take(rows, axis=0), y[rows], n_classes, self.train.n_codes, weights=weights)
        )
