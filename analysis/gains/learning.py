"""Learning curves: each tier's goodness and time against the training rows, and from where it pays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tierbench.analysis.gains.paired import JobGroup, gain_from_rows
from tierbench.analysis.gains.tiers import TierComparison
from tierbench.analysis.inputs.complete_jobs import CompleteJobs
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.scores.tiers import TierScoreRule, TierScores, scoring_jobs
from tierbench.analysis.stats.intervals import mean_interval
from tierbench.analysis.stats.results import ALPHA, Estimate

FEWEST_DRAWS = 3


@dataclass(frozen=True)
class CurvePoint:
    """A tier at one share of the rows, with its gain over the baseline. `rows` and `seconds` are geometric means."""

    fraction: float
    rows: float
    goodness: float
    seconds: float
    gain: Estimate


@dataclass(frozen=True)
class LearningCurve:
    """A tier's points, from the fewest rows."""

    tier: str
    margin: float
    points: Sequence[CurvePoint]

    @property
    def pays_from(self) -> int | None:
        """Return the first point from which on the gain is above the margin, and its interval above zero."""
        fails = [
            place for place, each in enumerate(self.points) if each.gain.value <= self.margin or each.gain.low <= 0
        ]
        first = fails[-1] + 1 if fails else 0
        return first if first < len(self.points) else None

    @property
    def short_until(self) -> int | None:
        """Return the last point at which the whole interval is under the margin."""
        return max((place for place, each in enumerate(self.points) if each.gain.high <= self.margin), default=None)

    @property
    def break_even(self) -> float | None:
        """Return the rows at which the gain crosses the margin, if it is shown both to fall short and to pay."""
        if (first := self.pays_from) is None or (last := self.short_until) is None:
            return None
        between = self.points[last : first + 1]
        gains = np.maximum.accumulate([each.gain.value for each in between])
        return math.exp(np.interp(self.margin, gains, np.log([each.rows for each in between])))


def learning_curves(
    complete: CompleteJobs, scores: TierScores, overall: TierComparison, rule: TierScoreRule, scan: PredictionScan
) -> list[LearningCurve]:
    """Return each tier's curve over the draws of rows and the full variant, on the datasets that have them all."""
    jobs, cell = complete.rows, ["dataset", "fraction"]
    # Draws are tested on the rows of the first split.
    jobs = jobs[(jobs["axis"] != "columns") & (jobs["split"] == jobs.groupby("dataset")["split"].transform("min"))]
    jobs = jobs[jobs.groupby("dataset")["fraction"].transform("nunique") == jobs["fraction"].nunique()]
    sizes = jobs.groupby(cell)["n_train"].mean()
    if jobs["fraction"].nunique() < 2 or not (sizes > 0).all():
        return []
    rows, datasets = np.exp(np.log(sizes).groupby("fraction").mean()), jobs["dataset"].nunique()
    draws = scores.resamples.merge(jobs[[*cell, "split", "axis"]].drop_duplicates())
    goodness = draws.pivot(index=[*cell, "repeat"], columns="tier", values="goodness")
    means = draws.groupby([*cell, "tier"])[["goodness", "log_seconds"]].mean().groupby(["fraction", "tier"]).mean()
    comparisons, full = max(len(overall.tiers) - 1, 1), scoring_jobs(jobs[jobs["axis"] == "full"], rule)

    def curve(tier: str) -> LearningCurve:
        gains, points = goodness[tier] - goodness[overall.baseline], []
        from_rows = Estimate(0.0)
        if datasets == 1 and len(full) and tier != overall.baseline:
            sides = (full[full["tier"] == each] for each in (overall.baseline, tier))
            before, after = (JobGroup(own, own, scan) for own in sides)
            from_rows = gain_from_rows(before, after, comparisons)
        for fraction, own in gains.groupby("fraction"):
            if tier == overall.baseline:
                gain = Estimate(0.0)
            elif fraction == 1 and datasets == overall.datasets:
                gain = overall.gain(tier)
            elif datasets == 1:
                gain = _over_draws(own, from_rows, comparisons)
            else:
                gain = mean_interval(own.groupby("dataset").mean().to_numpy(), comparisons)
            level, log_seconds = means.loc[fraction, tier]
            points.append(CurvePoint(fraction, rows[fraction], level, math.exp(log_seconds), gain))
        return LearningCurve(tier, overall.margin, points)

    return list(map(curve, overall.finished_tiers))


def _over_draws(gains: pd.Series, from_rows: Estimate, comparisons: int) -> Estimate:
    """Return one dataset's mean gain. Its draws share test rows, for which the full variant's interval stands."""
    from scipy.special import stdtrit

    mean = float(gains.mean())
    if len(gains) < FEWEST_DRAWS or not from_rows.has_interval:
        return Estimate(mean)
    of_draws = stdtrit(len(gains) - 1, ALPHA / (2 * comparisons)) * gains.sem()
    low, high = (math.hypot(end - from_rows.value, of_draws) for end in (from_rows.low, from_rows.high))
    return Estimate(mean, mean - low, mean + high)
