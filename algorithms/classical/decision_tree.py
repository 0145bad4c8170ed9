"""A single decision tree."""

from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tierbench.algorithms.base import Algorithm, FitContext, Params, Range, Space
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.algorithms.fitted.trees import Tree, TreeModel, TreeSum
from tierbench.algorithms.preprocessing.encoding import TREES
from tierbench.datasets.sampling.view import DataView


class DecisionTree(Algorithm):
    """One CART tree on raw numbers with their gaps, and categories ordered by their mean target."""

    encoding = TREES
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        return {
            "criterion": ["gini", "entropy"] if data.n_classes else ["squared_error", "poisson"],
            "max_depth": Range((3, 6, 10, 30), closed_below=True, closed_above=True),
            "min_samples_leaf": Range((2, 8, 32, 128), closed_below=True),
        }

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        # scikit-learn cannot look for gaps in a read-only array.
        x = train.x.copy(order="F")
        kind = DecisionTreeClassifier if train.n_classes else DecisionTreeRegressor
        # The Poisson criterion, which suits a long right tail, takes no negative target.
        lowest = 0 if train.n_classes else train.y.min()
        tree = kind(**params, random_state=context.seed).fit(x, train.y - lowest, train.weights).tree_
        return TreeModel([TreeSum.of([Tree.from_sklearn(tree)])], lowest)
