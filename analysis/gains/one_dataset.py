"""Intervals from the test rows of a single dataset, for the tiers' gains and the main models' scores."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from tierbench.analysis.gains.paired import JobGroup, gain_from_rows
from tierbench.analysis.inputs.results import JOB, log_seconds, metric_of
from tierbench.analysis.metrics import Metric
from tierbench.analysis.scores.expected import rank_by_expected_goodness
from tierbench.analysis.scores.prediction_scan import BusinessUnit, JobReplicates, PredictionScan
from tierbench.analysis.scores.shortages import Shortage
from tierbench.analysis.scores.tiers import TierScoreRule, scoring_jobs
from tierbench.analysis.stats.intervals import jackknife_interval
from tierbench.analysis.stats.results import Estimate
from tierbench.utils.arrays import Array

_ALWAYS_SHOWN = ("glm", "xgboost")
_NETS = ("mlp", "deep_mlp", "gru", "lstm")


@dataclass(frozen=True)
class ModelScores:
    """One algorithm's score, result in business units and time, over the splits of a dataset."""

    algorithm: str
    tier: str
    best_net: bool
    score: Estimate
    business: Estimate
    seconds: float


@dataclass(frozen=True)
class DatasetIntervals:
    """What a dataset's test rows show.

    Attributes:
        gains: In goodness, by (higher tier, lower tier). With a `shortage` they have no intervals.
        business: Each tier's result in the `unit`, from the same jobs as its score.
        beats_a_guess: Whether any tier's interval leaves out a guess.
    """

    dataset: str
    metric: Metric
    unit: BusinessUnit
    test_rows: int
    splits: int
    gains: Mapping[tuple[str, str], Estimate]
    business: Mapping[str, float]
    beats_a_guess: bool
    shortage: Shortage | None


def dataset_intervals(jobs: pd.DataFrame, rule: TierScoreRule, scan: PredictionScan) -> DatasetIntervals | None:
    """Return the intervals for one dataset's main jobs, or None if the predictions that they need were not saved."""
    scoring, dataset, metric = scoring_jobs(jobs, rule), jobs["dataset"].iloc[0], metric_of(jobs)
    tiers = {tier: JobGroup(own, own, scan) for tier, own in scoring.groupby("tier", sort=False)}
    finished = {tier: _replicates(own, scan) for tier, own in scoring[~scoring["failed"]].groupby("tier")}
    if not finished or not all(finished.values()):
        return None
    skills = [np.array([each.skill for each in own]) for own in finished.values()]
    first = next(iter(finished.values()))[0]
    return DatasetIntervals(
        dataset=dataset,
        metric=metric,
        unit=first.unit,
        test_rows=first.test_rows,
        splits=jobs["split"].nunique(),
        gains={
            (high, low): gain_from_rows(tiers[low], tiers[high], len(tiers) - 1) for low, high in combinations(tiers, 2)
        },
        business={tier: float(np.mean([each.business[0] for each in own])) for tier, own in finished.items()},
        beats_a_guess=any(_is_above_zero(jackknife_interval([skill], len(skills))) for skill in skills),
        shortage=scan.shortages.get(dataset),
    )


def main_models(jobs: pd.DataFrame, scan: PredictionScan) -> Iterator[ModelScores]:
    """Yield the scores of each tier's winner on one dataset, of the best net, and of the usual yardsticks."""
    ranked, jobs = rank_by_expected_goodness(jobs), jobs[~jobs["failed"]]
    best_net = [name for name in ranked["algorithm"] if name in _NETS][:1]
    shown = jobs[jobs["algorithm"].isin([*_ALWAYS_SHOWN, *best_net, *ranked.drop_duplicates("tier")["algorithm"]])]
    for (_, tier, name), own in shown.groupby(["tier_rank", "tier", "algorithm"]):
        if splits := _replicates(own, scan):
            is_trusted = own["dataset"].iloc[0] not in scan.shortages
            most = math.inf if splits[0].unit is BusinessUnit.ERROR else 1
            score = _estimate(splits, lambda each: each.score, metric_of(own).limits, is_trusted)
            business = _estimate(splits, lambda each: each.business, (0, most), is_trusted)
            seconds = math.exp(log_seconds(own["seconds"]).mean())
            yield ModelScores(name, tier, name in best_net, score, business, seconds)


def _replicates(jobs: pd.DataFrame, scan: PredictionScan) -> list[JobReplicates]:
    """Return the replicates of all these jobs, or none if any job lacks them."""
    keys = [tuple(job) for job in jobs[JOB].to_numpy()]
    return [scan.replicates[key] for key in keys] if all(key in scan.replicates for key in keys) else []


def _is_above_zero(estimate: Estimate) -> bool:
    return (estimate.low if estimate.has_interval else estimate.value) > 0


def _estimate(
    splits: list[JobReplicates], part: Callable[[JobReplicates], Array], limits: tuple[float, float], is_trusted: bool
) -> Estimate:
    found = jackknife_interval([np.array([part(each) for each in splits])])
    if not (is_trusted and found.has_interval):
        return Estimate(found.value)
    return Estimate(found.value, max(found.low, limits[0]), min(found.high, limits[1]))
