"""Finding the columns of new rows whose distribution differs from that in training.

A column has drifted when the difference is both beyond chance and large. Exact tests hold for a handful of rows, the
floor on size ignores tiny changes in huge files, and the chance of a false alarm is shared among all the columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import stats

from tierbench.utils.arrays import Array
from tierbench.utils.formatting import number, shortened

FALSE_ALARMS = 0.001
# Both are what a change of share from 50% to 60% comes to.
MIN_DISTANCE, MIN_COHENS_H = 0.1, 0.2
MAX_ROWS, MAX_CELLS = 10_000, 4_000_000
MAX_LEVELS = 30


@dataclass(frozen=True)
class Drift:
    """A change in a column. `size` is the greatest difference in the share of rows, and `change` says what differs."""

    column: str
    size: float
    p: float
    change: str


class Reservoir:
    """A uniform sample of all the rows that are added, in bounded memory."""

    def __init__(self, columns: int) -> None:
        self.size = min(MAX_ROWS, MAX_CELLS // columns)
        self.rows = pa.table({})
        self._keys, self._random = np.empty(0), np.random.default_rng(0)

    def add(self, batch: pa.Table) -> None:
        keys = np.append(self._keys, self._random.random(len(batch)))
        kept = np.argsort(keys)[: self.size]
        rows = pa.concat_tables([self.rows, plain(batch)]) if len(self.rows) else plain(batch)
        self.rows, self._keys = rows.take(kept), keys[kept]


def plain(table: pa.Table) -> pa.Table:
    """Return the table with categories as bare labels, so that tables with different levels can be compared."""
    columns = [each.cast(pa.string()) if pa.types.is_dictionary(each.type) else each for each in table.columns]
    return pa.table(columns, names=table.column_names)


def find_drift(training: pa.Table, new: pa.Table) -> list[Drift]:
    """Return the columns that have drifted, the furthest first."""
    drifted = []
    for field, before, after in zip(training.schema, plain(training).columns, new.columns, strict=True):
        tests = list(_tests(field.name, field.type, before.to_pandas(), after.to_pandas()))
        if significant := [each for each in tests if each and each.p < FALSE_ALARMS / len(tests) / new.num_columns]:
            drifted.append(max(significant, key=lambda each: each.size))
    return sorted(drifted, key=lambda each: -each.size)


def _tests(name: str, kind: pa.DataType, before: pd.Series, after: pd.Series) -> Iterator[Drift | None]:
    """Yield an entry for each comparison, which is None where the difference is too small to matter."""
    yield _test_share(name, "gaps are", before.isna().sum(), len(before), after.isna().sum(), len(after))
    before, after = before.dropna(), after.dropna()
    if before.empty or after.empty:
        return
    if pa.types.is_dictionary(kind):
        yield from _test_levels(name, "{!r} is", before, len(before), after, len(after))
        # Good and Turing: a level is new about as often as a training row's level is in no other. That estimate
        # varies up to three times as much as a plain share.
        alone, unseen = (~before.duplicated(keep=False)).sum(), (~after.isin(before)).sum()
        novelty = _test_share(name, "new levels are", -(-alone // 3), -(-len(before) // 3), unseen, len(after))
        yield novelty if unseen / len(after) > alone / len(before) else None
    elif pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
        yield _test_shift(name, "values", before.to_numpy(), after.to_numpy())
    else:
        yield _test_shift(name, "lengths", before.str.len().to_numpy(), after.str.len().to_numpy())
        yield from _test_levels(name, "the word {!r} is in", words(before), len(before), words(after), len(after))


def _test_levels(
    name: str, subject: str, before: pd.Series, rows_before: int, after: pd.Series, rows_after: int
) -> Iterator[Drift | None]:
    old, new = before.value_counts(), after.value_counts()
    # Chosen from both together, as levels that are common in one sample by luck would seem rarer in the other.
    for level in old.add(new, fill_value=0).nlargest(MAX_LEVELS).index:
        what = subject.format(shortened(level, 40))
        yield _test_share(name, what, old.get(level, 0), rows_before, new.get(level, 0), rows_after)


def words(texts: pd.Series) -> pd.Series:
    """Return each text's different words, under its index."""
    return texts.str.lower().str.findall(r"\w+").map(lambda tokens: sorted(set(tokens))).explode().dropna()


def _test_share(name: str, subject: str, before: int, rows_before: int, after: int, rows_after: int) -> Drift | None:
    old, new = before / rows_before, after / rows_after
    if 2 * abs(np.arcsin(np.sqrt(new)) - np.arcsin(np.sqrt(old))) < MIN_COHENS_H:
        return None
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
