"""The one splitter, from which the test rows and the folds both come."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tierbench.datasets.view import Rows

TEST_SHARE = 0.3
FOLDS = 3


class Splitter(Protocol):
    """Divides the rows of a typed table."""

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        """The table's training rows and its test rows."""

    def folds(self, rows: Rows, seed: int) -> list[tuple[Rows, Rows]]:
        """For each fold, the positions in `rows` to fit on and to score on."""


@dataclass(frozen=True)
class RandomSplitter:
    """Splits at random, within each of the `strata`: a class number a row, or all zero for regression."""

    strata: NDArray[Any]

    def holdout(self, seed: int) -> tuple[Rows, Rows]:
        order = _shuffle_within(self.strata, seed)
        in_test = np.zeros(len(order), dtype=bool)
        for members in np.split(order, np.flatnonzero(np.diff(self.strata[order])) + 1):
            in_test[members[: round(TEST_SHARE * len(members))]] = True
        return np.flatnonzero(~in_test), np.flatnonzero(in_test)

    def folds(self, rows: Rows, seed: int) -> list[tuple[Rows, Rows]]:
        parts = deal(self.strata[rows], FOLDS, seed)
        return [(np.flatnonzero(parts != fold), np.flatnonzero(parts == fold)) for fold in range(FOLDS)]


def deal(strata: NDArray[Any], parts: int, seed: int) -> Rows:
    """A part number for each item. Parts differ by at most one item, overall and in each stratum."""
    assigned = np.empty(len(strata), dtype=np.intp)
    assigned[_shuffle_within(strata, seed)] = np.arange(len(strata)) % parts
    return assigned


def _shuffle_within(strata: NDArray[Any], seed: int) -> Rows:
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]
