"""Tuning an algorithm on held-out rows, and estimating how good the result is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tierbench.algorithms.base import Algorithm, FitContext, Params, Space, Trial, centre
from tierbench.algorithms.data import Fold, TrainingData, read_only
from tierbench.algorithms.method import REPETITIONS, TrainingMethod
from tierbench.algorithms.preprocessing.columns import FeatureArrays
from tierbench.algorithms.preprocessing.pipeline import Preprocessor
from tierbench.algorithms.training.tuning import TuningResult, tune
from tierbench.analysis.measuring import varies
from tierbench.analysis.metrics import Metric
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, Rows, at_rows

Splits = Sequence[tuple[Rows, Rows]]
#: For some rows, a number of folds and a repetition: each fold's positions to fit on and to score on.
Folding = Callable[[DataView, int, int], Splits]


@dataclass(frozen=True)
class CrossValidation:
    """An algorithm, and the rows that it is tuned on."""

    algorithm: Algorithm
    data: DataView
    folding: Folding
    method: TrainingMethod
    seed: int
    metric: Metric

    @cached_property
    def tuning_arrays(self) -> tuple[Preprocessor, FeatureArrays]:
        """The unfitted preprocessor, and the tuning rows as it reads them."""
        return self.read(self.data)

    @property
    def logs_target(self) -> bool:
        return self.metric.rewards == "log mean"

    def read(self, data: DataView) -> tuple[Preprocessor, FeatureArrays]:
        """Return the algorithm's unfitted preprocessor, and the rows as it reads them."""
        preprocessor = self.algorithm.make_preprocessor(data.table(), self.method)
        return preprocessor, preprocessor.read(data)

    def tune(self, space: Space) -> TuningResult | None:
        """Return the best candidate from `space`, or None if no fold can be scored."""
        tuned = self._tune(space, np.arange(len(self.data)))
        if tuned is None or self.method.validation != "nested":
            return tuned
        # Each outer fold scores a choice that was made without it.
        skills = []
        for fit_on, _, fold in self._outer_folds():
            inner = self._tune(space, fit_on)
            skills.append(fold.skill(self._predict(fold, inner.best.params if inner else centre(space))))
        return replace(tuned, best=Trial(tuned.best.params, float(np.mean(skills)))) if skills else None

    def held_out_predictions(self, params: Params) -> tuple[Rows, Array]:
        """Return positions in the rows, and for each the prediction of a model that was fitted without it."""
        found = []
        for fit_on, rows, fold in self._outer_folds():
            own = self.algorithm.for_fold(params, len(fit_on), len(fit_on) / len(self.data))
            found.append((rows, fold.decode(self._predict(fold, own))))
        if not found:
            return np.empty(0, dtype=np.intp), np.empty(0)
        positions, predicted = zip(*found, strict=True)
        return np.concatenate(positions), np.concatenate(predicted)

    def _tune(self, space: Space, rows: Rows) -> TuningResult | None:
        data, method = self.data.take(rows), self.method
        repetitions = range(REPETITIONS if method.validation == "repeated" else 1)
        # Rows in time are split alike in every repetition, and a fold counts once.
        distinct = {b.tobytes(): (a, b) for each in repetitions for a, b in self.folding(data, method.folds, each)}
        splits = [(rows[a], rows[b]) for a, b in distinct.values()]
        splits = [split for split in splits if self._can_score(split)][-method.folds_held :]
        if not (folds := [self._fold(*split) for split in splits]):
            return None

        def evaluate(candidates: Sequence[Params], budget: float, share: float) -> list[Trial]:
            used = folds if share == 1 else [fold.subsample(share, self.seed) for fold in folds]
            return self.algorithm.evaluate(used, candidates, FitContext(self.seed, budget))

        return tune(space, evaluate, self.algorithm.screening_budget, method, self.seed)

    def _outer_folds(self) -> Iterator[tuple[Rows, Rows, Fold]]:
        splits = self.folding(self.data, self.method.folds, 0)
        return ((*split, self._fold(*split)) for split in splits if self._can_score(split))

    def _can_score(self, split: tuple[Rows, Rows]) -> bool:
        return all(varies(self.data.target[rows]) for rows in split)

    def _fold(self, fit_on: Rows, held_out: Rows) -> Fold:
        (unfitted, columns), target = self.tuning_arrays, self.data.target
        preprocessor = unfitted.for_target(target[fit_on], self.data.n_classes, self.logs_target)
        train = with_weights(preprocessor.fit(columns.take(fit_on), target[fit_on], self.seed), self.data.take(fit_on))
        x = read_only(preprocessor.transform(columns.take(held_out)))
        return Fold(train, x, target[held_out], preprocessor.coding, self.metric, at_rows(self.data.weights, held_out))

    def _predict(self, fold: Fold, params: Params) -> Array:
        return self.algorithm.fit(fold.train, params, FitContext(self.seed))(fold.held_out)


def with_weights(encoded: TrainingData, rows: DataView) -> TrainingData:
    return encoded if rows.weights is None else replace(encoded, weights=rows.weights / rows.weights.mean())
