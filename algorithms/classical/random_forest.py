"""The random forest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import sqrt
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tierbench.algorithms.base import Algorithm, FitContext, Params, Range, Space
from tierbench.algorithms.costs import FOREST_BYTES, TREES_REFITTED, leaf_bytes
from tierbench.algorithms.data import Fold, Predictor, TrainingData
from tierbench.algorithms.fitted.linear import Trend, trend_at
from tierbench.algorithms.fitted.trees import Tree, TreeModel, TreeSum
from tierbench.algorithms.preprocessing.encoding import TREES
from tierbench.algorithms.scale import DataScale
from tierbench.algorithms.trend import TREND, split_trend, trend_space
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

TREES_PER_FOLD = 64
# From this many parts on, a part is itself a random enough sample of the rows, and needs no bootstrap.
PARTS_WITHOUT_BOOTSTRAP = 4


class RandomForest(Algorithm):
    """200 bagged trees on raw numbers with their gaps, and categories ordered by their mean target."""

    encoding = TREES
    screening_budget = 0.25
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        # `breadth` is the number of features tried at a split, as a multiple of the square root of all of them.
        sizes = Range((2, 5, 10, 20, 40, 80, 160, 320, 1000), closed_below=True)
        return {**trend_space(data), "breadth": [1, 2], "min_samples_split": sizes}

    def most_rows(self, scale: DataScale) -> float:
        """Allow one part for each tree."""
        return TREES_REFITTED * scale.tuning_rows

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        size, (train, trend) = params["min_samples_split"], split_trend(train, params)
        return _Forest(list(_grow_trees(train, params["breadth"], size, TREES_REFITTED, context.seed)), trend)

    def predict_many(self, fold: Fold, candidates: Sequence[Params], context: FitContext) -> Iterator[Array]:
        """Grow one forest of the deepest trees, and prune it for every `min_samples_split`."""
        x = fold.held_out
        for (has_trend, breadth), group in groupby(candidates, lambda params: (params.get(TREND), params["breadth"])):
            sizes = [params["min_samples_split"] for params in group]
            train, trend = split_trend(fold.train, {TREND: has_trend})
            trees = _grow_trees(train, breadth, min(sizes), round(context.budget * TREES_PER_FOLD), context.seed)
            yield from trend_at(trend, x)[..., None] + _average(predict_pruned(tree, x, sizes) for tree in trees)


@dataclass(frozen=True)
class _Forest:
    trees: list[Any]
    trend: Trend | None

    def __call__(self, x: Array) -> Array:
        return trend_at(self.trend, x)[..., None] + _average(tree.value[tree.apply(x), 0] for tree in self.trees)

    def as_data(self) -> TreeModel:
        trees = (Tree.from_sklearn(tree, 1 / len(self.trees)) for tree in self.trees)
        return TreeModel([TreeSum.of(trees)], trend=self.trend)


def _grow_trees(train: TrainingData, breadth: float, min_samples_split: int, count: int, seed: int) -> Iterator[Any]:
    """Yield bagged trees. scikit-learn's forest spends longer on cloning and checks than on a small table's trees."""
    random = np.random.RandomState(seed)
    features = train.x.shape[1]
    max_leaves = FOREST_BYTES // TREES_REFITTED // leaf_bytes(train.n_classes)
    # For two classes, squared error chooses the same splits as Gini impurity.
    model = (DecisionTreeClassifier if train.n_classes > 2 else DecisionTreeRegressor)(
        max_features=min(round(breadth * sqrt(features)), features),
        min_samples_split=min_samples_split,
        max_leaf_nodes=max_leaves if train.n_parts > 1 else None,
        random_state=random,
    )
    for number, part in enumerate(train.parts()):
        x, y, rows = part.x.copy(order="F"), part.y.astype(float), len(part.y)
        gaps = np.isnan(x).any(axis=0)
        for _ in range(number, count, train.n_parts):
            # As in scikit-learn's own forests. The public `fit` finds the gaps only by checking the rows for each tree.
            counts = _bootstrap(rows, part.weights, random) if train.n_parts < PARTS_WITHOUT_BOOTSTRAP else part.weights
            model._fit(x, y, counts, check_input=False, missing_values_in_feature_mask=gaps if gaps.any() else None)
            yield model.tree_


def _bootstrap(rows: int, weights: Array | None, random: np.random.RandomState) -> Array:
    """Return how often each row is drawn. Light rows would fill leaves of their own if they were drawn as often."""
    drawn = random.choice(rows, rows, p=None if weights is None else weights / weights.sum())
    return np.bincount(drawn, minlength=rows).astype(float)


def predict_pruned(tree: Any, x: Array, sizes: Sequence[int]) -> Array:
    """Return the tree's predictions if it had not split nodes of fewer than each of `sizes` rows."""
    splits = np.flatnonzero(tree.children_left >= 0)
    parent_rows = np.full(tree.node_count, np.inf)
    parent_rows[tree.children_left[splits]] = parent_rows[tree.children_right[splits]] = tree.n_node_samples[splits]
    kept = parent_rows >= np.array(sizes)[:, None]
    # Nodes are numbered depth first, so the last kept node before a cut one is its nearest kept ancestor.
    ancestors = np.maximum.accumulate(kept * np.arange(tree.node_count), axis=1)
    return np.asarray(tree.value[ancestors[:, tree.apply(x)], 0])


def _average(arrays: Iterable[Array]) -> Array:
    total, count = np.zeros(()), 0
    for array in arrays:
        total, count = total + array, count + 1
    return total / count
