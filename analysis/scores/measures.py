"""Further measures of a job's test predictions, which are reported but decide nothing."""

import math
import re
from dataclasses import dataclass

import numpy as np

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.inputs.predictions import SavedPredictions, chance_in_top
from tierbench.analysis.inputs.results import as_percent
from tierbench.analysis.measuring import log_loss, mae, one_vs_rest, rmse
from tierbench.utils.arrays import Array, weighted
from tierbench.utils.formatting import count

AT_TOP = ("precision_at_k", "recall_at_k", "hit_rate_at_k", "lift_at_k")
CLASSIFICATION = ("accuracy", "log_loss", "k", *AT_TOP)
REGRESSION = ("rmse", "mae", "mae_percent_of_range")


@dataclass(frozen=True)
class TopK:
    """The number of highest scored test rows to act on: a share of them if under 1, and otherwise a count."""

    size: float

    @classmethod
    def parse(cls, given: str | float) -> TopK:
        if match := re.fullmatch(r"(\d*\.?\d+) ?(%?)", str(given).strip()):
            size = float(match[1]) / (100 if match[2] else 1)
            if 0 < size < 1 or (size >= 1 and size.is_integer() and not match[2]):
                return cls(size)
        raise AnalysisError(
            f"Top cannot be {given!r}: give a number of rows, as in 100, or a share under 100%, as in 5%."
        )

    def n_rows(self, rows: int) -> int:
        return max(1, round(self.size * rows)) if self.size < 1 else min(rows, int(self.size))

    def describe(self) -> str:
        """Return the rows as a phrase, such as "10% of rows" or "100 rows"."""
        return f"{self} of rows" if self.size < 1 else count(int(self.size), "row")

    def __str__(self) -> str:
        return as_percent(self.size) if self.size < 1 else f"{self.size:.0f}"


def regression_measures(test: SavedPredictions) -> dict[str, float]:
    rows, span = (test.actual, test.scores, test.weights), np.ptp(test.actual)
    values = (rmse(*rows), mae(*rows), 100 * mae(*rows) / span if span else math.nan)
    return dict(zip(REGRESSION, values, strict=True))


def classification_measures(test: SavedPredictions, top: TopK) -> dict[str, float]:
    """Return the measures that are defined. With several classes, those at the top k are one-vs-rest means."""
    places, classes = top.n_rows(len(test.actual)), one_vs_rest(test.actual, test.scores)
    found: dict[str, float] = {"k": places}
    if at_top := [_at_top(positive, scores, places, test.weights) for positive, scores in classes if positive.any()]:
        found |= zip(AT_TOP, np.mean(at_top, axis=0), strict=True)
    # A single score that is not a probability has no known threshold.
    if test.probabilities or test.scores.ndim > 1:
        found["accuracy"] = np.average(is_correct(test), weights=test.weights)
    if test.probabilities:
        found["log_loss"] = log_loss(test.actual, test.scores, test.weights)
    return found


def is_correct(test: SavedPredictions) -> Array:
    return np.asarray((test.scores > 0.5 if test.scores.ndim == 1 else test.scores.argmax(axis=1)) == test.actual)


def _at_top(positive: Array, scores: Array, places: int, weights: Array | None) -> tuple[float, float, float, float]:
    chances, cases = chance_in_top(scores, places, weights), weighted(positive, weights)
    found = chances @ cases
    return found / places, found / cases.sum(), _hit_rate(positive, chances), found / places / cases.mean()


def _hit_rate(positive: Array, chances: Array) -> float:
    """Return the chance that the top holds a positive row, when ties at the cut are broken at random."""
    if np.isclose(chances[positive], 1).any():
        return 1.0
    tied = (chances > 0) & (chances < 1)
    taken = np.arange(round(chances[tied].sum()))
    return float(1 - np.prod(((tied & ~positive).sum() - taken).clip(min=0) / (tied.sum() - taken)))
