"""Finding the columns of new rows whose distribution differs from that in training.

A column has drifted when the difference is both beyond chance and large. Exact tests hold for a handful of rows, the
floor on size ignores tiny changes in huge files, and the chance of a false alarm is shared among all the columns.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tierbench.datasets.columns.profile import ColumnProfile, words
from tierbench.utils.arrays import Array
from tierbench.utils.formatting import number, shortened

FALSE_ALARMS = 0.001
# Both are what a change of share from 50% to 60% comes to.
MIN_DISTANCE, MIN_COHENS_H = 0.1, 0.2
MAX_ROWS, MAX_CELLS = 10_000, 4_000_000
MAX_LEVELS = 30
MIN_SQUARED_ERRORS = 6


@dataclass(frozen=True)
class Drift:
    """A change in a column. `size` is the greatest difference in the share of rows, and `change` says what differs."""

    column: str
    size: float
    p: float
    change: str


class Reservoir:
    """A uniform sample of all the rows that are added, in bounded memory and random order, with their `numbers`."""

    def __init__(self, columns: int) -> None:
        self.size = min(MAX_ROWS, MAX_CELLS // columns)
        self.rows, self.numbers, self.seen = pa.table({}), np.empty(0, dtype=np.intp), 0
        self._keys, self._random = np.empty(0), np.random.default_rng(0)

    def add(self, batch: pa.Table) -> None:
        keys = np.append(self._keys, self._random.random(len(batch)))
        kept = np.argsort(keys)[: self.size]
        rows = pa.concat_tables([self.rows, plain(batch)]) if len(self.rows) else plain(batch)
        self.rows, self._keys = rows.take(kept), keys[kept]
        self.numbers = np.append(self.numbers, self.seen + np.arange(len(batch)))[kept]
        self.seen += len(batch)


def plain(table: pa.Table) -> pa.Table:
    """Return the table with categories as bare labels, so that tables with different levels can be compared."""
    columns = [each.cast(pa.string()) if pa.types.is_dictionary(each.type) else each for each in table.columns]
    return pa.table(columns, names=table.column_names)


def find_drift(training: Mapping[str, ColumnProfile], new: pa.Table) -> list[Drift]:
    """Return the columns that have drifted, the furthest first."""
    drifted = []
    for name, after in zip(new.column_names, new.columns, strict=True):
        tests = list(_tests(name, training[name], after.to_pandas()))
        if significant := [each for each in tests if each and each.p < FALSE_ALARMS / len(tests) / new.num_columns]:
            drifted.append(max(significant, key=lambda each: each.size))
    return sorted(drifted, key=lambda each: -each.size)


def _tests(name: str, before: ColumnProfile, after: pd.Series) -> Iterator[Drift | None]:
    """Yield an entry for each comparison, which is None where the difference is too small to matter."""
    yield _test_share(name, "gaps are", before.gaps, before.rows, after.isna().sum(), len(after))
    rows, after = before.rows - before.gaps, after.dropna()
    if not rows or after.empty:
        return
    counts = pd.Series(before.counts, pd.Index(before.labels, dtype="str"))
    if after.dtype.kind in "fM":
        yield _test_shift(name, "values", before.values, after.to_numpy())
    elif len(before.values):
        yield _test_shift(name, "lengths", before.values, after.str.len().to_numpy())
        yield from _test_levels(name, "the word {!r} is in", counts, rows, words(after), len(after))
    else:
        yield from _test_levels(name, "{!r} is", counts, rows, after, len(after))
        # Good and Turing: a level is new about as often as a training row's level is in no other. That estimate
        # varies up to three times as much as a plain share.
        alone, unseen = (counts == 1).sum(), (~after.isin(counts.index[counts > 0])).sum()
        novelty = _test_share(name, "new levels are", -(-alone // 3), -(-rows // 3), unseen, len(after))
        yield novelty if unseen / len(after) > alone / rows else None


def _test_levels(
    name: str, subject: str, old: pd.Series, rows_before: int, after: pd.Series, rows_after: int
) -> Iterator[Drift | None]:
    new = after.value_counts()
    # Chosen from both together, as levels that are common in one sample by luck would seem rarer in the other.
    for level in old.add(new, fill_value=0).nlargest(MAX_LEVELS).index:
        what = subject.format(shortened(level, 40))
        yield _test_share(name, what, old.get(level, 0), rows_before, new.get(level, 0), rows_after)


def _test_share(name: str, subject: str, before: int, rows_before: int, after: int, rows_after: int) -> Drift | None:
    old, new, pooled = before / rows_before, after / rows_after, (before + after) / (rows_before + rows_after)
    if 2 * abs(np.arcsin(np.sqrt(new)) - np.arcsin(np.sqrt(old))) < MIN_COHENS_H:
        return None
    # So small a difference is well within chance, and SciPy's statistics are slow to import.
    if (new - old) ** 2 < MIN_SQUARED_ERRORS * pooled * (1 - pooled) * (1 / rows_before + 1 / rows_after):
        return None
    from scipy import stats

    p = stats.fisher_exact([[before, rows_before - before], [after, rows_after - after]]).pvalue
    return Drift(name, abs(new - old), p, f"{subject} {new:.0%} of the rows, against {old:.0%} in training")


def _test_shift(name: str, subject: str, before: Array, after: Array) -> Drift | None:
    numbers = before.astype(float), after.astype(float)
    old, new = map(np.sort, numbers)
    pooled = np.append(old, new)
    distance = np.abs(old.searchsorted(pooled, "right") / len(old) - new.searchsorted(pooled, "right") / len(new)).max()
    # The second is a floor on p of about 0.04, which spares most columns the exact test.
    if distance < MIN_DISTANCE or distance**2 * len(old) * len(new) / len(pooled) < 2:
        return None
    from scipy import stats

    change = f"most {subject} are {_span(after)}, against {_span(before)} in training"
    return Drift(name, distance, stats.ks_2samp(old, new).pvalue, change)


def _span(values: Array) -> str:
    ordered = np.sort(values)
    low, middle, high = (
        str(each.astype("datetime64[D]")) if values.dtype.kind == "M" else _short(each)
        for each in ordered[np.array([1, 5, 9]) * len(values) // 10]
    )
    return f"{low} to {high} (median {middle})"


def _short(value: float) -> str:
    return number(value, 0) if abs(value) >= 1000 else f"{value:.4g}".replace("-", "−")
