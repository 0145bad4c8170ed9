"""What one dataset's saved test predictions say about the fitted models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import combinations

import numpy as np
import pandas as pd

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.estimate import Estimate
from tierbench.analysis.jobs import TASK_METRICS
from tierbench.analysis.metrics import AUC, Array, Metric
from tierbench.analysis.scores import TierScore, representatives
from tierbench.analysis.stats import bootstrap as boot

Predictions = Callable[[str, str], pd.DataFrame | None]

_ALWAYS_SHOWN = ("glm", "xgboost")
_NETS = ("mlp", "deep_mlp", "gru", "lstm")
_CLASS_PREFIX = "prediction_"


class BusinessUnit(Enum):
    CAUGHT = "Positive cases caught in the top 10%"
    CORRECT = "Rows given the right class"
    ERROR = "Typical error"


@dataclass(frozen=True)
class Model:
    """One fitted model, by the study's measure and in business units."""

    algorithm: str
    tier: str
    best_net: bool
    score: Estimate
    business: Estimate
    seconds: float


@dataclass(frozen=True)
class Resampled:
    """A dataset's bootstrap. `gains` are in goodness without its floor, keyed by (higher tier, lower tier)."""

    dataset: str
    metric: Metric
    unit: BusinessUnit
    test_rows: int
    gains: Mapping[tuple[str, str], Estimate]
    models: tuple[Model, ...]


@dataclass(frozen=True)
class _TestRows:
    actual: Array
    scores: Mapping[str, Array]
    unit: BusinessUnit


def resample_dataset(jobs: pd.DataFrame, rule: TierScore, predictions: Predictions) -> Resampled | None:
    """Bootstrap one dataset's main jobs, or return None if the predictions that it needs were not saved."""
    finished = jobs[~jobs["failed"]]
    if finished.empty or jobs["algorithm"].duplicated().any():
        return None
    dataset, metric = jobs["dataset"].iloc[0], TASK_METRICS[jobs["task"].iloc[0]]
    best_net = finished[finished["algorithm"].isin(_NETS)].nlargest(1, "cv_skill")["algorithm"].tolist()
    winners = representatives(jobs, TierScore.BEST)["algorithm"]
    shown = finished[finished["algorithm"].isin([*_ALWAYS_SHOWN, *best_net, *winners])]
    standing = representatives(jobs, rule)
    needed = sorted({*shown["algorithm"], *standing.loc[~standing["failed"], "algorithm"]})
    test = _load(dataset, needed, metric, predictions)
    if test is None:
        return None
    measure = boot.weighted_auc if metric is AUC else boot.weighted_nmse
    measures = {("score", name): measure(test.actual, test.scores[name]) for name in needed}
    measures |= {("business", name): _business(test, name) for name in shown["algorithm"]}
    draws = boot.bootstrap(measures, test.actual if metric is AUC else np.zeros(len(test.actual)))
    models = tuple(
        Model(
            name,
            tier,
            name in best_net,
            boot.percentile_interval(draws["score", name]),
            boot.percentile_interval(draws["business", name]),
            seconds,
        )
        for name, tier, seconds in shown[["algorithm", "tier", "seconds"]].itertuples(index=False)
    )
    skills = {name: (draws["score", name] - metric.chance) / (metric.perfect - metric.chance) for name in needed}
    return Resampled(dataset, metric, test.unit, len(test.actual), _gains(standing, skills), models)


def _gains(standing: pd.DataFrame, skills: Mapping[str, Array]) -> dict[tuple[str, str], Estimate]:
    failure = np.zeros(boot.DRAWS + 1)
    tiers = {}
    for tier, names in standing.groupby("tier", sort=False)["algorithm"]:
        members = np.array([skills.get(name, failure) for name in names])
        # As in the tier scores, one wild model must not decide a mean.
        tiers[tier] = members[0] if len(members) == 1 else members.clip(min=0).mean(axis=0)
    pairs = list(combinations(tiers, 2))
    return {(high, low): boot.percentile_interval(tiers[high] - tiers[low], len(pairs)) for low, high in pairs}


def _business(test: _TestRows, algorithm: str) -> boot.Measure:
    scores = test.scores[algorithm]
    if test.unit is BusinessUnit.CAUGHT:
        return boot.caught_in_top(test.actual, scores)
    if test.unit is BusinessUnit.CORRECT:
        return boot.weighted_mean(scores.argmax(axis=1) == test.actual)
    return boot.weighted_mean(abs(test.actual - scores))


def _load(dataset: str, algorithms: list[str], metric: Metric, predictions: Predictions) -> _TestRows | None:
    frames = {}
    for name in algorithms:
        if (frame := predictions(dataset, name)) is None:
            return None
        frames[name] = frame.sort_values("row", ignore_index=True)
    first = frames[algorithms[0]]
    if not all(frame[["row", "actual"]].equals(first[["row", "actual"]]) for frame in frames.values()):
        raise AnalysisError(f"The predictions for {dataset!r} are not all for the same test rows.")
    classes = [column for column in first if column.startswith(_CLASS_PREFIX)]
    scores = {name: frame[classes or "prediction"].to_numpy(float) for name, frame in frames.items()}
    if first["actual"].nunique() < 2 or not all(np.isfinite(values).all() for values in scores.values()):
        return None
    if classes:
        labels = pd.Index(classes).get_indexer(_CLASS_PREFIX + first["actual"].astype(str))
        return _TestRows(labels, scores, BusinessUnit.CORRECT)
    unit = BusinessUnit.CAUGHT if metric is AUC else BusinessUnit.ERROR
    return _TestRows(first["actual"].to_numpy(float), scores, unit)
