"""A sample of training rows as plain numbers, on which the checks for related rows are made."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.utils.arrays import Array, Floats, Rows

MIN_SAMPLE_ROWS = 20_000
# A sample holds both rows of a pair with the square of its share. This many times the root of the rows keeps enough.
SAMPLE_ROWS_PER_ROOT = 20
MAX_CLASSES = 5


@dataclass(frozen=True)
class Probe:
    """Some training rows of a table.

    Attributes:
        rows: Their positions in the table.
        share: The share of the table's rows that they are.
        outcomes: The target, standardised: its ranks, or a column for each of its commonest classes.
    """

    rows: Rows
    share: float
    outcomes: Floats

    @classmethod
    def of(cls, target: Array, n_classes: int, train: Rows) -> Self:
        size = max(MIN_SAMPLE_ROWS, round(SAMPLE_ROWS_PER_ROOT * len(train) ** 0.5))
        rows = train if len(train) <= size else np.sort(np.random.default_rng(0).choice(train, size, replace=False))
        values = target[rows]
        if n_classes:
            classes = np.argsort(-np.bincount(values), kind="stable")[: 1 if n_classes == 2 else MAX_CLASSES]
            outcomes = values[:, None] == classes
        else:
            outcomes = midranks(np.unique(values, return_inverse=True)[1])[:, None]
        return cls(rows, len(rows) / len(target), standardised(outcomes.astype(float)))

    def take(self, positions: Rows) -> Self:
        return replace(self, rows=self.rows[positions], outcomes=standardised(self.outcomes[positions]))


def value_ranks(cells: pa.Array) -> Rows:
    """Return the rank of each cell among the different values, from 1, with 0 where it is missing."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.indices  # The levels are sorted.
    return np.where(cells.is_valid(), pc.rank(cells, tiebreaker="dense"), 0).astype(np.intp)


def midranks(order: Rows) -> Floats:
    """Return each row's rank among all rows, from its rank among the different values."""
    counts = np.bincount(order)
    return np.asarray(np.cumsum(counts) - counts / 2)[order]


def standardised(values: Floats) -> Floats:
    values = values / np.maximum(np.abs(values).max(axis=0), 1e-300)  # so that squares cannot overflow
    return np.asarray((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12))
