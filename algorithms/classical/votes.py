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
        groups, means = part.shared(_means_of_identical_rows)
        votes: Array = means[:, 0]
        if self.shares is not None:
            votes, mixed = means.argmax(axis=1).astype(np.int32), means.max(axis=1) < 1
            shares, numbers = np.unique(means[mixed], axis=0, return_inverse=True)
            votes[mixed] = len(self.shares) + numbers
            self.shares = np.vstack([self.shares, shares])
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


def _means_of_identical_rows(part: Sample) -> tuple[Array, Array]:
    """Each row's group, and each group's mean of the target's indicators."""
    as_bytes = np.ascontiguousarray(part.x).view(f"V{part.x.shape[1] * part.x.itemsize}").ravel()
    _, groups, sizes = np.unique(as_bytes, return_inverse=True, return_counts=True)
    means = [np.bincount(groups, column) / sizes for column in part.indicators().T]
    return groups, np.column_stack(means).astype(np.float32)
