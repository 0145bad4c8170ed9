"""The change between two groups of jobs on the same datasets and splits, such as an ensemble and its best member."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from tierbench.analysis.inputs.results import JOB, SPLIT, log_seconds
from tierbench.analysis.metrics import METRICS, ScoreScale, shared_scale
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.scores.tiers import TierScoreRule, scoring_jobs
from tierbench.analysis.stats import bootstrap as boot
from tierbench.analysis.stats.results import ALPHA, FEWEST_FOR_TESTS, Estimate
from tierbench.utils.arrays import Array


class GainOutcome(StrEnum):
    """The conclusion that a gain's interval supports."""

    BETTER = "better"
    WORSE = "worse"
    NEGLIGIBLE = "negligible"
    UNCLEAR = "unclear"
    UNTESTED = "no interval"


@dataclass(frozen=True)
class JobGroup:
    """Jobs compared as one. A split scores the mean of the `scoring` jobs, and takes the time of the `timed`."""

    scoring: pd.DataFrame
    timed: pd.DataFrame
    scan: PredictionScan

    def restrict_to(self, splits: pd.DataFrame) -> "JobGroup":
        """Return the group on only the datasets and splits that `splits` has."""
        keys = splits[SPLIT].drop_duplicates()
        return JobGroup(self.scoring.merge(keys), self.timed.merge(keys), self.scan)

    @property
    def goodness(self) -> pd.Series:
        """Return the mean goodness for each dataset."""
        return self.scoring.groupby(SPLIT)["goodness"].mean().groupby("dataset").mean()

    @property
    def seconds(self) -> float:
        return math.exp(log_seconds(self.timed.groupby(SPLIT)["seconds"].sum()).groupby("dataset").mean().mean())

    def draws(self) -> dict[str, Array] | None:
        """Return each dataset's draws of goodness, a row for each split, or None if any predictions are missing."""
        splits: dict[str, dict[str, list[Array]]] = {}
        for dataset, algorithm, split, name, failed in self.scoring[[*JOB, "metric", "failed"]].to_numpy():
            metric, found = METRICS[name], self.scan.bootstraps.get((dataset, algorithm, split))
            if not found and not failed:
                return None
            skill = metric.skill(found.score) if found else np.zeros(boot.DRAWS + 1)
            # As in the tier scores, one very bad model must not decide a mean.
            floored = skill.clip(min=0) if len(self.scoring) > 1 else skill
            splits.setdefault(dataset, {}).setdefault(split, []).append(floored)
        return {name: np.array([np.mean(own[key], axis=0) for key in sorted(own)]) for name, own in splits.items()}


@dataclass(frozen=True)
class PairedChange:
    """The gain in goodness from one group of jobs to another, and the geometric mean seconds of each."""

    datasets: int
    scale: ScoreScale
    gain: Estimate
    seconds_before: float
    seconds_after: float

    @property
    def time_ratio(self) -> float:
        return self.seconds_after / self.seconds_before

    def outcome(self, margin: float) -> GainOutcome:
        gain = self.gain
        if not gain.has_interval:
            return GainOutcome.UNTESTED
        if -margin <= gain.low and gain.high <= margin:
            return GainOutcome.NEGLIGIBLE
        return GainOutcome.BETTER if gain.low > 0 else GainOutcome.WORSE if gain.high < 0 else GainOutcome.UNCLEAR


def paired_change(before: JobGroup, after: JobGroup, comparisons: int = 1) -> PairedChange:
    """Return the change, with an interval across datasets if there are enough, or else from their test rows.

    Intervals have Bonferroni's correction for so many `comparisons`.
    """
    before, after = before.restrict_to(after.scoring), after.restrict_to(before.scoring)
    gains = (after.goodness - before.goodness).to_numpy()
    if len(gains) >= FEWEST_FOR_TESTS:
        gain = _t_interval(gains, comparisons)
    else:
        gain = bootstrap_gain(before, after, comparisons) or Estimate(float(gains.mean()))
    return PairedChange(len(gains), shared_scale(before.scoring["metric"]), gain, before.seconds, after.seconds)


def bootstrap_gain(before: JobGroup, after: JobGroup, comparisons: int) -> Estimate | None:
    lower, upper = before.draws(), after.draws()
    if lower is None or upper is None:
        return None
    datasets = [boot.over_splits(upper[name] - lower[name]) for name in lower]
    return boot.percentile_interval(np.mean(datasets, axis=0), comparisons)


def _t_interval(gains: Array, comparisons: int) -> Estimate:
    from scipy.special import stdtrit

    mean, error = float(gains.mean()), float(gains.std(ddof=1)) / math.sqrt(len(gains))
    half_width = error * float(stdtrit(len(gains) - 1, 1 - ALPHA / (2 * comparisons)))
    return Estimate(mean, mean - half_width, mean + half_width, significant=abs(mean) > half_width)


@dataclass(frozen=True)
class EnsembleGain:
    """An ensemble's `change` from its tier's cross-validation winner, which is one of `rivals`.

    `tier_seconds` is the time of the whole tier. `weights` are means over the datasets and splits.
    """

    name: str
    tier: str
    rivals: tuple[str, ...]
    change: PairedChange
    tier_seconds: float
    weights: Mapping[str, float]


def ensemble_gains(ensembles: pd.DataFrame, main: pd.DataFrame, scan: PredictionScan) -> Iterator[EnsembleGain]:
    groups = ensembles.groupby(["tier_rank", "tier", "algorithm"])
    for (_, tier, name), own in groups:
        members = main[main["tier"] == tier]
        whole = JobGroup(scoring_jobs(members, TierScoreRule.BEST), members, scan).restrict_to(own)
        if whole.scoring.empty:
            continue
        winner = JobGroup(whole.scoring, whole.scoring, scan)
        change = paired_change(winner, JobGroup(own, own, scan), groups.ngroups)
        weights = pd.DataFrame(map(_weights, own.loc[~own["failed"], "params"])).fillna(0).mean()
        known = weights[weights.index.isin(members["algorithm"])].sort_values(ascending=False).to_dict()
        yield EnsembleGain(name, tier, tuple(winner.scoring["algorithm"].unique()), change, whole.seconds, known)


def _weights(params: str) -> dict[str, float]:
    """Return the numbers in `params`, which may hold anything in a table from elsewhere."""
    try:
        return {name: weight for name, weight in json.loads(params).items() if isinstance(weight, int | float)}
    except (ValueError, AttributeError, RecursionError):
        return {}
