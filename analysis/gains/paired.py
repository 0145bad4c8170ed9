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
from tierbench.analysis.scores.prediction_scan import Measured
from tierbench.analysis.scores.tiers import TierScore, representatives
from tierbench.analysis.stats import bootstrap as boot
from tierbench.analysis.stats.results import ALPHA, FEWEST_FOR_TESTS, Estimate
from tierbench.utils.arrays import Array


class Outcome(StrEnum):
    """What a gain's interval shows."""

    BETTER = "better"
    WORSE = "worse"
    SAME = "negligible"
    UNCLEAR = "unclear"
    UNTESTED = "no interval"


@dataclass(frozen=True)
class Arm:
    """On each split it scores the mean goodness of its `standing` jobs, and costs the time of all the `charged`."""

    standing: pd.DataFrame
    charged: pd.DataFrame
    measured: Measured

    def on(self, splits: pd.DataFrame) -> "Arm":
        """Only on the datasets and splits that `splits` has."""
        keys = splits[SPLIT].drop_duplicates()
        return Arm(self.standing.merge(keys), self.charged.merge(keys), self.measured)

    @property
    def goodness(self) -> pd.Series:
        """By dataset."""
        return self.standing.groupby(SPLIT)["goodness"].mean().groupby("dataset").mean()

    @property
    def seconds(self) -> float:
        return math.exp(log_seconds(self.charged.groupby(SPLIT)["seconds"].sum()).groupby("dataset").mean().mean())

    def draws(self) -> dict[str, Array] | None:
        """For each dataset, a row of draws of goodness for each split. None if any predictions are missing."""
        splits: dict[str, dict[str, list[Array]]] = {}
        for dataset, algorithm, split, name, failed in self.standing[[*JOB, "metric", "failed"]].to_numpy():
            metric, found = METRICS[name], self.measured.draws.get((dataset, algorithm, split))
            if not found and not failed:
                return None
            skill = metric.skill(found.score) if found else np.zeros(boot.DRAWS + 1)
            # As in the tier scores, one wild model must not decide a mean.
            floored = skill.clip(min=0) if len(self.standing) > 1 else skill
            splits.setdefault(dataset, {}).setdefault(split, []).append(floored)
        return {name: np.array([np.mean(own[key], axis=0) for key in sorted(own)]) for name, own in splits.items()}


@dataclass(frozen=True)
class Change:
    """From one arm to another: the gain in goodness, and the geometric mean seconds of each."""

    datasets: int
    scale: ScoreScale
    gain: Estimate
    seconds_before: float
    seconds_after: float

    @property
    def time_ratio(self) -> float:
        return self.seconds_after / self.seconds_before

    def outcome(self, margin: float) -> Outcome:
        gain = self.gain
        if not gain.has_interval:
            return Outcome.UNTESTED
        if -margin <= gain.low and gain.high <= margin:
            return Outcome.SAME
        return Outcome.BETTER if gain.low > 0 else Outcome.WORSE if gain.high < 0 else Outcome.UNCLEAR


def paired_change(before: Arm, after: Arm, comparisons: int = 1) -> Change:
    """With an interval across datasets if there are enough, or else from their test rows, if those were saved.

    Intervals have Bonferroni's correction for so many `comparisons`.
    """
    before, after = before.on(after.standing), after.on(before.standing)
    gains = (after.goodness - before.goodness).to_numpy()
    if len(gains) >= FEWEST_FOR_TESTS:
        gain = _across_datasets(gains, comparisons)
    else:
        gain = resampled_gain(before, after, comparisons) or Estimate(float(gains.mean()))
    return Change(len(gains), shared_scale(before.standing["metric"]), gain, before.seconds, after.seconds)


def resampled_gain(before: Arm, after: Arm, comparisons: int) -> Estimate | None:
    lower, upper = before.draws(), after.draws()
    if lower is None or upper is None:
        return None
    datasets = [boot.over_splits(upper[name] - lower[name]) for name in lower]
    return boot.percentile_interval(np.mean(datasets, axis=0), comparisons)


def _across_datasets(gains: Array, comparisons: int) -> Estimate:
    from scipy.special import stdtrit

    mean, error = float(gains.mean()), float(gains.std(ddof=1)) / math.sqrt(len(gains))
    reach = error * float(stdtrit(len(gains) - 1, 1 - ALPHA / (2 * comparisons)))
    return Estimate(mean, mean - reach, mean + reach, significant=abs(mean) > reach)


@dataclass(frozen=True)
class Ensemble:
    """`change` is from the tier's cross-validation winner, one of `rivals`, charged its own time alone.

    `tier_seconds` is what finding that winner cost. `weights` are means over the datasets and splits.
    """

    name: str
    tier: str
    rivals: tuple[str, ...]
    change: Change
    tier_seconds: float
    weights: Mapping[str, float]


def judge_ensembles(ensembles: pd.DataFrame, main: pd.DataFrame, measured: Measured) -> Iterator[Ensemble]:
    groups = ensembles.groupby(["tier_rank", "tier", "algorithm"])
    for (_, tier, name), own in groups:
        members = main[main["tier"] == tier]
        whole = Arm(representatives(members, TierScore.BEST), members, measured).on(own)
        if whole.standing.empty:
            continue
        winner = Arm(whole.standing, whole.standing, measured)
        change = paired_change(winner, Arm(own, own, measured), groups.ngroups)
        weights = pd.DataFrame(map(_weights, own.loc[~own["failed"], "params"])).fillna(0).mean()
        known = weights[weights.index.isin(members["algorithm"])].sort_values(ascending=False).to_dict()
        yield Ensemble(name, tier, tuple(winner.standing["algorithm"].unique()), change, whole.seconds, known)


def _weights(params: str) -> dict[str, float]:
    """A table from elsewhere may hold anything in `params`."""
    try:
        return {name: weight for name, weight in json.loads(params).items() if isinstance(weight, int | float)}
    except (ValueError, AttributeError, RecursionError):
        return {}
