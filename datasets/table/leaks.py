"""Looks, on training rows only, for columns that give the target away."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tierbench.datasets.notes import Stop
from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.chunks import cells_at
from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.datasets.table.duplicates import value_codes
from tierbench.datasets.table.formulas import find_formula
from tierbench.datasets.table.probe import midranks
from tierbench.utils.arrays import Floats, Mask, Rows
from tierbench.utils.formatting import quoted_list

# A few words seldom tell a class honestly, and people leave them out of some notes.
LEAK_STRENGTH, TEXT_LEAK_STRENGTH = 0.99, 0.94
VERY_STRONG, STRONG, LEAD_FACTOR = 0.8, 0.5, 1.15  # a merely strong column is reported if it leads the next by this
MAX_ROWS, MIN_CLASS_ROWS = 20_000, 4
FOLDS, MAX_BINS = 5, 64
MAX_FITTED_COLUMNS, MAX_FORMULAS, MAX_TARGET = 1000, 5, 1e100
MAX_TEXTS, MAX_WORDS, MIN_WORD_ROWS = 4000, 5, 5


@dataclass(frozen=True)
class LeakReport:
    """What the search for leaks found: reasons to stop, and questions for the user."""

    stops: list[Stop]
    warnings: list[str]


def find_leaks(table: TypedTable, train: Rows, trusted: Collection[str]) -> LeakReport:
    """Find every column, and every formula of several, that gives the target away. Skip the `trusted` ones."""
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
    stops = []
    texts = {name for name, values in columns.items() if pa.types.is_large_string(values.type)}
    if leaks := [
        name for name in ranked if strengths[name] >= (TEXT_LEAK_STRENGTH if name in texts else LEAK_STRENGTH)
    ]:
        each, score = "each of " if len(leaks) > 1 else "", f"{measure} {strengths[leaks[-1]]:.3f}"
        stops.append(_stop(leaks, f"{each}{quoted_list(leaks)} alone gives the target away ({score})"))
        ranked = [name for name in ranked if name not in leaks]
    fitted = [name for name in ranked if _is_ordered(columns[name].type)][:MAX_FITTED_COLUMNS]
    if not table.n_classes:
        target = target / max(np.abs(target).max() / MAX_TARGET, 1)  # so that squares cannot overflow
    numbers = {name: _floats(cells_at(columns[name], rows)) for name in fitted}
    while len(stops) < MAX_FORMULAS and (formula := find_formula(numbers, target)):
        names = [name for name in columns if name in formula]
        stops.append(_stop(names, f"the target follows from a formula of {quoted_list(names)}"))
        numbers = {name: values for name, values in numbers.items() if name not in formula}
        ranked = [name for name in ranked if name not in formula]
    best, second, *_ = [*(strengths[name] for name in ranked), 0.0, 0.0]
    if best < VERY_STRONG and best < max(STRONG, LEAD_FACTOR * second):
        return LeakReport(stops, [])
    question = "Is it known at prediction time? If not, leave it out with --drop."
    return LeakReport(stops, [f"{ranked[0]!r} alone predicts much of the target ({measure} {best:.2f}). {question}"])


def _stop(names: list[str], finding: str) -> Stop:
    fix, vouch = (tuple((option, name) for name in names) for option in ("--drop", "--keep"))
    return Stop(tuple(names), f"Leak: {finding}.", fix, vouch)


def _is_ordered(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_timestamp(kind))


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
            self.outcomes = [_ranks(target)]

    def strength(self, values: pa.Array) -> float:
        """Return Gini, averaged over the classes, or R² on the ranked target."""
        if not self.outcomes:
            return 0.0
        if _is_ordered(values.type):
            numbers = _floats(values)
            _, order = np.unique(numbers, return_inverse=True)
            bins = _bins(order, np.isnan(numbers))
            scores = [max(self._binned_score(bins, each), self._rank_score(order, each)) for each in self.outcomes]
        else:
            bins = value_codes(values)
            scores = [self._binned_score(bins, each) for each in self.outcomes]
            if self.classifies and MIN_WORD_ROWS * bins.max() > len(bins):  # too many values to learn one by one
                scores = np.maximum(scores, _word_scores(values, self.outcomes)).tolist()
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
        return float(np.corrcoef(midranks(order), outcome)[0, 1] ** 2) if order.any() else 0.0


def _word_scores(texts: pa.Array, outcomes: list[Floats]) -> list[float]:
    """Return the Gini, for each class, of whether a text has one of a few words that mark the class or its absence."""
    step = -(-len(texts) // MAX_TEXTS)
    split = pc.split_pattern_regex(pc.utf8_lower(texts[::step].cast(pa.large_string())), r"[^\p{L}\p{N}]+")
    words = value_codes(split.flatten())
    pairs = np.unique(pc.list_parent_indices(split).to_numpy() * (len(words) + 1) + words)
    rows, words = np.divmod(pairs, len(words) + 1)
    is_common = np.bincount(words)[words] >= MIN_WORD_ROWS
    rows, words = rows[is_common], words[is_common]

    def score(is_class: Mask) -> float:
        # A row adds to the share of the class that is found, or to the share of the rest that is wrongly marked.
        gains, total = np.where(is_class, 1 / (is_class.sum() or 1), -1 / ((~is_class).sum() or 1)), 0.0
        for _ in range(MAX_WORDS):
            by_word = np.bincount(words, gains[rows], 1)
            if by_word.max() <= 0:
                break
            total, gains[rows[words == by_word.argmax()]] = total + by_word.max(), 0
        return total

    return [max(score(each[::step] > 0), score(each[::step] == 0)) for each in outcomes]


def _other_folds(by_cell: NDArray[Any]) -> NDArray[Any]:
    by_bin = by_cell.reshape(-1, FOLDS)
    return np.ravel(by_bin.sum(axis=1, keepdims=True) - by_bin)


def _bins(order: Rows, missing: NDArray[np.bool_]) -> Rows:
    """Return a bin for each value if there are few, or else quantile bins, with missing values in their own."""
    count = min(MAX_BINS, max(4, len(order) // 8))
    if order.max() < count:
        return order
    return np.where(missing, count, (midranks(order) * count / len(order)).astype(np.intp))


def _floats(values: pa.Array) -> Floats:
    numbers = values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values
    return np.asarray(numbers.to_numpy(zero_copy_only=False), dtype=float)


def _ranks(values: NDArray[Any]) -> Floats:
    return midranks(np.unique(values, return_inverse=True)[1])


def _gini(order: Rows, outcome: Floats) -> float:
    positives = outcome.sum()
    return float(2 * (midranks(order) @ outcome - positives**2 / 2) / (positives * (len(outcome) - positives)) - 1)
