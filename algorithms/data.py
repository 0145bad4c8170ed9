"""Encoded rows, as an algorithm's methods receive them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from tierbench.algorithms.errors import PluginError
from tierbench.analysis.metrics import metric_for
from tierbench.utils.arrays import Array

Predictor = Callable[[Array], Array]

MAX_DEVIATIONS_FROM_ZERO = 10
MIN_SUBSAMPLE_ROWS = 50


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
    embeddings, the last `n_codes` features are the numbers of levels.

    Where an algorithm's `most_rows` allows more rows than are held, the arrays are only the first of `parts()`.
    """

    x: Array
    y: Array
    n_classes: int
    n_codes: int = 0
    rest: LaterParts = field(default_factory=LaterParts)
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

    def indicators(self) -> Array:
        """Return the target as columns: itself if it is a number or binary, or else a 0/1 column for each class."""
        columns = self.y[:, None] == np.arange(self.n_classes) if self.n_classes > 2 else self.y[:, None]
        return columns.astype(np.float32)


@dataclass(frozen=True)
class TargetCoding:
    """The mapping from a target to what models are fitted to, and from their output back to predictions.

    A fold or a draw may lack a rare class, so the classes that are `present` are numbered afresh.
    """

    n_classes: int
    present: Array
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, target: Array, n_classes: int, centred: bool) -> TargetCoding:
        if n_classes:
            return cls(n_classes, np.unique(target))
        # Even where the sign must stay, a target far from zero is brought nearer, or float32 would drown its variation.
        reach = MAX_DEVIATIONS_FROM_ZERO * target.std()
        uncentred = np.clip(0, target.min() - reach, target.max() + reach)
        return cls(0, np.empty(0), target.mean() if centred else uncentred, target.std())

    def encode(self, target: Array) -> Array:
        return self.present.searchsorted(target) if self.n_classes else (target - self.centre) / self.scale

    def decode(self, output: Array, rows: int) -> Array:
        output = self._checked(np.asarray(output, dtype=float), rows)
        if self.n_classes <= 2:
            return output * self.scale + self.centre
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

    def skill(self, output: Array) -> float:
        """Return the Gini or R² of a model's output for `held_out`."""
        metric = metric_for(self._coding.n_classes)
        score = metric.measure(self._actual, self.decode(output))
        assert score is not None, "a fold whose target does not vary is never built"
        return metric.skill(score)

    def decode(self, output: Array) -> Array:
        return self._coding.decode(output, len(self._actual))

    def subsample(self, share: float, seed: int) -> Fold:
        """Return the fold with a share of its rows to fit on. Every class stays, and a number keeps its extremes."""
        x, y, n_classes = self.train.x, self.train.y, self.train.n_classes
        drawn = np.random.default_rng(seed).permutation(len(y))[: max(round(share * len(y)), MIN_SUBSAMPLE_ROWS)]
        rows = np.union1d(drawn, np.unique(y, return_index=True)[1] if n_classes else [y.argmin(), y.argmax()])
        return replace(self, train=TrainingData(x.take(rows, axis=0), y[rows], n_classes, self.train.n_codes))
