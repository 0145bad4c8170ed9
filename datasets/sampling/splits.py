"""Splitters. A table has one, from which its test rows and its folds both come."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.utils.arrays import Rows

TEST_SHARE = 0.3
FOLDS = 3
MIN_SPLIT_UNITS = FOLDS + 2  # groups or times: enough for the test rows, the folds and a first fit
MAX_SPLITS = 100
# A split may test on this share of the rows, in place of 30%.
MIN_TEST_SHARE, MAX_TEST_SHARE = 0.15, 0.5
# The rows of a period are not independent, so intervals count periods. A split tests on about ten.
PERIODS = 32


class Splitter(Protocol):
    """A way to divide the rows of a typed table."""

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        """Return the table's training rows and its test rows."""

    def folds(self, rows: Rows, seed: int, count: int = FOLDS) -> list[tuple[Rows, Rows]]:
        """Return, for each fold, the positions in `rows` to fit on and to score on."""


@dataclass(frozen=True)
class RandomSplitter:
    """A random split within each of the `strata`: a class number for each row, or all zero for regression."""

    strata: NDArray[Any]

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        in_test = np.zeros(len(self.strata), dtype=bool)
        for members in _shuffled_strata(self.strata, seed):
            in_test[members[: round(TEST_SHARE * len(members))]] = True
        return np.flatnonzero(~in_test), np.flatnonzero(in_test)

    def folds(self, rows: Rows, seed: int, count: int = FOLDS) -> list[tuple[Rows, Rows]]:
        return _folds_of(stratified_parts(_smallest_dtype(self.strata)[rows], count, seed))


@dataclass(frozen=True)
class GroupSplitter:
    """A random split of whole groups, as near to the shares of each stratum as their sizes allow."""

    strata: NDArray[Any]
    groups: Rows

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        groups, sizes, strata = _summarise_groups(self.groups, self.strata)
        # Stratum by stratum, a group joins the test rows if that brings their share nearer to its aim.
        in_test = np.zeros(len(sizes), dtype=bool)
        shortfall = 0.0
        for members in _shuffled_strata(strata, seed):
            shortfall += TEST_SHARE * sizes[members].sum()
            chosen = members[np.cumsum(sizes[members]) - sizes[members] / 2 < shortfall][: len(members) - 1]
            in_test[chosen] = True
            shortfall -= sizes[chosen].sum()
        if not in_test.any():
            in_test[sizes.argmin()] = True
        return np.flatnonzero(~in_test[groups]), np.flatnonzero(in_test[groups])

    def folds(self, rows: Rows, seed: int, count: int = FOLDS) -> list[tuple[Rows, Rows]]:
        groups, sizes, strata = _summarise_groups(self.groups[rows], self.strata[rows])
        # Stratifying by size too keeps the folds even.
        size_strata = strata * 64 - np.log2(sizes).astype(np.intp)
        return _folds_of(stratified_parts(size_strata, count, seed)[groups])


@dataclass(frozen=True)
class CopySplitter(GroupSplitter):
    """A split that takes training rows at random, each with all its copies, until there are enough.

    Copies are known by their values, so the choice must never look at the rows that it leaves for the test.
    """

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        sizes = np.bincount(self.groups)
        in_train = np.zeros(len(sizes), dtype=bool)
        for members in _shuffled_strata(self.strata, seed):
            candidates = self.groups[members[::-1]]
            candidates = candidates[np.sort(np.unique(candidates, return_index=True)[1])]
            wanted = len(members) - round(TEST_SHARE * len(members))
            in_train[candidates[np.cumsum(sizes[candidates]) - sizes[candidates] < wanted]] = True
        return np.flatnonzero(in_train[self.groups]), np.flatnonzero(~in_train[self.groups])


@dataclass(frozen=True)
class TimeSplitter:
    """A split that tests on the latest rows, with folds that run forward in time. Equal times stay together.

    `origin` 0 uses all the rows. Each further one goes back to an earlier day, and splits the rows known by then.
    """

    times: Rows
    origin: int = 0

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        start, end = next(islice(self.test_windows(), self.origin, None))
        return np.flatnonzero(self.times < start), np.flatnonzero((self.times >= start) & (self.times < end))

    def test_windows(self) -> Iterator[tuple[int, int]]:
        """Yield the first time that each origin tests on, and the first that it leaves out. No two start alike."""
        yield (first := _cut_times(self.times, [1 - TEST_SHARE])[0]), int(self.times.max()) + 1
        values = np.flatnonzero(counts := np.bincount(self.times))
        before, starts = counts[values].cumsum() - counts[values], {first}
        for number in range(1, MAX_SPLITS):
            # Mirrored bits give 1/2, 1/4, 3/4, 1/8..., so any number of origins is spread evenly over the later half.
            back = int(f"{number:08b}"[::-1], 2) / 256
            end = min(int(before.searchsorted((1 - back / 2) * len(self.times))), len(values) - 1)
            start = before.searchsorted((1 - TEST_SHARE) * before[end])
            is_even = MIN_TEST_SHARE * before[end] <= before[end] - before[start] <= MAX_TEST_SHARE * before[end]
            if start > FOLDS and is_even and values[start] not in starts:
                starts.add(values[start])
                yield int(values[start]), int(values[end])

    def periods(self, rows: Rows) -> Rows:
        """Return the period of each of these rows. Periods have about equal numbers of the table's rows."""
        counts = np.bincount(self.times)
        return np.asarray((counts.cumsum() - counts)[self.times[rows]] * PERIODS // len(self.times))

    def folds(self, rows: Rows, seed: int, count: int = FOLDS) -> list[tuple[Rows, Rows]]:
        times = self.times[rows]
        # Only the later half is scored, so that even the first fold fits on a fair share of the rows.
        starts = _cut_times(times, [(count + fold) / (2 * count) for fold in range(count)])
        return [
            (np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end)))
            for start, end in pairwise([*starts, int(times.max()) + 1])
        ]


def splitter_for(table: TypedTable, split: int = 0) -> Splitter:
    """Return the splitter that respects whatever ties the table's rows together. In time, each `split` is an origin."""
    if table.times is not None:
        return TimeSplitter(table.times, split)
    if table.groups is not None:
        return GroupSplitter(table.strata, table.groups)
    if table.copies is not None:
        return CopySplitter(table.strata, table.copies)
    return RandomSplitter(table.strata)


def possible_splits(table: TypedTable) -> int:
    """Return how many different splits a study can make of the table. Few times give few origins."""
    return MAX_SPLITS if table.times is None else len(list(TimeSplitter(table.times).test_windows()))


def stratified_parts(strata: NDArray[Any], parts: int, seed: int) -> NDArray[Any]:
    """Assign each item to a part at random. Parts differ by at most one item, overall and in each stratum."""
    assigned, offset = np.empty(len(strata), dtype=np.min_scalar_type(parts)), 0
    for members in _shuffled_strata(strata, seed):
        for part in range(parts):
            assigned[members[(part - offset) % parts :: parts]] = part
        offset += len(members)
    return assigned


def _shuffled_strata(strata: NDArray[Any], seed: int) -> Iterator[NDArray[Any]]:
    """Yield the members of each stratum in turn, in random order."""
    shuffled = np.arange(len(strata), dtype=np.min_scalar_type(len(strata)))
    np.random.default_rng(seed).shuffle(shuffled)
    shuffled_strata = _smallest_dtype(strata)[shuffled]
    for stratum in np.unique(shuffled_strata):
        yield shuffled[shuffled_strata == stratum]


def _smallest_dtype(strata: NDArray[Any]) -> NDArray[Any]:
    """Return the same whole numbers in the fewest bytes, which makes millions of them quick to pick from."""
    largest = int(max(strata.max(initial=0), -strata.min(initial=0)))
    return strata.astype(np.min_scalar_type(-largest - 1), copy=False)


def _folds_of(parts: NDArray[Any]) -> list[tuple[Rows, Rows]]:
    return [(np.flatnonzero(parts != fold), np.flatnonzero(parts == fold)) for fold in np.unique(parts)]


def _summarise_groups(groups: Rows, strata: NDArray[Any]) -> tuple[Rows, Rows, Rows]:
    """Return the groups numbered from zero, each one's size, and each one's stratum: the rarest among its rows."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarity = np.bincount(strata).argsort(kind="stable").argsort()
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, groups, rarity[strata])
    return groups, sizes, rarest


def _cut_times(times: Rows, shares: list[float]) -> list[int]:
    """Return, for each share, a different time before which about that share of the rows lie."""
    values, counts = np.unique(times, return_counts=True)
    before = np.cumsum(counts)[:-1] / len(times)
    starts = values[1:]
    cuts: list[int] = []
    for position, share in enumerate(shares[: len(starts)]):
        remaining_cuts = min(len(shares) - position, len(starts)) - 1
        nearest = np.abs(before[: len(starts) - remaining_cuts] - share).argmin()
        cuts.append(int(starts[nearest]))
        before, starts = before[nearest + 1 :], starts[nearest + 1 :]
    return cuts
