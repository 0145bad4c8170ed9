"""What is kept of a training column to check new rows against. It holds nothing that ties one column to another."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from tierbench.datasets.storage.chunks import gather
from tierbench.utils.arrays import Array, Rows

MAX_ROWS, MAX_CELLS = 20_000, 4_000_000
QUANTILES = 1000
# A word is kept only if so many rows have it, so that nobody's own text is.
MIN_WORD_ROWS, MIN_WORD_SHARE = 3, 0.01


@dataclass(frozen=True)
class ColumnProfile:
    """A summary of a sample of a column.

    Attributes:
        rows, gaps: The sample's size, and its missing cells.
        filled: The cells with a value in the whole column.
        values: Evenly spaced quantiles of its numbers, its dates, or the lengths of its texts.
        sizes: The same for the absolute values of its numbers other than 0.
        labels, counts: All its levels, or its common words, and the sample's rows that have each.
    """

    rows: int
    gaps: int
    filled: int
    values: Array = field(default_factory=lambda: np.empty(0))
    sizes: Array = field(default_factory=lambda: np.empty(0))
    labels: list[str] = field(default_factory=list)
    counts: Array = field(default_factory=lambda: np.empty(0, dtype=np.intp))

    @cached_property
    def levels(self) -> pa.Array:
        return pa.array(self.labels, pa.large_string())


def profile_columns(features: pa.Table, rows: Rows | None = None) -> dict[str, ColumnProfile]:
    """Return the profile of each column, in these rows or in all."""
    size = min(MAX_ROWS, MAX_CELLS // features.num_columns, total := len(features if rows is None else rows))
    drawn = np.sort(np.random.default_rng(0).choice(total, size, replace=False))
    sample = gather(features, drawn if rows is None else rows[drawn])
    return {
        name: _profile(sample[name].combine_chunks(), len(column) - column.null_count)
        for name, column in zip(features.column_names, features.columns, strict=True)
    }


def nonzero_sizes(values: pa.Array) -> Array:
    sizes = np.abs(values.drop_null().to_numpy())
    return np.asarray(sizes[sizes > 0])


def words(texts: pd.Series) -> pd.Series:
    """Return each text's different words, under its index."""
    return texts.str.lower().str.findall(r"\w+").map(lambda tokens: sorted(set(tokens))).explode().dropna()


def _profile(cells: pa.Array, filled: int) -> ColumnProfile:
    profile, present = ColumnProfile(len(cells), cells.null_count, filled), cells.drop_null()
    if pa.types.is_dictionary(cells.type):
        counts = np.bincount(present.indices.to_numpy(), minlength=len(cells.dictionary))
        return replace(profile, labels=cells.dictionary.to_pylist(), counts=counts)
    if pa.types.is_floating(cells.type):
        return replace(profile, values=_quantiles(present.to_numpy()), sizes=_quantiles(nonzero_sizes(present)))
    if pa.types.is_timestamp(cells.type):
        return replace(profile, values=_quantiles(present.to_numpy()))
    texts = present.to_pandas().astype("str")
    common = words(texts).value_counts()
    common = common[common >= max(MIN_WORD_ROWS, MIN_WORD_SHARE * len(texts))]
    lengths = _quantiles(texts.str.len().to_numpy(float))
    return replace(profile, values=lengths, labels=list(common.index), counts=common.to_numpy())


def _quantiles(values: Array) -> Array:
    return np.sort(values)[np.linspace(0, len(values) - 1, min(len(values), QUANTILES)).round().astype(np.intp)]
