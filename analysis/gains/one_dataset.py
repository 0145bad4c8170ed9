"""Bootstrap the tiers' gains and the main models' scores on a single dataset."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from tierbench.analysis.gains.paired import JobGroup, bootstrap_gain
from tierbench.analysis.inputs.results import JOB, log_seconds
from tierbench.analysis.metrics import METRICS, Metric
from tierbench.analysis.scores.prediction_scan import BusinessUnit, PredictionScan
from tierbench.analysis.scores.tiers import TierScoreRule, scoring_jobs
from tierbench.analysis.stats import bootstrap as boot
from tierbench.analysis.stats.results import Estimate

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
class DatasetBootstrap:
    """A dataset's bootstrap. `gains` are in goodness, keyed by (higher tier, lower tier)."""

    dataset: str
    metric: Metric
    unit: BusinessUnit
    test_rows: int
    splits: int
    gains: Mapping[tuple[str, str], Estimate]
    models: tuple[ModelScores, ...]


def bootstrap_dataset(jobs: pd.DataFrame, rule: TierScoreRule, scan: PredictionScan) -> DatasetBootstrap | None:
    """Bootstrap one dataset's main jobs, or return None if the predictions that it needs were not saved."""
    finished = jobs[~jobs["failed"]]
    nets = finished[finished["algorithm"].isin(_NETS)].groupby("algorithm")["cv_skill"].mean()
    best_net = list(nets.nlargest(1).index)
    winners = scoring_jobs(jobs, TierScoreRule.BEST)["algorithm"]
    shown = finished[finished["algorithm"].isin([*_ALWAYS_SHOWN, *best_net, *winners])]
    if shown.empty or not all(tuple(job) in scan.bootstraps for job in shown[JOB].to_numpy()):
        return None
    tiers = {tier: JobGroup(own, own, scan) for tier, own in scoring_jobs(jobs, rule).groupby("tier", sort=False)}
    pairs, gains = list(combinations(tiers, 2)), {}
    for low, high in pairs:
        if (gain := bootstrap_gain(tiers[low], tiers[high], len(pairs))) is None:
            return None
        gains[high, low] = gain
    by_algorithm = shown.groupby(["tier_rank", "algorithm"])
    first = scan.bootstraps[tuple(shown[JOB].iloc[0])]
    return DatasetBootstrap(
        dataset=jobs["dataset"].iloc[0],
        metric=METRICS[jobs["metric"].iloc[0]],
        unit=first.unit,
        test_rows=first.test_rows,
        splits=jobs["split"].nunique(),
        gains=gains,
        models=tuple(_model_scores(own, name in best_net, scan) for (_, name), own in by_algorithm),
    )


def _model_scores(splits: pd.DataFrame, best_net: bool, scan: PredictionScan) -> ModelScores:
    draws = [scan.bootstraps[tuple(job)] for job in splits[JOB].to_numpy()]
    score = boot.percentile_interval(boot.over_splits(np.array([each.score for each in draws])))
    business = boot.percentile_interval(boot.over_splits(np.array([each.business for each in draws])))
    seconds = math.exp(log_seconds(splits["seconds"]).mean())
    return ModelScores(splits["algorithm"].iloc[0], splits["tier"].iloc[0], best_net, score, business, seconds)
