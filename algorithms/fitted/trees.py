"""Fitted trees as arrays, whichever library grew them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tierbench.algorithms.fitted.linear import Trend, probabilities, trend_at
from tierbench.utils.arrays import Array, Rows

PATHS_PER_BATCH = 2**16
LEVELS_BETWEEN_CHECKS = 4


class Tree(NamedTuple):
    """One tree's nodes. A row goes left if its feature is at most the threshold. A leaf's children are negative."""

    left: Array
    right: Array
    feature: Array
    threshold: Array
    gaps_go_left: Array
    values: Array

    @classmethod
    def from_sklearn(cls, tree: Any, scale: float = 1) -> Self:
        children = tree.children_left, tree.children_right
        return cls(*children, tree.feature, tree.threshold, tree.missing_go_to_left, scale * tree.value[:, 0])


@dataclass(frozen=True)
class TreeSum:
    """The sum of some trees, whose nodes are numbered throughout. A leaf is its own two children.

    Each feature has two columns: at twice its number with gaps below every threshold, and next with gaps above.
    """

    roots: Rows
    children: Array
    columns: Array
    thresholds: Array
    values: Array

    @classmethod
    def of(cls, trees: Iterable[Tree]) -> Self:
        trees = list(trees)
        sizes = [len(tree.left) for tree in trees]
        roots, nodes = np.cumsum([0, *sizes[:-1]]), Tree._make(map(np.concatenate, zip(*trees, strict=True)))
        is_leaf, children = nodes.left < 0, np.array([nodes.left, nodes.right]) + np.repeat(roots, sizes)
        # Features are float32, so a threshold may be rounded down but not up.
        rounded = nodes.threshold.clip(max=np.finfo(np.float32).max).astype(np.float32)
        rounded[rounded > nodes.threshold] = np.nextafter(rounded, -np.inf)[rounded > nodes.threshold]
        return cls(
            roots=roots,
            children=np.where(is_leaf, np.arange(len(is_leaf)), children).T.astype(np.int32).ravel(),
            columns=np.where(is_leaf, 0, 2 * nodes.feature + (nodes.gaps_go_left == 0)).astype(np.int32),
            thresholds=rounded,
            values=np.where(is_leaf[:, None], nodes.values, 0),
        )

    def __call__(self, x: Array) -> Array:
        x = np.asarray(x, dtype=np.float32)
        return np.vstack([self.values.take(leaves, axis=0).sum(axis=0, dtype=float) for leaves in self._leaves(x)])

    def _leaves(self, x: Array) -> Iterator[Rows]:
        """Yield, for some rows at a time, the leaf of every tree and row."""
        step = max(PATHS_PER_BATCH // len(self.roots), 1)
        for first in range(0, len(x), step):
            rows = x[first : first + step]
            cells = np.stack([np.fmax(rows, -np.inf), np.fmin(rows, np.inf)], axis=-1).ravel()
            starts = np.tile(np.arange(len(rows)) * 2 * rows.shape[1], len(self.roots))
            leaves = np.repeat(self.roots, len(rows))
            nodes, walking = leaves, np.arange(len(leaves))
            while len(walking):
                for _ in range(LEVELS_BETWEEN_CHECKS):
                    goes_right = cells.take(starts + self.columns.take(nodes)) > self.thresholds.take(nodes)
                    nodes = self.children.take(2 * nodes + goes_right).astype(np.intp)
                leaves[walking] = nodes
                goes_on = np.flatnonzero(self.children.take(2 * nodes) > nodes)
                nodes, walking, starts = nodes.take(goes_on), walking.take(goes_on), starts.take(goes_on)
            yield leaves.reshape(len(self.roots), -1)


@dataclass(frozen=True)
class TreeModel:
    """Sums of trees side by side, added to a `start` and any `trend`. They give either the output or its log-odds."""

    sums: list[TreeSum]
    start: Array | float = 0.0
    trend: Trend | None = None
    gives_odds: bool = False

    def __call__(self, x: Array) -> Array:
        total = np.hstack([each(x) for each in self.sums]) + self.start + trend_at(self.trend, x)[..., None]
        return probabilities(total) if self.gives_odds else total
