"""Duplicate rows, and whether chance explains them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tierbench.datasets.view import Rows

BEYOND_CHANCE = 10


@dataclass(frozen=True)
class Copies:
    """`count` rows repeat an earlier one. `sets` numbers the rows, with one number for a row and its copies."""

    count: int
    sets: Rows
    by_chance: bool


def find_copies(columns: Sequence[pa.Array]) -> Copies:
    """Chance explains them if shuffling each column on its own leaves a good share of as many."""
    rows = len(columns[0])
    sets = _equal_rows(map(codes_of, columns), rows)
    count = rows - int(sets.max()) - 1
    if not count:
        return Copies(0, sets, by_chance=True)
    random = np.random.default_rng(0)
    shuffled = _equal_rows((random.permutation(codes_of(column)) for column in columns), rows)
    return Copies(count, sets, by_chance=count <= BEYOND_CHANCE * (rows - int(shuffled.max()) - 1))


def joined(groups: Rows, sets: Rows) -> Rows:
    """The groups, with those that share a row's copies made one."""
    while True:
        before = groups
        groups = least_within(before, least_within(sets, groups))
        if np.array_equal(groups, before):
            return groups


def least_within(groups: Rows, values: Rows) -> Rows:
    """For each row, the least value in its group."""
    least = np.full(groups.max() + 1, values.max())
    np.minimum.at(least, groups, values)
    return least[groups]


def codes_of(values: pa.Array) -> Rows:
    """A number for each different value, in order of appearance. Missing is a value too."""
    plain = values.indices if pa.types.is_dictionary(values.type) else values
    return np.array(plain.dictionary_encode(null_encoding="encode").indices, dtype=np.intp)


def _equal_rows(columns: Iterable[Rows], rows: int) -> Rows:
    sets = np.zeros(rows, dtype=np.intp)
    for codes in columns:
        sets = codes_of(pa.array(sets * (codes.max() + 1) + codes))
        if sets[-1] == rows - 1:
            break  # every row is already different
    return sets
