"""Duplicate rows, and whether chance explains them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tierbench.datasets.storage.chunks import cells_at, map_to_numpy
from tierbench.utils.arrays import Mask, Rows

Keys = NDArray[np.uint64]

# Rows are copies if this share of the repeated ones would differ, had one column been drawn afresh.
MIN_UNEXPLAINED = 0.55
# So few duplicates cannot be told from chance, and cannot move a score.
MIN_COPIES, MIN_COPIES_SHARE = 5, 0.02
# Fewer different rows than this are the cells of a design, each with its repeats.
MIN_DIFFERENT_ROWS = 20
MAX_EXPORTS, FAVOURED_ERRORS = 10, 2
MIN_EXPORTED_SHARE, MIN_SAME_TARGET = 0.05, 0.98
MAX_JUDGED_ROWS, MAX_REDRAWN_COLUMNS, MIN_VARIETY = 200_000, 12, 0.2
# More rows than this, and than this share of all, are a common case, such as all zeros, and no copies of one row.
MAX_COPIES, MAX_COPIES_SHARE = 30, 0.05
SPARSE_REPEATS = 8  # with more rows than this for each repeat, only the repeating rows are hashed further
SALT = np.uint64(0x9E3779B97F4A7C15)  # without it, the hash of zero, a common key, would be zero


@dataclass(frozen=True)
class Duplicates:
    """A table's duplicate rows."""

    count: int  # of the rows that repeat an earlier one
    sets: Rows | None = None  # one number for a row and its copies, or None if chance explains them


def find_duplicates(features: Sequence[pa.ChunkedArray], target: pa.ChunkedArray) -> Duplicates:
    """Count the rows whose features equal an earlier row's, and group them unless chance explains them.

    Where the features have so few values that many rows share them, copies may still show by their equal targets.
    """
    keys, count = _hash_rows(map(row_keys, features))
    if count < min(MIN_COPIES, MIN_COPIES_SHARE * len(keys)):
        return Duplicates(count)
    if not _are_copies(features, keys):
        keys, identical = _hash_rows([keys, row_keys(target)])
        if identical in (0, count) or not _are_copies([*features, target], keys):
            return Duplicates(count)
        count = identical
    sets = pd.factorize(keys)[0]
    is_common = np.bincount(sets)[sets] > max(MAX_COPIES, MAX_COPIES_SHARE * len(sets))
    return Duplicates(count, np.where(is_common, sets.max() + np.cumsum(is_common), sets))


def find_exported_again(features: Sequence[pa.ChunkedArray], target: pa.ChunkedArray, sample: Rows) -> Duplicates:
    """Group the rows that are equal but for one column of few values, such as the name or date of an export.

    The cells of a designed experiment also differ in one column, but their targets differ too. `sample` are the rows
    in which to look for the column.
    """
    columns = [_chunk_keys(cells_at(column, sample)) for column in features]
    whole = sum((_placed(each, at) for at, each in enumerate(columns)), np.uint64(0))
    targets = _placed(_chunk_keys(cells_at(target, sample)), len(columns))
    # A sample holds both rows of a pair with the square of its share.
    fewest = max(MIN_DIFFERENT_ROWS, MIN_EXPORTED_SHARE * len(sample) ** 2 / len(target))
    fewest = max(fewest, MAX_EXPORTS * count_repeats(np.atleast_1d(whole)))
    for at, column in enumerate(columns if len(columns) > 1 else ()):
        if len(pd.unique(column)) <= MAX_EXPORTS:
            repeats = count_repeats(rest := whole - _placed(column, at))
            if repeats >= fewest and count_repeats(rest + targets) >= MIN_SAME_TARGET * repeats:
                return identical_rows([*features[:at], *features[at + 1 :]])
    return Duplicates(0)


def identical_rows(columns: Sequence[pa.ChunkedArray]) -> Duplicates:
    """Group the rows that are equal in all these columns, whether or not by chance."""
    keys, count = _hash_rows(map(row_keys, columns))
    return Duplicates(count, pd.factorize(keys)[0] if count else None)


def _are_copies(features: Sequence[pa.ChunkedArray], keys: Keys) -> bool:
    """Return whether equal rows are too many for chance.

    Rows that are equal by chance have near twins too, which differ in one column. So drawing a column afresh would
    leave about as many different rows. Copies would come apart, whichever column it is. Unlike a shuffle of all
    columns, this keeps what the others have to do with each other.
    """
    rows = np.arange(len(keys))
    if len(rows) > MAX_JUDGED_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, MAX_JUDGED_ROWS, replace=False))
    sizes = np.unique(keys[rows], return_counts=True)[1]
    if len(sizes) < MIN_DIFFERENT_ROWS:
        return False
    if not (repeated := np.count_nonzero(sizes > 1)) or _has_a_favoured_count(sizes):
        return True
    columns = [
        _chunk_keys(cells_at(column, rows)) if len(rows) < len(keys) else row_keys(column) for column in features
    ]
    # The probability that two rows differ in each column, roughly at first, to choose the ones to draw afresh.
    varieties = np.array([np.mean(each[: len(each) // 2] != each[::-1][: len(each) // 2]) for each in columns])
    varied = np.flatnonzero(varieties >= min(MIN_VARIETY, varieties.max()))
    whole = sum((_placed(each, at) for at, each in enumerate(columns)), np.uint64(0))
    for at in varied[:: -(-len(varied) // MAX_REDRAWN_COLUMNS)].tolist():
        shares = np.unique(columns[at], return_counts=True)[1] / len(rows)
        twins, sets = np.unique(np.unique(whole - _placed(columns[at], at), return_counts=True)[1], return_counts=True)
        expected = sum(count * (1 - (1 - shares) ** size).sum() for size, count in zip(twins, sets, strict=True))
        if expected - len(sizes) <= MIN_UNEXPLAINED * (1 - shares @ shares) * repeated:
            return False
    return True


def _has_a_favoured_count(sizes: Rows) -> bool:
    """Return whether too many rows occur exactly twice, or some other number of times, as after a second export.

    However likely each row is, independent draws obey f(k)² <= f(k - 1) f(k + 1) (k + 1) / k, where f(k) counts the
    rows that occur k times. Square roots give each count an error of a half.
    """
    below, at, above = (
        np.sqrt(np.bincount(sizes, minlength=MAX_EXPORTS + 2)[k : k + MAX_EXPORTS - 1]) for k in (1, 2, 3)
    )
    times, slack = np.arange(2, MAX_EXPORTS + 1), FAVOURED_ERRORS / 2
    return bool(((at - slack).clip(0) ** 2 > (below + slack) * (above + slack) * np.sqrt(1 + 1 / times)).any())


def first_occurrences(columns: Sequence[pa.ChunkedArray]) -> Mask | None:
    """Mark the first of each set of equal rows. Return None if no row repeats, or most do, as with few values."""
    text_last = sorted(columns, key=lambda column: pa.types.is_large_string(column.type))
    keys, count = _hash_rows(map(row_keys, text_last))
    return np.asarray(~pd.Index(keys, copy=False).duplicated()) if 0 < 2 * count <= len(keys) else None


def merge_groups(groups: Rows, sets: Rows) -> Rows | None:
    """Return the groups, with those that share a row's copies merged.

    Return None if that links a good part of the table, which shows that different subjects merely have equal rows.
    """
    largest = max(2 * int(np.bincount(groups).max()), len(groups) / 10)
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


def _placed(keys: Keys, position: int) -> Keys:
    """Return hashes that differ from those of the same values in another column."""
    return _scramble(keys ^ np.uint64(hash((position, 0)) % 2**64))


def _scramble(keys: Keys) -> Keys:
    return np.asarray(pd.util.hash_array(keys ^ SALT))
