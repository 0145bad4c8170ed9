"""Fitted nearest neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import ceil
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from tierbench.utils.arrays import Array, Rows

MIN_DISTANCE = 1e-6
DISTANCES_PER_BATCH = 2**18
QUERIES_PER_CALL = 512  # an index builds a table for every query and cell of a call

#: From rows and a count, to the distances and the positions of each row's nearest training rows, nearest first.
#: Distances are measured after multiplying each feature by its scale.
Search = Callable[[Array, int], tuple[Array, Rows]]


@dataclass(frozen=True)
class NeighbourPath:
    """The training rows' votes, and for each candidate its search, its weighting and its number of neighbours.

    With more than two classes, a vote is the number of a row of `shares`, which has a column for each class.
    """

    holds_rows: ClassVar[bool] = True

    searches: dict[str, Search]
    votes: Array
    shares: Array | None
    row_weights: Array | None
    candidates: list[tuple[str, str, int]]

    def __call__(self, x: Array) -> Iterator[Array]:
        most = min(max(count for *_, count in self.candidates), len(self.votes))
        for features, group in groupby(self.candidates, itemgetter(0)):
            distances, positions = self.searches[features](x, most)
            votes = self.votes[positions]
            # An index may find fewer neighbours than were asked for, and puts the rest infinitely far away.
            weightings: dict[str, Array] = {
                "uniform": np.isfinite(distances).astype(np.float32),
                "distance": 1 / np.maximum(distances, MIN_DISTANCE),
            }
            if self.row_weights is not None:
                weightings = {name: each * self.row_weights[positions] for name, each in weightings.items()}
            for _, weighting, count in group:
                yield self._mean(votes[:, :count], weightings[weighting][:, :count])

    def _mean(self, votes: Array, weights: Array) -> Array:
        """Return each row's weighted mean of its votes: one column, or a column for each class."""
        if self.shares is None:
            totals = np.einsum("ij,ij->i", votes, weights)[:, None]
        else:
            starts = np.arange(0, votes.size + 1, votes.shape[1])
            tally = sparse.csr_array((weights.ravel(), votes.ravel(), starts), shape=(len(votes), len(self.shares)))
            totals = tally @ self.shares
        return np.asarray(totals / weights.sum(axis=1, keepdims=True).clip(min=1e-30))


@dataclass(frozen=True)
class ExactSearch:
    """The scaled training rows, in an `order` that is shuffled so that ties do not favour the top of a sorted file."""

    known: Array
    order: Rows
    scales: Array

    def __call__(self, x: Array, count: int) -> tuple[Array, Rows]:
        norms, positions = np.einsum("ij,ij->i", self.known, self.known), np.arange(len(self.known), dtype=np.int64)
        batch, found = max(DISTANCES_PER_BATCH // len(self.known), 32), []
        for start in range(0, len(x), batch):
            rows = x[start : start + batch] * self.scales
            squares = (-2 * rows) @ self.known.T
            squares += norms
            squares += np.einsum("ij,ij->i", rows, rows)[:, None]
            # A distance's bits above a position sort as one integer, several times faster than an indirect sort.
            keys = np.left_shift(np.maximum(squares, 0, out=squares).view(np.int32), 32, dtype=np.int64)
            keys |= positions
            keys.partition(count - 1)
            found.append(np.sort(keys[:, :count]))
        keys = np.vstack(found)
        return np.sqrt((keys >> 32).astype(np.int32).view(np.float32)), self.order[keys & 0xFFFFFFFF]


@dataclass(frozen=True)
class IndexedSearch:
    """A faiss index of the scaled training rows."""

    index: Any
    scales: Array

    def __call__(self, x: Array, count: int) -> tuple[Array, Rows]:
        parts = np.array_split(x, ceil(len(x) / QUERIES_PER_CALL))
        found = (self.index.search(rows * self.scales, count) for rows in parts)
        squares, positions = map(np.vstack, zip(*found, strict=True))
        return np.where(positions < 0, np.inf, np.sqrt(squares.clip(min=0))), positions

    def as_data(self) -> StoredSearch:
        import faiss

        return StoredSearch(faiss.serialize_index(self.index), self.scales)


@dataclass(frozen=True)
class StoredSearch:
    """An index in faiss's own format."""

    content: Array
    scales: Array

    def __call__(self, x: Array, count: int) -> tuple[Array, Rows]:
        return self._search(x, count)

    @cached_property
    def _search(self) -> IndexedSearch:
        import faiss

        return IndexedSearch(faiss.deserialize_index(self.content), self.scales)
