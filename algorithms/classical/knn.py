"""Nearest neighbours."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy import sparse

from tierbench.algorithms.base import FitContext, ManyPredictor, Params, PathAlgorithm, Range, Space
from tierbench.algorithms.costs import INDEX_BYTES, index_row_bytes
from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.fitted.neighbours import ExactSearch, IndexedSearch, NeighbourPath, Search
from tierbench.algorithms.scale import DataScale
from tierbench.algorithms.warmup import imported
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, weighted

MAX_INDEX_FEATURES = 1024
MIN_INDEX_ROWS = 100  # a fifth of these must be enough to learn the 16 codes of a feature
MIN_ROWS_PER_CELL = 40
CELLS_SEARCHED = 6
WIDE_NEIGHBOURHOOD = 0.1


class KNN(PathAlgorithm):
    """The mean target of the nearest training rows, weighted equally or by inverse distance. Distance is Euclidean
    over scaled numbers and one-hot categories, which count equally or by their correlation with the target.
    Identical rows vote for their mean.
    """

    rehearses = True
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        neighbours = Range((3, 5, 9, 15, 31, 63, 127, 255), closed_below=True)
        return {"features": ["equal", "by_relevance"], "weights": ["uniform", "distance"], "neighbours": neighbours}

    def for_fold(self, params: Params, rows: int, share: float) -> Params:
        """Keep a wide neighbourhood's share of the rows, since that decides how near to the mean its votes are."""
        is_wide = params["neighbours"] > WIDE_NEIGHBOURHOOD * rows
        return {**params, "neighbours": max(round(share * params["neighbours"]), 1)} if is_wide else params

    def most_rows(self, scale: DataScale) -> float:
        if scale.width > MAX_INDEX_FEATURES or scale.tuning_rows < MIN_INDEX_ROWS:
            return scale.held_rows
        return max(INDEX_BYTES // index_row_bytes(scale), scale.held_rows)

    def fit_many(self, train: TrainingData, candidates: Sequence[Params], context: FitContext) -> ManyPredictor:
        scales = {"equal": np.ones(1, dtype=np.float32), "by_relevance": _relevance(train.x, train.indicators())}
        settings = [(params["features"], params["weights"], params["neighbours"]) for params in candidates]
        used = {features: scales[features] for features, *_ in settings}
        make = _exact_search if train.n_parts == 1 else _empty_index
        searches = {features: make(train, each, context.seed) for features, each in used.items()}
        tally, votes, weights = Votes(train.n_classes), [], []
        for part in train.parts():
            votes.append(tally.of_rows(part))
            weights += [] if part.weights is None else [part.weights.astype(np.float32)]
            for search in searches.values():
                if isinstance(search, IndexedSearch):
                    search.index.add(part.x * search.scales)
        row_weights = np.concatenate(weights) if weights else None
        return NeighbourPath(searches, np.concatenate(votes), tally.shares, row_weights, settings)


class Votes:
    """The votes of training rows. Identical rows vote for their mean target, since chance picks which count.

    With more than two classes, a vote is the number of a row of `shares`, which has a column for each class.
    """

    def __init__(self, n_classes: int) -> None:
        self.shares = np.eye(n_classes, dtype=np.float32) if n_classes > 2 else None

    def of_rows(self, part: TrainingData) -> Array:
        """Return the vote of each row."""
        groups = _groups_of_identical_rows(part)
        sizes = np.bincount(groups, part.weights)
        if self.shares is None:
            return (np.bincount(groups, weighted(part.y, part.weights)) / sizes).astype(np.float32).take(groups)
        rows = weighted(np.ones(len(groups)), part.weights)
        counts = sparse.csr_array((rows, (groups, part.y)), shape=(len(sizes), part.n_classes))
        votes: Array = counts.indices[counts.indptr[:-1]].astype(np.int32)
        mixed = np.flatnonzero(np.diff(counts.indptr) > 1)
        shares, numbers = np.unique(counts[mixed].toarray() / sizes[mixed, None], axis=0, return_inverse=True)
        votes[mixed] = len(self.shares) + numbers
        self.shares = np.vstack([self.shares, shares], dtype=np.float32)
        return votes.take(groups)


def _relevance(x: Array, target: Array) -> Array:
    """Return scales under which a feature's share of the squared distance follows its correlation with the target."""
    covariances = x.T @ (target - target.mean(axis=0)) / len(x)
    return np.asarray(np.sqrt(np.linalg.norm(covariances, axis=1) / (x.std(axis=0) + 1e-6)))


def _exact_search(train: TrainingData, scales: Array, seed: int) -> Search:
    order = np.random.default_rng(0).permutation(len(train.x))
    return ExactSearch(train.x[order] * scales, order, scales)


def _empty_index(train: TrainingData, scales: Array, seed: int) -> Search:
    """Return an index that keeps a row under its nearest cell, as four bits a feature of its offset from the centre."""
    rows, width = train.x.shape
    cells = max(min(round(sqrt(train.n_rows) / 2), rows // MIN_ROWS_PER_CELL), 1)
    index = imported("faiss").index_factory(width, f"IVF{cells},PQ{width}x4fsr")
    index.cp.seed = index.pq.cp.seed = seed
    index.nprobe = CELLS_SEARCHED
    index.train(train.x * scales)
    return IndexedSearch(index, scales)


def _groups_of_identical_rows(part: TrainingData) -> Array:
    as_bytes = np.ascontiguousarray(part.x).view(f"V{part.x.shape[1] * part.x.itemsize}").ravel()
    return np.unique(as_bytes, return_inverse=True)[1]
