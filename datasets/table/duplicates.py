"""Duplicate rows, and whether chance explains them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tierbench.datasets.storage.chunks import by_row
from tierbench.utils.arrays import Mask, Rows

Keys = NDArray[np.uint64]

BEYOND_CHANCE = 10  # times as many copies as among shuffled columns
SALT = np.uint64(0x9E3779B97F4A7C15)  # without it, the hash of zero, a common key, would be zero
FEW_REPEATS = 8  # rows for each repeat
CONFLICTING = 0.6  # of the conflicts that a shuffled target has


@dataclass(frozen=True)
class Duplicates:
    """`count` rows repeat an earlier one. `sets` numbers the rows, with one number for a row and its copies.

    It is None if chance explains them.
    """

    count: int
    sets: Rows | None = None


def find_duplicates(features: Sequence[pa.ChunkedArray], target: pa.ChunkedArray) -> Duplicates:
    """Rows that merely happen to be alike are common among shuffled columns too, or often differ in their target."""
    random = np.random.default_rng(0)
    alike, among_alike = _equal_rows(map(keys_of, features))
    keys, count = _equal_rows([alike, keys_of(target)]) if among_alike else (alike, 0)
    if not count:
        return Duplicates(0)
    _, among_shuffled = _equal_rows(random.permutation(keys_of(column)) for column in (target, *features))
    if count <= BEYOND_CHANCE * among_shuffled:
        return Duplicates(count)
    chance_conflicts = among_alike - _equal_rows([alike, random.permutation(keys_of(target))])[1]
    return Duplicates(count, None if among_alike - count > CONFLICTING * chance_conflicts else pd.factorize(keys)[0])


def originals(columns: Sequence[pa.ChunkedArray]) -> Mask | None:
    """The first of each set of equal rows. None if no row repeats, or if most do, as among few possible values."""
    text_last = sorted(columns, key=lambda column: pa.types.is_large_string(column.type))
    keys, count = _equal_rows(map(keys_of, text_last))
    return np.asarray(~pd.Index(keys, copy=False).duplicated()) if 0 < 2 * count <= len(keys) else None


def joined(groups: Rows, sets: Rows) -> Rows | None:
    """The groups, with those that share a row's copies made one.

    None if that links a good part of the table, which shows that different subjects merely have rows alike.
    """
    largest = max(2 * np.bincount(groups).max(), len(groups) / 10)
    while np.bincount(groups).max() <= largest:
        linked = least_within(groups, least_within(sets, groups))
        if np.array_equal(linked, groups):
            return groups
        groups = linked
    return None


def least_within(groups: Rows, values: Rows) -> Rows:
    """For each row, the least value in its group."""
    least = np.full(groups.max() + 1, values.max())
    np.minimum.at(least, groups, values)
    return least[groups]


def codes_of(values: pa.Array) -> Rows:
    """A number for each different value, in order of appearance. Missing is a value too."""
    plain = values.indices if pa.types.is_dictionary(values.type) else values
    return np.array(plain.dictionary_encode(null_encoding="encode").indices, dtype=np.intp)


def keys_of(column: pa.ChunkedArray) -> Keys:
    """Eight bytes for each row, which are equal where the values are. Missing is a value too."""
    return by_row(_keys, column)


def count_repeats(keys: Keys) -> int:
    return len(_repeats(keys))


def _repeats(keys: Keys) -> Keys:
    ordered = np.sort(keys)
    return np.asarray(ordered[1:][ordered[1:] == ordered[:-1]])


def _keys(values: pa.Array) -> Keys:
    if pa.types.is_large_string(values.type):
        return np.asarray(pd.util.hash_array(values.fill_null("").to_numpy(zero_copy_only=False), categorize=False))
    numbers = values.indices.fill_null(-1).cast(pa.int64()) if pa.types.is_dictionary(values.type) else values
    return np.asarray(numbers.to_numpy(zero_copy_only=False).view(np.uint64))


def _equal_rows(columns: Iterable[Keys]) -> tuple[Keys, int]:
    """A hash of each row, and how many rows repeat an earlier one. It reads no more columns than tell the rows apart.

    Among 20 million different rows, two have one hash about once in 100,000 tables, and then merely stay together.
    """
    remaining = iter(columns)
    keys = _mixed(next(remaining))
    doubtful: Rows | slice = slice(None)
    while len(repeats := _repeats(keys[doubtful])) and (column := next(remaining, None)) is not None:
        if isinstance(doubtful, slice) and FEW_REPEATS * len(repeats) < len(keys):
            doubtful = np.flatnonzero(pd.Index(keys, copy=False).isin(repeats))  # the others are told apart for good
        keys[doubtful] = _mixed(keys[doubtful] ^ column[doubtful])
    return keys, len(repeats)


def _mixed(keys: Keys) -> Keys:
    return np.asarray(pd.util.hash_array(keys ^ SALT))
