"""Duplicate rows, and whether chance explains them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tierbench.datasets.view import Rows

BEYOND_CHANCE = 10  # times as many copies as among shuffled columns
CONFLICTING = 0.6  # of the conflicts that a shuffled target has


@dataclass(frozen=True)
class Copies:
    """`count` rows repeat an earlier one. `sets` numbers the rows, with one number for a row and its copies."""

    count: int
    sets: Rows
    by_chance: bool


def find_copies(features: Sequence[pa.Array], target: pa.Array) -> Copies:
    """Rows that merely happen to be alike are common among shuffled columns too, or often differ in their target."""
    random = np.random.default_rng(0)
    alike = _equal_rows(map(codes_of, features))
    sets = _equal_rows([alike, codes_of(target)])
    count = _repeats(sets)
    if not count:
        return Copies(0, sets, by_chance=True)
    among_shuffled = _repeats(_equal_rows(random.permutation(codes_of(column)) for column in (target, *features)))
    conflicts = _repeats(alike) - count
    chance_conflicts = _repeats(alike) - _repeats(_equal_rows([alike, random.permutation(codes_of(target))]))
    return Copies(count, sets, count <= BEYOND_CHANCE * among_shuffled or conflicts > CONFLICTING * chance_conflicts)


def originals(columns: Sequence[pa.Array]) -> Rows | None:
    """The first of each set of equal rows. None if no row repeats, or if most do, as among few possible values."""
    sets = _equal_rows(map(codes_of, columns))
    return np.unique(sets, return_index=True)[1] if 0 < 2 * _repeats(sets) <= len(sets) else None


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


def _equal_rows(columns: Iterable[Rows]) -> Rows:
    remaining = iter(columns)
    sets = next(remaining)
    for codes in remaining:
        if not _repeats(sets):
            break
        sets = codes_of(pa.array(sets * (codes.max() + 1) + codes))
    return sets


def _repeats(sets: Rows) -> int:
    return len(sets) - int(sets.max(initial=-1)) - 1
