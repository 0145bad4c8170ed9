"""Duplicate rows, and whether chance explains them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tierbench.datasets.storage.chunks import map_to_numpy
from tierbench.utils.arrays import Mask, Rows

Keys = NDArray[np.uint64]

CHANCE_FACTOR = 10  # chance explains up to this many times the duplicates among shuffled columns
MAX_CONFLICT_SHARE = 0.6  # true copies differ in their target at most this often, relative to a shuffled target
SPARSE_REPEATS = 8  # with more rows than this for each repeat, only the repeating rows are hashed further
SALT = np.uint64(0x9E3779B97F4A7C15)  # without it, the hash of zero, a common key, would be zero


@dataclass(frozen=True)
class Duplicates:
    """A table's duplicate rows."""

    count: int  # of the rows that repeat an earlier one
    sets: Rows | None = None  # one number for a row and its copies, or None if chance explains them


def find_duplicates(features: Sequence[pa.ChunkedArray], target: pa.ChunkedArray) -> Duplicates:
    """Count the duplicate rows, and group them unless chance explains them.

    Rows that merely happen to be alike are common among shuffled columns too, or often differ in their target.
    """
    random = np.random.default_rng(0)
    feature_keys, feature_repeats = _hash_rows(map(row_keys, features))
    keys, count = _hash_rows([feature_keys, row_keys(target)]) if feature_repeats else (feature_keys, 0)
    if not count:
        return Duplicates(0)
    _, shuffled_repeats = _hash_rows(random.permutation(row_keys(column)) for column in (target, *features))
    if count <= CHANCE_FACTOR * shuffled_repeats:
        return Duplicates(count)
    chance_conflicts = feature_repeats - _hash_rows([feature_keys, random.permutation(row_keys(target))])[1]
    is_chance = feature_repeats - count > MAX_CONFLICT_SHARE * chance_conflicts
    return Duplicates(count, None if is_chance else pd.factorize(keys)[0])


def first_occurrences(columns: Sequence[pa.ChunkedArray]) -> Mask | None:
    """Mark the first of each set of equal rows. Return None if no row repeats, or most do, as with few values."""
    text_last = sorted(columns, key=lambda column: pa.types.is_large_string(column.type))
    keys, count = _hash_rows(map(row_keys, text_last))
    return np.asarray(~pd.Index(keys, copy=False).duplicated()) if 0 < 2 * count <= len(keys) else None


def merge_groups(groups: Rows, sets: Rows) -> Rows | None:
    """Return the groups, with those that share a row's copies merged.

    Return None if that links a good part of the table, which shows that different subjects merely have equal rows.
    """
    largest = max(2 * np.bincount(groups).max(), len(groups) / 10)
    while np.bincount(groups).max() <= largest:
        linked = group_minimum(groups, group_minimum(sets, groups))
        if np.array_equal(linked, groups):
            return groups
        groups = linked
    return None


def group_minimum(groups: Rows, values: Rows) -> Rows:
    """Return, for each row, the smallest value in its group."""
    minima = np.full(groups.max() + 1, values.max())
    np.minimum.at(minima, groups, values)
    return minima[groups]


def value_codes(values: pa.Array) -> Rows:
    """Return a number for each different value, in order of appearance. Missing is a value too."""
    plain = values.indices if pa.types.is_dictionary(values.type) else values
    return np.array(plain.dictionary_encode(null_encoding="encode").indices, dtype=np.intp)


def row_keys(column: pa.ChunkedArray) -> Keys:
    """Return eight bytes for each row, which are equal where the values are. Missing is a value too."""
    return map_to_numpy(_chunk_keys, column)


def count_repeats(keys: Keys) -> int:
    """Return how many keys repeat an earlier one."""
    return len(_repeats(keys))


def _repeats(keys: Keys) -> Keys:
    ordered = np.sort(keys)
    return np.asarray(ordered[1:][ordered[1:] == ordered[:-1]])


def _chunk_keys(values: pa.Array) -> Keys:
    if pa.types.is_large_string(values.type):
        return np.asarray(pd.util.hash_array(values.fill_null("").to_numpy(zero_copy_only=False), categorize=False))
    numbers = values.indices.fill_null(-1).cast(pa.int64()) if pa.types.is_dictionary(values.type) else values
    return np.asarray(numbers.to_numpy(zero_copy_only=False).view(np.uint64))


def _hash_rows(columns: Iterable[Keys]) -> tuple[Keys, int]:
    """Return a hash of each row, and how many rows repeat an earlier one. Stop reading columns once all differ.

    Among 20 million different rows, two have one hash about once in 100,000 tables, and then merely stay together.
    """
    remaining = iter(columns)
    keys = _scramble(next(remaining))
    unresolved: Rows | slice = slice(None)
    while len(repeats := _repeats(keys[unresolved])) and (column := next(remaining, None)) is not None:
        if isinstance(unresolved, slice) and SPARSE_REPEATS * len(repeats) < len(keys):
            unresolved = np.flatnonzero(pd.Index(keys, copy=False).isin(repeats))  # the others are told apart for good
        keys[unresolved] = _scramble(keys[unresolved] ^ column[unresolved])
    return keys, len(repeats)


def _scramble(keys: Keys) -> Keys:
    return np.asarray(pd.util.hash_array(keys ^ SALT))
