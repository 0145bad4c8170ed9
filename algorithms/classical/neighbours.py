"""Finding the nearest training rows: exactly where they are held, and through a compressed index where not."""

from collections.abc import Callable
from math import ceil, sqrt
from typing import Any

import numpy as np

from tierbench.algorithms.classical.votes import Votes
from tierbench.algorithms.samples import Sample
from tierbench.algorithms.warmup import warming_up
from tierbench.analysis.metrics import Array

#: From rows and a count, to the distances and the votes of each row's nearest training rows, nearest first.
Search = Callable[[Array, int], tuple[Array, Array]]

DISTANCES_AT_ONCE = 2**18
FEWEST_ROWS_A_CELL = 40
CELLS_SEARCHED = 6
# The index builds a table for every query and cell of a call.
QUERIES_AT_ONCE = 512


def neighbour_search(train: Sample, stretch: Array, votes: Votes, seed: int) -> Search:
    """Distances are measured after multiplying each feature by its `stretch`."""
    return _exact(train, stretch, votes) if train.n_parts == 1 else _indexed(train, stretch, votes, seed)


def _exact(train: Sample, stretch: Array, votes: Votes) -> Search:
    # Rows are shuffled so that ties do not favour the top of a sorted file.
    order = np.random.default_rng(0).permutation(len(train.x))
    known, cast = train.x[order] * stretch, votes.cast(train)[order]
    norms, positions = np.einsum("ij,ij->i", known, known), np.arange(len(known), dtype=np.int64)
    doubled = -2 * known.T
    batch = max(DISTANCES_AT_ONCE // len(known), 32)

    def search(x: Array, count: int) -> tuple[Array, Array]:
        found = []
        for start in range(0, len(x), batch):
            rows = x[start : start + batch] * stretch
            squares = rows @ doubled
            squares += norms
            squares += np.einsum("ij,ij->i", rows, rows)[:, None]
            # A distance's bits above a position sort as one integer, several times faster than an indirect sort.
            keys = np.left_shift(np.maximum(squares, 0, out=squares).view(np.int32), 32, dtype=np.int64)
            keys |= positions
            keys.partition(count - 1)
            found.append(np.sort(keys[:, :count]))
        keys = np.vstack(found)
        return np.sqrt((keys >> 32).astype(np.int32).view(np.float32)), cast[keys & 0xFFFFFFFF]

    return search


def _indexed(train: Sample, stretch: Array, votes: Votes, seed: int) -> Search:
    """Rows are filed under their nearest cell, as four bits a feature of their departure from its centre."""
    with warming_up():
        import faiss

    rows, width = train.x.shape
    cells = max(min(round(sqrt(train.n_rows) / 2), rows // FEWEST_ROWS_A_CELL), 1)
    index: Any = faiss.index_factory(width, f"IVF{cells},PQ{width}x4fsr")
    index.cp.seed = index.pq.cp.seed = seed
    index.nprobe = CELLS_SEARCHED
    index.train(train.x * stretch)
    filed = []
    for part in train.parts():
        index.add(part.x * stretch)
        filed.append(votes.cast(part))
    cast = np.concatenate(filed)

    def search(x: Array, count: int) -> tuple[Array, Array]:
        found = (index.search(rows * stretch, count) for rows in np.array_split(x, ceil(len(x) / QUERIES_AT_ONCE)))
        squares, positions = map(np.vstack, zip(*found, strict=True))
        return np.where(positions < 0, np.inf, np.sqrt(squares.clip(min=0))), cast[positions]

    return search
