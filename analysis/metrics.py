"""The study's measures of goodness."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tierbench.utils.arrays import Array


def auc(actual: Array, scores: Array) -> float | None:
    """Area under the ROC curve, or None where the rows hold one class.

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


def nmse(actual: Array, predicted: Array) -> float | None:
    """Mean squared error over the variance of `actual`, or None where it does not vary."""
    if not len(actual) or actual.min() == actual.max():
        return None
    return float(np.mean((actual - predicted) ** 2) / np.var(actual))


@dataclass(frozen=True)
class Metric:
    """A measure, with the two scores that give it a direction and a scale."""

    name: str
    measure: Callable[[Array, Array], float | None]
    chance: float
    perfect: float

    @property
    def higher_is_better(self) -> bool:
        return self.perfect > self.chance

    @property
    def label(self) -> str:
        return self.name.upper()

    def score_at(self, skill: float) -> float:
        return self.chance + skill * (self.perfect - self.chance)

    def skill(self, score: float) -> float:
        """Gini or R²: 0 at chance, 1 when perfect, negative when worse than chance."""
        return (score - self.chance) / (self.perfect - self.chance)


AUC = Metric("auc", auc, chance=0.5, perfect=1.0)
NMSE = Metric("nmse", nmse, chance=1.0, perfect=0.0)
METRICS = {metric.name: metric for metric in (AUC, NMSE)}


def metric_for(n_classes: int) -> Metric:
    return AUC if n_classes else NMSE
