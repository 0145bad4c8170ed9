"""Measure a study's saved predictions in one pass, with only one job's in memory at a time."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.inputs.context import DEFAULT_TOP
from tierbench.analysis.inputs.predictions import PredictionLoader, SavedPredictions
from tierbench.analysis.inputs.results import JOB, metrics_in
from tierbench.analysis.metrics import Metric
from tierbench.analysis.scores import measures
from tierbench.analysis.scores.measures import TopK
from tierbench.analysis.scores.money import Earnings, earnings
from tierbench.analysis.scores.shortages import Shortage, TestedRows
from tierbench.analysis.stats import jackknife
from tierbench.utils.arrays import Array

_DEFAULT_TOP = TopK.parse(DEFAULT_TOP)
_MOST_TRACKED_ROWS = 50_000


class BusinessUnit(Enum):
    """A result in a business's terms. The value is its column heading."""

    CAUGHT = "Positive cases caught in the top {top}"
    CORRECT = "Rows given the right class"
    ERROR = "Typical error"


@dataclass(frozen=True)
class JobReplicates:
    """A job's jackknife replicates, of its score, its unfloored goodness and its result in business units."""

    score: Array
    skill: Array
    business: Array
    unit: BusinessUnit
    test_rows: int


@dataclass
class PredictionScan:
    """The measures of saved predictions. `variation` is by dataset and algorithm, `test_sets` by dataset and split.

    `ties` has the kinds of dependence that a dataset's replicates allow for. `missing` counts jobs without predictions.
    """

    top: TopK = _DEFAULT_TOP
    rows: list[dict[str, Any]] = field(default_factory=list)
    replicates: dict[tuple[str, str, str], JobReplicates] = field(default_factory=dict)
    variation: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)
    test_sets: dict[tuple[str, str], int] = field(default_factory=dict)
    ties: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    shortages: dict[str, Shortage] = field(default_factory=dict)
    money: dict[tuple[str, str, str], Earnings] = field(default_factory=dict)
    missing: int = 0

    @property
    def table(self) -> pd.DataFrame:
        """Return a row for each job, with the measures that any of them has."""
        columns = ["dataset", "task", "tier", "algorithm", "split", *measures.CLASSIFICATION, *measures.REGRESSION]
        return pd.DataFrame(self.rows, columns=columns).dropna(axis="columns", how="all")


def scan_predictions(
    jobs: pd.DataFrame, predictions: PredictionLoader | None, top: TopK = _DEFAULT_TOP
) -> PredictionScan:
    """Measure the full variants that finished."""
    scan = PredictionScan(top)
    if predictions is None:
        return scan
    finished = jobs[(jobs["axis"] == "full") & jobs["scored"] & ~jobs["failed"]]
    datasets: dict[tuple[str, str], dict[str, list[dict[str, Any]]]] = {}
    ordered = finished.sort_values(["dataset", "tier_rank", "ensemble", "algorithm"], kind="stable")
    metrics = metrics_in(jobs)
    for job in ordered[[*JOB, "task", "tier", "metric"]].to_dict("records"):
        job["metric"] = metrics[job["metric"]]
        datasets.setdefault((job["dataset"], job["task"]), {}).setdefault(job["algorithm"], []).append(job)
    for (dataset, task), models in datasets.items():
        tested = TestedRows(task == "classification")
        for splits in models.values():
            _measure_model(scan, splits, predictions, tested)
        if shortage := tested.shortage():
            scan.shortages[dataset] = shortage
    return scan


def _measure_model(
    scan: PredictionScan, splits: list[dict[str, Any]], predictions: PredictionLoader, tested: TestedRows
) -> None:
    dataset, algorithm, row_variation = splits[0]["dataset"], splits[0]["algorithm"], _RowVariation()
    for job in splits:
        test = predictions(dataset, algorithm, int(job["split"]))
        if test is None or not np.isfinite(test.scores).all():
            scan.missing += 1
            continue
        if (dataset, job["split"]) not in scan.test_sets:
            tested.add(test)
        _measure_job(scan, job, test)
        if len(splits) > 1:
            row_variation.add(test)
    if row_variation.splits > 1:
        scan.variation[dataset, algorithm] = row_variation.variation()


def _measure_job(scan: PredictionScan, job: Mapping[str, Any], test: SavedPredictions) -> None:
    dataset, test_set, classifies = job["dataset"], test.test_set, job["task"] == "classification"
    if scan.test_sets.setdefault((dataset, job["split"]), test_set) != test_set:
        raise AnalysisError(f"The predictions for {dataset!r} are not all for the same test rows.")
    values = measures.classification_measures(test, scan.top) if classifies else measures.regression_measures(test)
    scan.rows.append({**job, **values})
    if test.periods is not None:
        scan.ties[dataset].add("time")
    elif not np.array_equal(test.groups, test.rows):
        scan.ties[dataset].update(("groups", "copies"))
    key = dataset, job["algorithm"], job["split"]
    if np.ptp(test.actual) and (scores := jackknife.score_replicates(test, job["metric"])):
        scan.replicates[key] = _replicate(test, job["metric"], scores, scan.top)
    if test.pricing:
        scan.money[key] = earnings(test, test.pricing)


def _replicate(test: SavedPredictions, metric: Metric, scores: tuple[Array, Array], top: TopK) -> JobReplicates:
    rows = len(test.actual)
    if metric.task == "regression":
        unit, business = BusinessUnit.ERROR, jackknife.mean_replicates(test, abs(test.actual - test.scores))
    elif test.scores.ndim == 1:
        unit, business = BusinessUnit.CAUGHT, jackknife.recall_replicates(test, top.n_rows(rows))
    else:
        unit, business = BusinessUnit.CORRECT, jackknife.accuracy_replicates(test, measures.is_correct(test))
    return JobReplicates(*scores, business, unit, rows)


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
            self._blocks, self._origin = jackknife.BLOCKS * _MOST_TRACKED_ROWS / len(scores), scores.mean(axis=0)
        kept = jackknife.blocks_of(test.rows) < self._blocks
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
