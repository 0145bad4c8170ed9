"""What an algorithm sees of a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class DataView:
    """Some rows and feature columns of a typed table. Nothing is copied until it is asked for.

    `target` has a value for each of `rows`: a float, or a class number below `n_classes`, which is 0 for regression.
    """

    features: pa.Table
    rows: Rows
    target: NDArray[Any]
    n_classes: int

    def __len__(self) -> int:
        return len(self.rows)

    def table(self) -> pd.DataFrame:
        """The features: numbers as float64, categories as `category`, dates as `datetime64` and text as `str`.

        A category's levels are sorted, and are only those in these rows, so that nothing shows of any others.
        """
        frame = self.features.take(self.rows).to_pandas()
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
        return frame

    def take(self, positions: Rows) -> Self:
        return replace(self, rows=self.rows[positions], target=self.target[positions])

    def sample(self, size: int, seed: int) -> Self:
        """At most `size` rows, drawn at random."""
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:size]))

    def batches(self, size: int) -> Iterator[Self]:
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))
