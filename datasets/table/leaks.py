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
from tierbench.datasets.table.duplicates import value_codes
from tierbench.utils.arrays import Floats, Rows
from tierbench.utils.formatting import quoted_list

LEAK_STRENGTH, EXACT_FIT_ERROR = 0.99, 1e-6
VERY_STRONG, STRONG, LEAD_FACTOR = 0.8, 0.5, 1.15  # a merely strong column is reported if it leads the next by this
MAX_ROWS, MIN_CLASS_ROWS = 20_000, 4
FOLDS, MAX_BINS = 5, 64
ROWS_PER_COLUMN, MAX_FITTED_COLUMNS = 5, 1000
REMEDY = "Leave out what is not known at prediction time with --drop, or vouch for it with --keep."


@dataclass(frozen=True)
class LeakReport:
    """What the search for leaks found. `leak` is a reason to stop, and `warning` a question for the user."""

    leak: str | None = None
    warning: str | None = None


def find_leaks(table: TypedTable, train: Rows, trusted: Collection[str]) -> LeakReport:
    """Look for one column, or a linear function of several, that predicts the target. Skip the `trusted` ones."""
    random = np.random.default_rng(0)
    rows = _balanced_sample(train, table.strata[train], random)
    target = table.target[rows]
    units = next((each[rows] for each in (table.groups, table.copies) if each is not None), rows)
    units = np.unique(units, return_inverse=True)[1]
    scorer = _ColumnScorer(target, table.n_classes, random.permutation(units.max() + 1)[units] % FOLDS)
    columns = {name: table.features[name] for name in table.features.column_names if name not in trusted}
    strengths: dict[str, float] = {}
    for name, values in columns.items():
        strengths[name] = scorer.strength(cells_at(values, rows))
        report_progress("checking", len(strengths), len(columns))
    ranked = sorted(strengths, key=lambda name: -strengths[name])
    measure = "Gini" if table.n_classes else "R² on ranks"
    if leaks := [name for name in ranked if strengths[name] >= LEAK_STRENGTH]:
        each = "each of " if len(leaks) > 1 else ""
        score = f"{measure} {strengths[leaks[-1]]:.3f}"
        return LeakReport(leak=f"Leak: {each}{quoted_list(leaks)} alone gives the target away ({score}). {REMEDY}")
    fitted = [name for name in ranked if pa.types.is_floating(columns[name].type)][:MAX_FITTED_COLUMNS]
    numbers = {name: _floats(cells_at(columns[name], rows)) for name in fitted}
    if terms := _exact_terms(numbers, target.astype(float)):
        names = quoted_list(name for name in columns if name in terms)
        return LeakReport(leak=f"Leak: the target is an exact linear function of {names}. {REMEDY}")
    best, second, *_ = [*(strengths[name] for name in ranked), 0.0, 0.0]
    if best >= VERY_STRONG or best >= max(STRONG, LEAD_FACTOR * second):
        question = "Is it known at prediction time? If not, leave it out with --drop."
        return LeakReport(warning=f"{ranked[0]!r} alone predicts much of the target ({measure} {best:.2f}). {question}")
    return LeakReport()


def _balanced_sample(rows: Rows, strata: NDArray[Any], random: np.random.Generator) -> Rows:
    """Draw up to an equal share of each class, so that a rare one is not lost. Gini does not depend on shares."""
    if len(rows) <= MAX_ROWS:
        return rows
    classes = np.unique(strata)
    drawn = [random.permutation(rows[strata == each])[: MAX_ROWS // len(classes)].copy() for each in classes]
    return np.sort(np.concatenate(drawn))


class _ColumnScorer:
    """A scorer of single columns: by the target's mean in each bin, out of fold, and by the column's plain order."""

    def __init__(self, target: NDArray[Any], n_classes: int, folds: Rows) -> None:
        self.folds, self.classifies = folds, n_classes > 0
        if self.classifies:
            common = np.flatnonzero(np.bincount(target) >= MIN_CLASS_ROWS)
            scored = common if len(common) > 2 else common[1:]
            self.outcomes = [(target == each).astype(float) for each in scored]
        else:
            self.outcomes = [_midranks(np.unique(target, return_inverse=True)[1])]

    def strength(self, values: pa.Array) -> float:
        """Return Gini, averaged over the classes, or R² on the ranked target."""
        if not self.outcomes:
            return 0.0
        if pa.types.is_floating(values.type) or pa.types.is_timestamp(values.type):
            numbers = _floats(values)
            _, order = np.unique(numbers, return_inverse=True)
            bins = _bins(order, np.isnan(numbers))
            scores = [max(self._binned_score(bins, each), self._rank_score(order, each)) for each in self.outcomes]
        else:
            bins = value_codes(values)
            scores = [self._binned_score(bins, each) for each in self.outcomes]
        return float(np.mean(scores))

    def _binned_score(self, bins: Rows, outcome: Floats) -> float:
        cells, size = bins * FOLDS + self.folds, (bins.max() + 1) * FOLDS
        counts, sums = np.bincount(cells, minlength=size), np.bincount(cells, outcome, size)
        other_counts, other_sums = (_other_folds(each) for each in (counts, sums))
        predicted = np.where(other_counts > 0, other_sums / np.maximum(other_counts, 1), outcome.mean())
        if self.classifies:
            return _gini(np.unique(predicted, return_inverse=True)[1][cells], outcome)
        return float(1 - np.mean((outcome - predicted[cells]) ** 2) / outcome.var())

    def _rank_score(self, order: Rows, outcome: Floats) -> float:
        if self.classifies:
            return abs(_gini(order, outcome))
        return float(np.corrcoef(_midranks(order), outcome)[0, 1] ** 2) if order.any() else 0.0


def _other_folds(by_cell: NDArray[Any]) -> NDArray[Any]:
    by_bin = by_cell.reshape(-1, FOLDS)
    return np.ravel(by_bin.sum(axis=1, keepdims=True) - by_bin)


def _bins(order: Rows, missing: NDArray[np.bool_]) -> Rows:
    """Return a bin for each value if there are few, or else quantile bins, with missing values in their own."""
    count = min(MAX_BINS, max(4, len(order) // 8))
    if order.max() < count:
        return order
    return np.where(missing, count, (_midranks(order) * count / len(order)).astype(np.intp))


def _floats(values: pa.Array) -> Floats:
    numbers = values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values
    return np.asarray(numbers.to_numpy(zero_copy_only=False), dtype=float)


def _midranks(order: Rows) -> Floats:
    counts = np.bincount(order)
    return np.asarray(np.cumsum(counts) - counts / 2)[order]


def _gini(order: Rows, outcome: Floats) -> float:
    positives = outcome.sum()
    return float(2 * (_midranks(order) @ outcome - positives**2 / 2) / (positives * (len(outcome) - positives)) - 1)


def _exact_terms(numbers: dict[str, Floats], target: Floats) -> set[str]:
    """Return the columns of a linear fit that leaves nothing, if there is one. `numbers` come strongest first."""
    names = list(numbers)[: len(target) // ROWS_PER_COLUMN]
    # Gaps must not hide a sum. The fit is on rows that are complete, in as many columns as leave enough such rows.
    complete = np.ones(len(target), dtype=bool)
    fitted: list[str] = []
    for name in sorted(names, key=lambda name: np.isnan(numbers[name]).sum()):
        remaining = complete & ~np.isnan(numbers[name])
        if remaining.sum() >= max(ROWS_PER_COLUMN * (len(fitted) + 1), len(target) / 4):
            complete, fitted = remaining, [*fitted, name]
    outcome = target[complete]
    if not fitted or np.sum(outcome != np.median(outcome)) < 2 * MIN_CLASS_ROWS:
        return set()
    design = _standardised(np.column_stack([numbers[name][complete] for name in fitted]))
    outcome = _standardised(outcome)
    weights = np.linalg.solve(design.T @ design + 1e-9 * len(design) * np.eye(len(fitted)), design.T @ outcome)
    if np.mean((outcome - design @ weights) ** 2) >= EXACT_FIT_ERROR:
        return set()
    return {name for name, weight in zip(fitted, weights, strict=True) if weight**2 > EXACT_FIT_ERROR}


def _standardised(values: Floats) -> Floats:
    values = values / np.maximum(np.abs(values).max(axis=0), 1e-300)  # so that squares cannot overflow
    return np.asarray((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12))
