"""What an algorithm sees of a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tierbench.datasets.storage.chunks import gather
from tierbench.utils.arrays import Array, Rows, at_rows


@dataclass(frozen=True)
class DataView:
    """Some rows and feature columns of a typed table. Nothing is copied until it is asked for.

    `target` has a value for each of `rows`: a float, or a class number below `n_classes`, which is 0 for regression.
    `is_timed` says that the rows to predict for come later than those to learn from. `weights`, if there are any, say
    how much each row counts.
    """

    features: pa.Table
    rows: Rows
    target: NDArray[Any]
    n_classes: int
    is_timed: bool = False
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self) -> pa.Table:
        """Return the features as they are stored."""
        return gather(self.features, self.rows)

    def table(self) -> pd.DataFrame:
        """Return the features: numbers as float64, categories as `category`, dates as `datetime64`, text as `str`.

        A category's levels are sorted, and are only those in these rows, so that nothing shows of any others.
        """
        taken = self.cells()
        columns = dict(zip(taken.column_names, map(_without_unused_levels, taken.columns), strict=True))
        frame = pa.table(columns).to_pandas()
        for name, column in columns.items():
            if isinstance(column, pa.DictionaryArray) and not len(column.dictionary):  # pandas would make it `object`
                frame[name] = frame[name].cat.set_categories(pd.Index([], dtype="str"))
        return frame

    def take(self, positions: Rows) -> Self:
        """Return the rows at these positions in this view."""
        weights = at_rows(self.weights, positions)
        return replace(self, rows=self.rows[positions], target=self.target[positions], weights=weights)

    def sample(self, size: int, seed: int) -> Self:
        """Return `size` rows drawn at random, in their order, or all if there are no more.

        Each class keeps its share and at least one row, even if there are more classes than `size`.
        """
        if size >= len(self):
            return self
        random = np.random.default_rng(seed)
        if not self.n_classes:
            return self.take(np.sort(random.choice(len(self), size, replace=False)))
        counts = np.bincount(self.target)
        by_class = np.argsort(self.target.astype(np.min_scalar_type(len(counts))), kind="stable")
        members = np.split(by_class, counts.cumsum()[:-1])
        drawn = [random.choice(*each, replace=False) for each in zip(members, _quotas(counts, size), strict=True)]
        return self.take(np.sort(np.concatenate(drawn)))

    def batches(self, size: int) -> Iterator[Self]:
        """Yield the rows in order, up to `size` at a time."""
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))


def _quotas(counts: Rows, size: int) -> Rows:
    """Return each class's rows in a sample: one each, and the rest by what each still lacks of its share."""
    least = np.minimum(counts, 1)
    lacking = np.maximum(counts * size - least * counts.sum(), 0).cumsum()
    ends = np.round(lacking / max(lacking[-1], 1) * max(size - least.sum(), 0)).astype(np.intp)
    return np.asarray(least + np.diff(ends, prepend=0))


def _without_unused_levels(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if not pa.types.is_dictionary(column.type):
        return column
    category = column.combine_chunks()
    used = np.zeros(len(category.dictionary), dtype=bool)
    used[category.indices.drop_null().to_numpy()] = True
    codes = pa.array(used.cumsum(dtype=np.int32) - 1).take(category.indices)
    return pa.DictionaryArray.from_arrays(codes, category.dictionary.filter(used), safe=False)
