"""The contract that every algorithm keeps, built in or not."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from tierbench.algorithms.encoding import SCALED, Encoding
from tierbench.algorithms.samples import Fold, Predictor, Sample
from tierbench.algorithms.scale import Scale
from tierbench.algorithms.space import Params, Space
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

ManyPredictor = Callable[[Array], Iterable[Array]]


@dataclass(frozen=True)
class Effort:
    """What a fit may use: the job's seed, and a share of the full work, which is below 1 only in screening."""

    seed: int
    budget: float = 1.0


@dataclass(frozen=True)
class Trial:
    """A candidate's mean Gini or R² over the folds, and the settings to refit it with."""

    params: Params
    skill: float


class Algorithm(ABC):
    """A learning algorithm. Subclasses write `space` and `fit`; the rest has defaults.

    A job encodes each of three folds with `encoding`, scores candidates from `space` on them, and calls `fit` with
    the best on all the training rows. The first paragraph of a subclass's docstring describes it in the report.

    Take all randomness from `effort.seed`, and keep nothing learned from data on `self` or in a global. Raise `Skip`
    where the algorithm does not apply. To go faster, override `predict_many`, or set `screening_budget`. To learn from
    more rows than are held in memory, override `most_rows`, and read `train.parts()` in `fit`.
    """

    encoding: Encoding = SCALED
    #: A numeric target is always divided by its standard deviation. False keeps its sign, for a log link.
    centres_target: bool = True
    #: Below 1, candidates are compared at this budget, and only the winner is scored at the full one.
    screening_budget: float = 1.0
    #: For jobs so short that first-call costs would show: each worker first runs `type(self)()` on made-up rows.
    rehearses: bool = False
    #: Whether the scores for classes are probabilities, so that accuracy and log loss mean something.
    gives_probabilities: bool = False

    @abstractmethod
    def space(self, data: DataView) -> Space:
        """The values to try for each setting, on these training rows."""

    @abstractmethod
    def fit(self, train: Sample, params: Params, effort: Effort) -> Predictor:
        """A function from encoded rows to predictions: a number a row, or a continuous score for each class.

        For two classes, the score for class 1 is enough.
        """

    def predict_many(self, fold: Fold, candidates: Sequence[Params], effort: Effort) -> Iterable[Array]:
        """Each candidate's predictions for `fold.held_out`, in order. Override it to share work between them."""
        return (self.fit(fold.train, params, effort)(fold.held_out) for params in candidates)

    def evaluate(self, folds: Sequence[Fold], candidates: Sequence[Params], effort: Effort) -> list[Trial]:
        """A trial for each candidate, in order."""
        skills = [[fold.skill(output) for output in self.predict_many(fold, candidates, effort)] for fold in folds]
        means = np.mean(skills, axis=0)
        return [Trial(params, float(skill)) for params, skill in zip(candidates, means, strict=True)]

    def most_rows(self, scale: Scale) -> float:
        """The most training rows that the refit can use. Above `scale.held_rows`, they come in parts."""
        return scale.held_rows

    def describe(self) -> str:
        return " ".join((type(self).__doc__ or "").split("\n\n")[0].split())


class Scalable(Algorithm):
    """An algorithm whose `fit` reads `train.parts()`, and so can use any number of rows."""

    def most_rows(self, scale: Scale) -> float:
        return inf


class PathAlgorithm(Algorithm):
    """An algorithm for which one fit is a path of one candidate, so that it writes only `space` and `fit_many`."""

    @abstractmethod
    def fit_many(self, train: Sample, candidates: Sequence[Params], effort: Effort) -> ManyPredictor:
        """A function from encoded rows to each candidate's predictions, in order."""

    def fit(self, train: Sample, params: Params, effort: Effort) -> Predictor:
        predict = self.fit_many(train, [params], effort)
        return lambda x: next(iter(predict(x)))

    def predict_many(self, fold: Fold, candidates: Sequence[Params], effort: Effort) -> Iterable[Array]:
        return self.fit_many(fold.train, candidates, effort)(fold.held_out)
