"""What each training row tells its neighbours about the target."""

import numpy as np
from scipy import sparse

from tierbench.algorithms.samples import Sample
from tierbench.analysis.metrics import Array


class Votes:
    """Identical rows are equally near, and chance picks which of them count. So each votes for their mean target.

    With more than two classes, a vote is the number of a row of `shares`, which has a column for each class.
    """

    def __init__(self, n_classes: int) -> None:
        self.shares = np.eye(n_classes, dtype=np.float32) if n_classes > 2 else None

    def cast(self, part: Sample) -> Array:
        groups = part.shared(_groups_of_identical_rows)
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
        """Each row's weighted mean of its votes: one column, or a column for each class."""
        if self.shares is None:
            totals = np.einsum("ij,ij->i", votes, weights)[:, None]
        else:
            starts = np.arange(0, votes.size + 1, votes.shape[1])
            tally = sparse.csr_array((weights.ravel(), votes.ravel(), starts), shape=(len(votes), len(self.shares)))
            totals = tally @ self.shares
        means: Array = totals / weights.sum(axis=1, keepdims=True).clip(min=1e-30)
        return means


def _groups_of_identical_rows(part: Sample) -> Array:
    as_bytes = np.ascontiguousarray(part.x).view(f"V{part.x.shape[1] * part.x.itemsize}").ravel()
    return np.unique(as_bytes, return_inverse=True)[1]
