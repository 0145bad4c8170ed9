"""The change between two groups of jobs on the same datasets and splits, such as an ensemble and its best member."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from tierbench.analysis.inputs.results import JOB, SPLIT, log_seconds
from tierbench.analysis.metrics import ScoreScale, shared_scale
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.scores.tiers import TierScoreRule, scoring_jobs
from tierbench.analysis.stats.intervals import jackknife_interval, mean_interval
from tierbench.analysis.stats.jackknife import BLOCKS
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, Estimate
from tierbench.utils.arrays import Array

# A model this far below a guess would have goodness 0 on any test rows.
_HOPELESS_SKILL = -0.5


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

    def restrict_to(self, splits: pd.DataFrame) -> JobGroup:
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

    @cached_property
    def replicates(self) -> dict[str, Array] | None:
        """Return each dataset's replicates of goodness, a row for each split, or None if predictions are missing."""
        splits: dict[str, dict[str, list[Array]]] = {}
        for dataset, algorithm, split, failed in self.scoring[[*JOB, "failed"]].to_numpy():
            found = self.scan.replicates.get((dataset, algorithm, split))
            if not found and not failed:
                return None
            skill = found.skill if found else np.zeros(BLOCKS + 1)
            # Goodness has a floor, but a model that is just under it might be above it on other rows.
            goodness = skill - min(skill[0], 0) if skill[0] > _HOPELESS_SKILL else np.zeros(BLOCKS + 1)
            splits.setdefault(dataset, {}).setdefault(split, []).append(goodness)
        return {name: np.array([np.mean(own[key], axis=0) for key in sorted(own)]) for name, own in splits.items()}


@dataclass(frozen=True)
class PairedChange:
    """The gain in goodness from one group of jobs to another, the first's goodness, and geometric mean seconds."""

    datasets: int
    scale: ScoreScale
    gain: Estimate
    goodness_before: float
    seconds_before: float
    seconds_after: float

    @property
    def scores(self) -> tuple[float, float]:
        """Return the score before and after, on the change's scale."""
        return self.scale.score_at(self.goodness_before), self.scale.score_at(self.goodness_before + self.gain.value)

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
    is_across = len(gains) >= FEWEST_FOR_TESTS
    gain = mean_interval(gains, comparisons) if is_across else gain_from_rows(before, after, comparisons)
    scale = shared_scale(before.scoring["metric"])
    return PairedChange(len(gains), scale, gain, float(before.goodness.mean()), before.seconds, after.seconds)


def gain_from_rows(before: JobGroup, after: JobGroup, comparisons: int) -> Estimate:
    """Return the gain, with an interval from the test rows unless their predictions are missing or they are too few."""
    lower, upper = before.replicates, after.replicates
    if lower is None or upper is None or any(name in before.scan.shortages for name in lower):
        return Estimate(float((after.goodness - before.goodness).mean()))
    gain = jackknife_interval([upper[name] - lower[name] for name in lower], comparisons)
    if not gain.has_interval:
        return gain
    # Goodness is never under 0, so a lead over a model that is no better than a guess is only as sure as the leader.
    least_before, least_after = (
        max(jackknife_interval([*each.values()], comparisons).low, 0) for each in (lower, upper)
    )
    return Estimate(gain.value, min(gain.low, least_after), max(gain.high, -least_before))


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
    except ValueError, AttributeError, RecursionError:
        return {}
