"""Splitters. A table has one, from which its test rows and its folds both come."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.utils.arrays import Rows

TEST_SHARE = 0.3
FOLDS = 3
FEWEST_BLOCKS = FOLDS + 2  # groups or times: enough for the test rows, the folds and a first fit


class Splitter(Protocol):
    """Divides the rows of a typed table."""

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        """The table's training rows and its test rows."""

    def folds(self, rows: Rows, seed: int, count: int = FOLDS) -> list[tuple[Rows, Rows]]:
        """For each fold, the positions in `rows` to fit on and to score on."""


@dataclass(frozen=True)
class RandomSplitter:
    """Splits at random, within each of the `strata`: a class number a row, or all zero for regression."""

    strata: NDArray[Any]

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        in_test = np.zeros(len(self.strata), dtype=bool)
        for members in _shuffled_strata(self.strata, seed):
            in_test[members[: round(TEST_SHARE * len(members))]] = True
        return np.flatnonzero(~in_test), np.flatnonzero(in_test)

    def folds(self, rows: Rows, seed: int, count: int = FOLDS) -> list[tuple[Rows, Rows]]:
        return _folds_of(deal(_narrow(self.strata)[rows], count, seed))


@dataclass(frozen=True)
class GroupSplitter:
    """Splits whole groups at random, as near to the shares of each stratum as their sizes allow."""

    strata: NDArray[Any]
    groups: Rows

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        groups, sizes, strata = _summarise(self.groups, self.strata)
        # Along the strata laid end to end, a group is tested on when that brings the test share nearer its aim.
        in_test = np.zeros(len(sizes), dtype=bool)
        owed = 0.0
        for members in _shuffled_strata(strata, seed):
            owed += TEST_SHARE * sizes[members].sum()
            chosen = members[np.cumsum(sizes[members]) - sizes[members] / 2 < owed][: len(members) - 1]
            in_test[chosen] = True
            owed -= sizes[chosen].sum()
        if not in_test.any():
            in_test[sizes.argmin()] = True
        return np.flatnonzero(~in_test[groups]), np.flatnonzero(in_test[groups])

    def folds(self, rows: Rows, seed: int, count: int = FOLDS) -> list[tuple[Rows, Rows]]:
        groups, sizes, strata = _summarise(self.groups[rows], self.strata[rows])
        # Groups of like size are dealt round together, which keeps the folds even.
        like = strata * 64 - np.log2(sizes).astype(np.intp)
        return _folds_of(deal(like, count, seed)[groups])


@dataclass(frozen=True)
class CopySplitter(GroupSplitter):
    """Takes training rows at random, each with all its copies, until there are enough.

    Copies are known by their values, so the choice must never look at the rows that it leaves for the test.
    """

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        sizes = np.bincount(self.groups)
        in_train = np.zeros(len(sizes), dtype=bool)
        for members in _shuffled_strata(self.strata, seed):
            met = self.groups[members[::-1]]
            met = met[np.sort(np.unique(met, return_index=True)[1])]
            wanted = len(members) - round(TEST_SHARE * len(members))
            in_train[met[np.cumsum(sizes[met]) - sizes[met] < wanted]] = True
        return np.flatnonzero(in_train[self.groups]), np.flatnonzero(~in_train[self.groups])


@dataclass(frozen=True)
class TimeSplitter:
    """Tests on the latest rows, and scores each fold on rows later than those it fits. Equal times stay together."""

    times: Rows

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        (start,) = _cuts(self.times, [1 - TEST_SHARE])
        return np.flatnonzero(self.times < start), np.flatnonzero(self.times >= start)

    def folds(self, rows: Rows, seed: int, count: int = FOLDS) -> list[tuple[Rows, Rows]]:
        times = self.times[rows]
        # Only the later half is scored, so that even the first fold fits on a fair share of the rows.
        starts = _cuts(times, [(count + fold) / (2 * count) for fold in range(count)])
        spans = pairwise([*starts, times.max() + 1])
        return [
            (np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end))) for start, end in spans
        ]


def splitter_for(table: TypedTable) -> Splitter:
    """Return the splitter that respects whatever ties the table's rows together."""
    if table.times is not None:
        return TimeSplitter(table.times)
    if table.groups is not None:
        return GroupSplitter(table.strata, table.groups)
    if table.copies is not None:
        return CopySplitter(table.strata, table.copies)
    return RandomSplitter(table.strata)


def deal(strata: NDArray[Any], parts: int, seed: int) -> NDArray[Any]:
    """A part number for each item. Parts differ by at most one item, overall and in each stratum."""
    assigned, dealt = np.empty(len(strata), dtype=np.min_scalar_type(parts)), 0
    for members in _shuffled_strata(strata, seed):
        for part in range(parts):
            assigned[members[(part - dealt) % parts :: parts]] = part
        dealt += len(members)
    return assigned


def _shuffled_strata(strata: NDArray[Any], seed: int) -> Iterator[NDArray[Any]]:
    """The members of each stratum in turn, in random order."""
    shuffled = np.arange(len(strata), dtype=np.min_scalar_type(len(strata)))
    np.random.default_rng(seed).shuffle(shuffled)
    of_shuffled = _narrow(strata)[shuffled]
    for stratum in np.unique(of_shuffled):
        yield shuffled[of_shuffled == stratum]


def _narrow(strata: NDArray[Any]) -> NDArray[Any]:
    """The same whole numbers in the fewest bytes, which makes millions of them quick to pick from."""
    largest = int(max(strata.max(initial=0), -strata.min(initial=0)))
    return strata.astype(np.min_scalar_type(-largest - 1), copy=False)


def _folds_of(parts: NDArray[Any]) -> list[tuple[Rows, Rows]]:
    return [(np.flatnonzero(parts != fold), np.flatnonzero(parts == fold)) for fold in np.unique(parts)]


def _summarise(groups: Rows, strata: NDArray[Any]) -> tuple[Rows, Rows, Rows]:
    """The groups numbered from zero, each one's size, and each one's stratum: the rarest among its rows."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarity = np.bincount(strata).argsort(kind="stable").argsort()
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, groups, rarity[strata])
    return groups, sizes, rarest


def _cuts(times: Rows, shares: list[float]) -> list[int]:
    """For each share, a different time before which about that share of the rows lie."""
    values, counts = np.unique(times, return_counts=True)
    before = np.cumsum(counts)[:-1] / len(times)
    starts = values[1:]
    cuts: list[int] = []
    for position, share in enumerate(shares[: len(starts)]):
        to_come = min(len(shares) - position, len(starts)) - 1
        nearest = np.abs(before[: len(starts) - to_come] - share).argmin()
        cuts.append(int(starts[nearest]))
        before, starts = before[nearest + 1 :], starts[nearest + 1 :]
    return cuts
