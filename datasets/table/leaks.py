"""Looks, on training rows only, for columns that give the target away."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.chunks import cells_at
from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.datasets.table.duplicates import codes_of
from tierbench.utils.arrays import Floats, Rows
from tierbench.utils.formatting import quoted_list

LEAK, EXACT_FIT = 0.99, 1e-6
OVERWHELMING, STRONG, LEAD = 0.8, 0.5, 1.15
MOST_ROWS, FEWEST_IN_CLASS = 20_000, 4
FOLDS, MOST_BINS = 5, 64
ROWS_PER_COLUMN, MOST_FITTED = 5, 1000
REMEDY = "Leave out what is not known at prediction time with --drop, or vouch for it with --keep."


@dataclass(frozen=True)
class LeakReport:
    """`leak` is a reason to stop, and `doubt` a question for the user."""

    leak: str | None = None
    doubt: str | None = None


def find_leaks(table: TypedTable, train: Rows, trusted: Collection[str]) -> LeakReport:
    random = np.random.default_rng(0)
    rows = _sample(train, table.strata[train], random)
    target = table.target[rows]
    units = next((each[rows] for each in (table.groups, table.copies) if each is not None), rows)
    units = np.unique(units, return_inverse=True)[1]
    judge = _ColumnScorer(target, table.n_classes, random.permutation(units.max() + 1)[units] % FOLDS)
    columns = {name: table.features[name] for name in table.features.column_names if name not in trusted}
    strengths: dict[str, float] = {}
    for name, values in columns.items():
        strengths[name] = judge.strength(cells_at(values, rows))
        report_progress("checking", len(strengths), len(columns))
    ranked = sorted(strengths, key=lambda name: -strengths[name])
    measure = "Gini" if table.n_classes else "R² on ranks"
    if leaks := [name for name in ranked if strengths[name] >= LEAK]:
        each = "each of " if len(leaks) > 1 else ""
        score = f"{measure} {strengths[leaks[-1]]:.3f}"
        return LeakReport(leak=f"Leak: {each}{quoted_list(leaks)} alone gives the target away ({score}). {REMEDY}")
    fitted = [name for name in ranked if pa.types.is_floating(columns[name].type)][:MOST_FITTED]
    numbers = {name: _floats(cells_at(columns[name], rows)) for name in fitted}
    if terms := _exact_terms(numbers, target.astype(float)):
        names = quoted_list(name for name in columns if name in terms)
        return LeakReport(leak=f"Leak: the target is an exact linear function of {names}. {REMEDY}")
    best, second, *_ = [*(strengths[name] for name in ranked), 0.0, 0.0]
    if best >= OVERWHELMING or best >= max(STRONG, LEAD * second):
        question = "Is it known at prediction time? If not, leave it out with --drop."
        return LeakReport(doubt=f"{ranked[0]!r} alone predicts much of the target ({measure} {best:.2f}). {question}")
    return LeakReport()


def _sample(rows: Rows, strata: NDArray[Any], random: np.random.Generator) -> Rows:
    """Up to an equal share of each class, so that a rare one is not lost. Gini does not depend on the shares."""
    if len(rows) <= MOST_ROWS:
        return rows
    classes = np.unique(strata)
    drawn = [random.permutation(rows[strata == each])[: MOST_ROWS // len(classes)].copy() for each in classes]
    return np.sort(np.concatenate(drawn))


class _ColumnScorer:
    """Scores one column at a time: by the target's mean in each of its bins, out of fold, and by its plain order."""

    def __init__(self, target: NDArray[Any], n_classes: int, folds: Rows) -> None:
        self.folds, self.classifies = folds, n_classes > 0
        if self.classifies:
            common = np.flatnonzero(np.bincount(target) >= FEWEST_IN_CLASS)
            judged = common if len(common) > 2 else common[1:]
            self.outcomes = [(target == each).astype(float) for each in judged]
        else:
            self.outcomes = [_ranks(target)]

    def strength(self, values: pa.Array) -> float:
        """Gini, averaged over the classes, or R² on the ranked target."""
        if not self.outcomes:
            return 0.0
        if pa.types.is_floating(values.type) or pa.types.is_timestamp(values.type):
            numbers = _floats(values)
            _, order = np.unique(numbers, return_inverse=True)
            bins = _bins(order, np.isnan(numbers))
            return float(np.mean([max(self._binned(bins, each), self._ordered(order, each)) for each in self.outcomes]))
        bins = codes_of(values)
        return float(np.mean([self._binned(bins, each) for each in self.outcomes]))

    def _binned(self, bins: Rows, outcome: Floats) -> float:
        cells, size = bins * FOLDS + self.folds, (bins.max() + 1) * FOLDS
        counts, sums = np.bincount(cells, minlength=size), np.bincount(cells, outcome, size)
        other_counts, other_sums = (_other_folds(each) for each in (counts, sums))
        predicted = np.where(other_counts > 0, other_sums / np.maximum(other_counts, 1), outcome.mean())
        if self.classifies:
            return _gini(np.unique(predicted, return_inverse=True)[1][cells], outcome)
        return float(1 - np.mean((outcome - predicted[cells]) ** 2) / outcome.var())

    def _ordered(self, order: Rows, outcome: Floats) -> float:
        if self.classifies:
            return abs(_gini(order, outcome))
        return float(np.corrcoef(_midranks(order), outcome)[0, 1] ** 2) if order.any() else 0.0


def _other_folds(by_cell: NDArray[Any]) -> NDArray[Any]:
    by_bin = by_cell.reshape(-1, FOLDS)
    return np.ravel(by_bin.sum(axis=1, keepdims=True) - by_bin)


def _bins(order: Rows, missing: NDArray[np.bool_]) -> Rows:
    """Each value on its own if there are few, or else quantiles, with the missing ones apart."""
    count = min(MOST_BINS, max(4, len(order) // 8))
    if order.max() < count:
        return order
    return np.where(missing, count, (_midranks(order) * count / len(order)).astype(np.intp))


def _floats(values: pa.Array) -> Floats:
    numbers = values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values
    return np.asarray(numbers.to_numpy(zero_copy_only=False), dtype=float)


def _ranks(values: NDArray[Any]) -> Floats:
    return _midranks(np.unique(values, return_inverse=True)[1])


def _midranks(order: Rows) -> Floats:
    counts = np.bincount(order)
    return np.asarray(np.cumsum(counts) - counts / 2)[order]


def _gini(order: Rows, outcome: Floats) -> float:
    positives = outcome.sum()
    return float(2 * (_midranks(order) @ outcome - positives**2 / 2) / (positives * (len(outcome) - positives)) - 1)


def _exact_terms(numbers: dict[str, Floats], target: Floats) -> set[str]:
    """The columns of a linear fit that leaves nothing, if there is one. `numbers` come strongest first."""
    names = list(numbers)[: len(target) // ROWS_PER_COLUMN]
    # Gaps must not hide a sum. The fit is on rows that are complete, in as many columns as leave enough such rows.
    complete = np.ones(len(target), dtype=bool)
    fitted: list[str] = []
    for name in sorted(names, key=lambda name: np.isnan(numbers[name]).sum()):
        remaining = complete & ~np.isnan(numbers[name])
        if remaining.sum() >= max(ROWS_PER_COLUMN * (len(fitted) + 1), len(target) / 4):
            complete, fitted = remaining, [*fitted, name]
    outcome = target[complete]
    if not fitted or np.sum(outcome != np.median(outcome)) < 2 * FEWEST_IN_CLASS:
        return set()
    design = _standardised(np.column_stack([numbers[name][complete] for name in fitted]))
    outcome = _standardised(outcome)
    weights = np.linalg.solve(design.T @ design + 1e-9 * len(design) * np.eye(len(fitted)), design.T @ outcome)
    if np.mean((outcome - design @ weights) ** 2) >= EXACT_FIT:
        return set()
    return {name for name, weight in zip(fitted, weights, strict=True) if weight**2 > EXACT_FIT}


def _standardised(values: Floats) -> Floats:
    values = values / np.maximum(np.abs(values).max(axis=0), 1e-300)  # so that squares cannot overflow
    return np.asarray((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12))
