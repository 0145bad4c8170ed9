"""The metrics that score a model. To add one, define a `Metric` and list it in `METRICS`."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from tierbench.utils.arrays import Array

TASKS = ("classification", "regression")

# Takes terms with a value for each test row, and returns each term's total in every jackknife replicate.
ReplicateTotals = Callable[..., Array]


@dataclass(frozen=True)
class ScoreScale:
    """A scale of scores, with its `name` in tables and its `label` for readers."""

    name: str
    label: str
    chance: float
    perfect: float

    @property
    def span(self) -> float:
        """Return the change in score for one unit of goodness, which is negative where lower is better."""
        return self.perfect - self.chance

    @property
    def higher_is_better(self) -> bool:
        return self.span > 0

    def skill[Score: (float, Array)](self, score: Score) -> Score:
        """Return the score as goodness: 0 at chance, 1 when perfect, and negative when worse than chance."""
        return (score - self.chance) / self.span

    def score_at(self, skill: float) -> float:
        """Return the score that has this skill."""
        return self.chance + skill * self.span


@dataclass(frozen=True)
class Metric(ScoreScale):
    """A way to score the predictions for one task.

    Attributes:
        measure: Returns the score from the targets and predictions, or None where it is not defined.
        jackknife: Returns the score in every jackknife replicate.
        limits: The lowest and highest possible scores.
        explanation: The sentence that tells a reader what the scores mean.
        skill_formula, skill_name: How the report writes the score as goodness, and what it calls that.
    """

    task: str
    measure: Callable[[Array, Array], float | None]
    jackknife: Callable[[Array, Array, ReplicateTotals], Array]
    limits: tuple[float, float]
    explanation: str
    skill_formula: str
    skill_name: str


def auc(actual: Array, scores: Array) -> float | None:
    """Return the area under the ROC curve, or None where the rows hold one class.

    Binary `scores` are one number a row, for class 1. Multiclass scores have a column a class, and give the mean of
    one class against the rest, over the classes that the rows hold.
    """
    if scores.ndim == 1:
        return _binary_auc(actual == 1, scores)
    areas = [_binary_auc(actual == label, scores[:, label]) for label in range(scores.shape[1])]
    defined = [area for area in areas if area is not None]
    return float(np.mean(defined)) if defined else None


def _binary_auc(positive: Array, scores: Array) -> float | None:
    # Tuning calls this thousands of times a job, where scikit-learn's input checks would cost more than the sorting.
    hits, misses = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(hits) or not len(misses):
        return None
    doubled_wins = misses.searchsorted(hits, "left").sum() + misses.searchsorted(hits, "right").sum()
    return float(doubled_wins / (2 * len(hits) * len(misses)))


def _auc_replicates(actual: Array, scores: Array, totals: ReplicateTotals) -> Array:
    # A row's part is the share of the other class that it is ranked correctly against (DeLong).
    areas, parts = [], np.zeros(len(actual))
    for positive, own in one_vs_rest(actual, scores):
        ranks = np.unique(own, return_inverse=True)[1]
        hits, misses = (np.bincount(ranks, side) / side.sum() for side in (positive, ~positive))
        beats, beaten_by = misses.cumsum() - misses / 2, 1 - hits.cumsum() + hits / 2
        areas.append(area := np.sum(hits * beats))
        class_sizes = np.where(positive, positive.sum(), (~positive).sum())
        parts += (np.where(positive, beats[ranks], beaten_by[ranks]) - area) / class_sizes
    return stratified_replicates(actual, float(np.mean(areas)), parts / len(areas), totals)


def one_vs_rest(actual: Array, scores: Array) -> list[tuple[Array, Array]]:
    """Return the positive rows and their scores: once for two classes, or else for each class that is present."""
    if scores.ndim == 1:
        return [(actual == 1, scores)]
    return [(actual == label, scores[:, label]) for label in np.flatnonzero(np.bincount(actual))]


def stratified_replicates(actual: Array, share: float, parts: Array, totals: ReplicateTotals) -> Array:
    """Return replicates of a share from each row's part in it. Centring the parts by class stratifies them."""
    classes = actual.astype(np.intp)
    means = np.bincount(classes, parts) / np.bincount(classes).clip(min=1)
    (shifts,) = totals(parts - means[classes])
    return np.asarray(share + (shifts - shifts[0]))


def nmse(actual: Array, predicted: Array) -> float | None:
    """Return the mean squared error over the variance of `actual`, or None where it does not vary."""
    if not len(actual) or actual.min() == actual.max():
        return None
    return float(np.mean((actual - predicted) ** 2) / np.var(actual))


def _nmse_replicates(actual: Array, predicted: Array, totals: ReplicateTotals) -> Array:
    centred = actual - actual.mean()
    error, square, total, rows = totals((actual - predicted) ** 2, centred**2, centred, np.ones(len(actual)))
    spread = square - total**2 / rows.clip(min=1)
    return np.asarray(error / np.where(spread > 1e-12 * square, spread, np.nan))


AUC = Metric(
    name="auc",
    label="AUC",
    chance=0.5,
    perfect=1.0,
    task="classification",
    measure=auc,
    jackknife=_auc_replicates,
    limits=(0, 1),
    explanation="AUC runs from 0.5 for a guess to 1 for a perfect ranking.",
    skill_formula="2·AUC − 1",
    skill_name="Gini",
)
NMSE = Metric(
    name="nmse",
    label="NMSE",
    chance=1.0,
    perfect=0.0,
    task="regression",
    measure=nmse,
    jackknife=_nmse_replicates,
    limits=(0, math.inf),
    explanation="NMSE runs from 1 for a guess to 0 for no error.",
    skill_formula="1 − NMSE",
    skill_name="R²",
)
METRICS = {metric.name: metric for metric in (AUC, NMSE)}
GOODNESS = ScoreScale("goodness", "goodness", chance=0.0, perfect=1.0)


def metric_for(n_classes: int) -> Metric:
    """Return the metric for a target with so many classes, where 0 means regression."""
    return AUC if n_classes else NMSE


def task_metrics(names: Iterable[str] = ()) -> list[Metric]:
    """Return the metrics of each task in turn: those that are named, or else the one that `metric_for` picks."""
    named = [METRICS[name] for name in sorted(set(names))]
    usual = (metric_for(2), metric_for(0))
    return [metric for each in usual for metric in [own for own in named if own.task == each.task] or [each]]


def shared_scale(names: Iterable[str]) -> ScoreScale:
    """Return the named metric if there is only one, or else goodness, on which different metrics can be pooled."""
    first, *others = set(names)
    return GOODNESS if others else METRICS[first]
