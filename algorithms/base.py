"""The base classes of all algorithms, built in or not, and the search space that each declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf
from typing import Any, Literal

import numpy as np
import pandas as pd

from tierbench.algorithms.data import Fold, Predictor, TrainingData
from tierbench.algorithms.fitted.linear import OnlyCandidate
from tierbench.algorithms.method import TrainingMethod
from tierbench.algorithms.preprocessing.encoding import SCALED, Encoding
from tierbench.algorithms.preprocessing.frames import FramePreprocessor
from tierbench.algorithms.preprocessing.pipeline import Preprocessor
from tierbench.algorithms.scale import DataScale
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

Params = Mapping[str, Any]
Space = Mapping[str, Iterable[Any]]

ManyPredictor = Callable[[Array], Iterable[Array]]


@dataclass(frozen=True)
class Range:
    """Rising values of a numeric hyperparameter. A plain list of values, by contrast, has no order.

    Attributes:
        values: What the grid tries. Other tuners try any number between the ends, or any integer if these all are.
        closed_below: Whether nothing useful lies below the first value. If not, a best value there is reported.
        closed_above: The same for the last value.
    """

    values: tuple[float, ...]
    closed_below: bool = False
    closed_above: bool = False

    def __iter__(self) -> Iterator[float]:
        return iter(self.values)

    def at_open_end(self, value: float) -> bool:
        lowest, highest = value <= self.values[0], value >= self.values[-1]
        return (lowest and not self.closed_below) or (highest and not self.closed_above)


def grid(space: Space) -> list[Params]:
    """Return every combination, with the last setting changing fastest."""
    return [dict(zip(space, values, strict=True)) for values in product(*space.values())]


def centre(space: Space) -> Params:
    """Return the middle value of each setting, for when no candidate can be scored."""
    choices = {name: list(values) for name, values in space.items()}
    return {name: values[len(values) // 2] for name, values in choices.items()}


def edges(space: Space, params: Params) -> list[str]:
    """Return the settings whose best value may lie outside the range that was tried."""
    return [name for name, values in space.items() if isinstance(values, Range) and values.at_open_end(params[name])]


@dataclass(frozen=True)
class FitContext:
    """What a fit may use: the job's seed, and a share of the full work, which is below 1 only in screening."""

    seed: int
    budget: float = 1.0


@dataclass(frozen=True)
class Trial:
    """A candidate's mean goodness over the folds, and the settings to refit it with."""

    params: Params
    skill: float


class Algorithm(ABC):
    """A learning algorithm. Subclasses write `space` and `fit`; the rest has defaults.

    A job encodes each of three folds with `encoding`, scores candidates from `space` on them, and calls `fit` with
    the best on all the training rows. The first paragraph of a subclass's docstring describes it in the report.

    Take all randomness from `context.seed`, and keep nothing learned from data on `self` or in a global. Raise `Skip`
    where the algorithm does not apply. To go faster, override `predict_many`, or set `screening_budget`. To learn from
    more rows than are held in memory, override `most_rows`, and read `train.parts()` in `fit`.
    """

    #: With "frame", `x` is the typed DataFrame.
    encoding: Encoding | Literal["frame"] = SCALED
    #: A numeric target is always divided by its standard deviation. False keeps its sign, for a log link.
    centres_target: bool = True
    #: Below 1, candidates are compared at this budget, and only the winner is scored at the full one.
    screening_budget: float = 1.0
    #: For jobs so short that first-call costs would show: each worker first runs `type(self)()` on made-up rows.
    rehearses: bool = False
    #: Whether the scores for classes are probabilities, so that accuracy and log loss mean something.
    gives_probabilities: bool = False
    #: Whether `fit` heeds `train.weights`. If not, the report says so.
    takes_weights: bool = False
    #: Whether its predictions were made elsewhere, and so are scored without an offset.
    is_given: bool = False

    @abstractmethod
    def space(self, data: DataView) -> Space:
        """Return the values to try for each hyperparameter, as a list or a `Range`.

        Args:
            data: The training rows, so that the values can depend on the task and the table's size.
        """

    @abstractmethod
    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        """Fit a model, and return a function from encoded rows to its predictions.

        A prediction is a number for each row, or a continuous score for each class. Of two, class 1's is enough.

        Args:
            train: The encoded rows to learn from.
            params: One value for each hyperparameter of `space`.
            context: The seed, and the share of the full work to do.
        """

    def predict_many(self, fold: Fold, candidates: Sequence[Params], context: FitContext) -> Iterable[Array]:
        """Return each candidate's predictions for `fold.held_out`, in order. Override it to share work between them.

        Args:
            fold: The rows to fit on, and those to predict for.
            candidates: The `params` of each model to fit.
            context: As for `fit`.
        """
        return (self.fit(fold.train, params, context)(fold.held_out) for params in candidates)

    def evaluate(self, folds: Sequence[Fold], candidates: Sequence[Params], context: FitContext) -> list[Trial]:
        """Return a trial for each candidate, in order."""
        skills = [[fold.skill(output) for output in self.predict_many(fold, candidates, context)] for fold in folds]
        means = np.mean(skills, axis=0)
        return [Trial(params, float(skill)) for params, skill in zip(candidates, means, strict=True)]

    def for_fold(self, params: Params, rows: int, share: float) -> Params:
        """Return the settings under which a fold's `rows`, a `share` of all, give scores on the final model's scale."""
        return params

    def make_preprocessor(self, table: pd.DataFrame, method: TrainingMethod) -> Preprocessor:
        """Return the unfitted preprocessing for a table with these columns. By default it applies `encoding`."""
        if self.encoding == "frame":
            return FramePreprocessor(table, method, self.centres_target)
        return Preprocessor(table, method, self.encoding, self.centres_target)

    def most_rows(self, scale: DataScale) -> float:
        """Return the most training rows that the refit can use. Above `scale.held_rows`, they come in parts.

        Args:
            scale: The table's size, and how many of its rows are held in memory at once.
        """
        return scale.held_rows

    def describe(self) -> str:
        """Return the algorithm's description for the report."""
        return " ".join((type(self).__doc__ or "").split("\n\n")[0].split())


class Scalable(Algorithm):
    """An algorithm whose `fit` reads `train.parts()`, and so can use any number of rows."""

    def most_rows(self, scale: DataScale) -> float:
        return inf


class PathAlgorithm(Algorithm):
    """An algorithm that fits many candidates at once, such as along a path of penalties. It writes `fit_many`."""

    @abstractmethod
    def fit_many(self, train: TrainingData, candidates: Sequence[Params], context: FitContext) -> ManyPredictor:
        """Return a function from encoded rows to each candidate's predictions, in order."""

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        return OnlyCandidate(self.fit_many(train, [params], context))

    def predict_many(self, fold: Fold, candidates: Sequence[Params], context: FitContext) -> Iterable[Array]:
        return self.fit_many(fold.train, candidates, context)(fold.held_out)
