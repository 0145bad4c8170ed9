"""Nearest neighbours."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from math import ceil, sqrt
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from tierbench.algorithms.base import FitContext, ManyPredictor, Params, PathAlgorithm, Range, Space
from tierbench.algorithms.costs import INDEX_BYTES, index_row_bytes
from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.scale import DataScale
from tierbench.algorithms.warmup import warming_up
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

MIN_DISTANCE = 1e-6
MAX_INDEX_FEATURES = 1024
MIN_INDEX_ROWS = 100  # a fifth of these must be enough to learn the 16 codes of a feature
DISTANCES_PER_BATCH = 2**18
MIN_ROWS_PER_CELL = 40
CELLS_SEARCHED = 6
QUERIES_PER_CALL = 512  # the index builds a table for every query and cell of a call

#: From rows and a count, to the distances and the votes of each row's nearest training rows, nearest first.
#: Distances are measured after multiplying each feature by its scale.
Search = Callable[[Array, int], tuple[Array, Array]]


class KNN(PathAlgorithm):
    """The mean target of the nearest training rows, weighted equally or by inverse distance. Distance is Euclidean
    over scaled numbers and one-hot categories, which count equally or by their correlation with the target.
    Identical rows vote for their mean.
    """

    rehearses = True
    gives_probabilities = True

    def space(self, data: DataView) -> Space:
        neighbours = Range((3, 5, 9, 15, 31, 63, 127, 255), closed_below=True)
        return {"features": ["equal", "by_relevance"], "weights": ["uniform", "distance"], "neighbours": neighbours}

    def most_rows(self, scale: DataScale) -> float:
        if scale.width > MAX_INDEX_FEATURES or scale.tuning_rows < MIN_INDEX_ROWS:
            return scale.held_rows
        return max(INDEX_BYTES // index_row_bytes(scale), scale.held_rows)

    def fit_many(self, train: TrainingData, candidates: Sequence[Params], context: FitContext) -> ManyPredictor:
        max_neighbours = min(max(params["neighbours"] for params in candidates), train.n_rows)
        scales = {"equal": np.ones(1, dtype=np.float32), "by_relevance": _relevance(train.x, train.indicators())}
        used = {params["features"] for params in candidates}
        votes = Votes(train.n_classes)
        if train.n_parts == 1:
            build_search = partial(_exact_search, votes=votes.of_rows(train))
        else:
            build_search = partial(_indexed_search, votes=votes, seed=context.seed)
        searches = {features: build_search(train, scales[features]) for features in used}

        def predict(x: Array) -> Iterator[Array]:
            for features, group in groupby(candidates, itemgetter("features")):
                distances, row_votes = searches[features](x, max_neighbours)
                # An index may find fewer neighbours than were asked for, and puts the rest infinitely far away.
                weightings: dict[str, Array] = {
                    "uniform": np.isfinite(distances).astype(np.float32),
                    "distance": 1 / np.maximum(distances, MIN_DISTANCE),
                }
                for params in group:
                    count, weights = params["neighbours"], weightings[params["weights"]]
                    yield votes.mean(row_votes[:, :count], weights[:, :count])

        return predict


class Votes:
    """The votes of training rows. Identical rows vote for their mean target, since chance picks which count.

    With more than two classes, a vote is the number of a row of `shares`, which has a column for each class.
    """

    def __init__(self, n_classes: int) -> None:
        self.shares = np.eye(n_classes, dtype=np.float32) if n_classes > 2 else None

    def of_rows(self, part: TrainingData) -> Array:
        """Return the vote of each row."""
        groups = _groups_of_identical_rows(part)
        sizes = np.bincount(groups)
        if self.shares is None:
            return (np.bincount(groups, part.y) / sizes).astype(np.float32).take(groups)
        counts = sparse.csr_array((np.ones(len(groups)), (groups, part.y)), shape=(len(sizes), part.n_classes))
        votes: Array = counts.indices[counts.indptr[:-1]].astype(np.int32)
        mixed = np.flatnonzero(np.diff(counts.indptr) > 1)
        shares, numbers = np.unique(counts[mixed].toarray() / sizes[mixed, None], axis=0, return_inverse=True)
        votes[mixed] = len(self.shares) + numbers
        self.shares = np.vstack([self.shares, shares], dtype=np.float32)
        return votes.take(groups)

    def mean(self, votes: Array, weights: Array) -> Array:
        """Return each row's weighted mean of its votes: one column, or a column for each class."""
        if self.shares is None:
            totals = np.einsum("ij,ij->i", votes, weights)[:, None]
        else:
            starts = np.arange(0, votes.size + 1, votes.shape[1])
            tally = sparse.csr_array((weights.ravel(), votes.ravel(), starts), shape=(len(votes), len(self.shares)))
            totals = tally @ self.shares
        return np.asarray(totals / weights.sum(axis=1, keepdims=True).clip(min=1e-30))


def _relevance(x: Array, target: Array) -> Array:
    """Return scales under which a feature's share of the squared distance follows its correlation with the target."""
    covariances = x.T @ (target - target.mean(axis=0)) / len(x)
    return np.asarray(np.sqrt(np.linalg.norm(covariances, axis=1) / (x.std(axis=0) + 1e-6)))


def _exact_search(train: TrainingData, scales: Array, votes: Array) -> Search:
    # Rows are shuffled so that ties do not favour the top of a sorted file.
    order = np.random.default_rng(0).permutation(len(train.x))
    known, row_votes = train.x[order] * scales, votes[order]
    norms, positions = np.einsum("ij,ij->i", known, known), np.arange(len(known), dtype=np.int64)
    doubled = -2 * known.T
    batch = max(DISTANCES_PER_BATCH // len(known), 32)

    def search(x: Array, count: int) -> tuple[Array, Array]:
        found = []
        for start in range(0, len(x), batch):
            rows = x[start : start + batch] * scales
            squares = rows @ doubled
            squares += norms
            squares += np.einsum("ij,ij->i", rows, rows)[:, None]
            # A distance's bits above a position sort as one integer, several times faster than an indirect sort.
            keys = np.left_shift(np.maximum(squares, 0, out=squares).view(np.int32), 32, dtype=np.int64)
            keys |= positions
            keys.partition(count - 1)
            found.append(np.sort(keys[:, :count]))
        keys = np.vstack(found)
        return np.sqrt((keys >> 32).astype(np.int32).view(np.float32)), row_votes[keys & 0xFFFFFFFF]

    return search


def _indexed_search(train: TrainingData, scales: Array, votes: Votes, seed: int) -> Search:
    """Index each row under its nearest cell, as four bits per feature of its offset from the cell's centre."""
    with warming_up():
        import faiss

    rows, width = train.x.shape
    cells = max(min(round(sqrt(train.n_rows) / 2), rows // MIN_ROWS_PER_CELL), 1)
    index: Any = faiss.index_factory(width, f"IVF{cells},PQ{width}x4fsr")
    index.cp.seed = index.pq.cp.seed = seed
    index.nprobe = CELLS_SEARCHED
    index.train(train.x * scales)
    part_votes = []
    for part in train.parts():
        index.add(part.x * scales)
        part_votes.append(votes.of_rows(part))
    row_votes = np.concatenate(part_votes)

    def search(x: Array, count: int) -> tuple[Array, Array]:
        found = (index.search(rows * scales, count) for rows in np.array_split(x, ceil(len(x) / QUERIES_PER_CALL)))
        squares, positions = map(np.vstack, zip(*found, strict=True))
        return np.where(positions < 0, np.inf, np.sqrt(squares.clip(min=0))), row_votes[positions]

    return search


def _groups_of_identical_rows(part: TrainingData) -> Array:
    as_bytes = np.ascontiguousarray(part.x).view(f"V{part.x.shape[1] * part.x.itemsize}").ravel()
    return np.unique(as_bytes, return_inverse=True)[1]
