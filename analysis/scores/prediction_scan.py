"""Measure a study's saved predictions in one pass, with only one job's in memory at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.inputs.context import DEFAULT_TOP
from tierbench.analysis.inputs.predictions import PredictionLoader, SavedPredictions
from tierbench.analysis.inputs.results import JOB
from tierbench.analysis.metrics import METRICS, Metric
from tierbench.analysis.scores import measures
from tierbench.analysis.scores.measures import TopK
from tierbench.analysis.stats import bootstrap as boot
from tierbench.utils.arrays import Array

_DEFAULT_TOP = TopK.parse(DEFAULT_TOP)
_MOST_TRACKED_ROWS = 50_000
_FEWEST_GROUPS, _MANY_GROUPS = 5, 100


class BusinessUnit(Enum):
    """A result in a business's terms. The value is its column heading."""

    CAUGHT = "Positive cases caught in the top {top}"
    CORRECT = "Rows given the right class"
    ERROR = "Typical error"


@dataclass(frozen=True)
class JobBootstrap:
    """A job's bootstrap draws, of its score and of its result in business units."""

    score: Array
    business: Array
    unit: BusinessUnit
    test_rows: int


@dataclass
class PredictionScan:
    """The measures of saved predictions. `variation` is by dataset and algorithm, `test_sets` by dataset and split.

    `grouped` are the datasets whose rows were drawn in whole groups, and `missing` counts jobs without predictions.
    """

    top: TopK = _DEFAULT_TOP
    rows: list[dict[str, Any]] = field(default_factory=list)
    bootstraps: dict[tuple[str, str, str], JobBootstrap] = field(default_factory=dict)
    variation: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)
    test_sets: dict[tuple[str, str], int] = field(default_factory=dict)
    grouped: set[str] = field(default_factory=set)
    missing: int = 0

    @property
    def table(self) -> pd.DataFrame:
        """Return a row for each job, with the measures that any of them has."""
        columns = ["dataset", "task", "tier", "algorithm", "split", *measures.CLASSIFICATION, *measures.REGRESSION]
        return pd.DataFrame(self.rows, columns=columns).dropna(axis="columns", how="all")


def scan_predictions(
    jobs: pd.DataFrame, predictions: PredictionLoader | None, top: TopK = _DEFAULT_TOP, *, resample: bool
) -> PredictionScan:
    """Measure the full variants that finished. With `resample`, bootstrap them too."""
    scan = PredictionScan(top)
    if predictions is None:
        return scan
    finished = jobs[(jobs["axis"] == "full") & jobs["scored"] & ~jobs["failed"]]
    models: dict[tuple[str, str], list[dict[str, Any]]] = {}
    ordered = finished.sort_values(["dataset", "tier_rank", "ensemble", "algorithm"], kind="stable")
    for job in ordered[[*JOB, "task", "tier", "metric"]].to_dict("records"):
        models.setdefault((job["dataset"], job["algorithm"]), []).append(job)
    for model, splits in models.items():
        row_variation = _RowVariation()
        for job in splits:
            test = predictions(*model, int(job["split"]))
            if test is None or not np.isfinite(test.scores).all():
                scan.missing += 1
                continue
            _measure_job(scan, job, test, resample)
            if len(splits) > 1:
                row_variation.add(test)
        if row_variation.splits > 1:
            scan.variation[model] = row_variation.variation()
    return scan


def _measure_job(scan: PredictionScan, job: Mapping[str, Any], test: SavedPredictions, resample: bool) -> None:
    dataset, metric, test_set = job["dataset"], METRICS[job["metric"]], test.test_set
    classifies = job["task"] == "classification"
    if scan.test_sets.setdefault((dataset, job["split"]), test_set) != test_set:
        raise AnalysisError(f"The predictions for {dataset!r} are not all for the same test rows.")
    values = measures.classification_measures(test, scan.top) if classifies else measures.regression_measures(test)
    scan.rows.append({**job, **values})
    if not resample or not np.ptp(test.actual):
        return
    groups = 0 if np.array_equal(test.groups, test.rows) else len(pd.unique(test.groups))
    if groups >= _FEWEST_GROUPS:
        scan.grouped.add(dataset)
    draws = _bootstrap_job(test if groups >= _FEWEST_GROUPS else replace(test, groups=test.rows), metric, scan.top)
    if _FEWEST_GROUPS <= groups < _MANY_GROUPS:
        score = boot.widen_for_groups(draws.score, groups).clip(*metric.limits)
        business = boot.widen_for_groups(draws.business, groups).clip(0, 1 if classifies else math.inf)
        draws = replace(draws, score=score, business=business)
    scan.bootstraps[dataset, job["algorithm"], job["split"]] = draws


def _bootstrap_job(test: SavedPredictions, metric: Metric, top: TopK) -> JobBootstrap:
    rows = len(test.actual)
    if metric.task == "regression":
        unit, business = BusinessUnit.ERROR, boot.mean_draws(test, abs(test.actual - test.scores))
    elif test.scores.ndim == 1:
        unit, business = BusinessUnit.CAUGHT, boot.recall_draws(test, top.n_rows(rows))
    else:
        unit, business = BusinessUnit.CORRECT, boot.accuracy_draws(test, measures.is_correct(test))
    return JobBootstrap(boot.score_draws(test, metric), business, unit, rows)


class _RowVariation:
    """The running moments of each row's predictions over the splits. A large table is sampled, alike in each split."""

    def __init__(self) -> None:
        self.splits, self._blocks = 0, 0.0
        self._moments = pd.DataFrame()
        self._between_rows = 0.0
        self._origin: Array | float = 0.0

    def add(self, test: SavedPredictions) -> None:
        scores = test.scores.reshape(len(test.rows), -1)
        if not self.splits:
            self._blocks, self._origin = boot.BLOCKS * _MOST_TRACKED_ROWS / len(scores), scores.mean(axis=0)
        kept = boot.blocks_of(test.rows) < self._blocks
        centred = scores[kept] - self._origin
        moments = pd.DataFrame(np.c_[np.ones(len(centred)), (centred**2).sum(axis=1), centred], test.rows[kept])
        self._moments = self._moments.add(moments, fill_value=0) if self.splits else moments
        self._between_rows += (scores - scores[0]).var(axis=0).mean()
        self.splits += 1

    def variation(self) -> tuple[float, float]:
        """Return the standard deviation of one row's predictions, and that as a share of the one between rows."""
        moments = self._moments.to_numpy()
        tested, squares, sums = moments[:, 0], moments[:, 1], moments[:, 2:]
        if not (repeats := (tested - 1).sum() * sums.shape[1]):
            return math.nan, math.nan
        within = math.sqrt(max(0, (squares - (sums**2).sum(axis=1) / tested).sum()) / repeats)
        return within, within / math.sqrt(self._between_rows / self.splits) if self._between_rows else math.nan
