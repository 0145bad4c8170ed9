"""The scores of single algorithms."""

import json
import math

import numpy as np
import pandas as pd

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.inputs.results import SPLIT, log_seconds, metrics_in
from tierbench.analysis.scores.prediction_scan import PredictionScan

_ALGORITHM = ["tier_rank", "tier", "ensemble", "algorithm"]
_AVERAGED = ["score", "cv_score", "chance", "goodness", "log_seconds", "failed", "rows_used", "n_train"]


def dataset_scores(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each dataset and algorithm, with splits and draws averaged."""
    scored = jobs[jobs["scored"]]
    groups = scored.assign(log_seconds=log_seconds(scored["seconds"])).groupby(["dataset", "metric", *_ALGORITHM])
    return groups[_AVERAGED].mean().reset_index()


def algorithm_scores(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return each algorithm's mean of each metric and of `goodness`, geometric mean `seconds`, and `failures`.

    A failure counts as chance, or failing on hard datasets would look good. With no score at all, the mean is empty,
    as it is over several datasets for a metric without a fixed scale.
    """
    results = dataset_scores(jobs)
    algorithms = results.groupby(_ALGORITHM)
    table = algorithms.agg(datasets=("dataset", "size"), goodness=("goodness", "mean"))
    for name, metric in metrics_in(jobs).items():
        own = results[results["metric"] == name]
        groups = own.assign(or_chance=own["score"].fillna(own["chance"])).groupby(_ALGORITHM)
        is_comparable = metric.has_fixed_scale or own["dataset"].nunique() == 1
        table[name] = groups["or_chance"].mean().where((groups["score"].count() > 0) & is_comparable)
    table["seconds"] = np.exp(algorithms["log_seconds"].mean())
    table["failures"] = jobs.groupby(_ALGORITHM)["failed"].sum()
    return table.reset_index().drop(columns="tier_rank")


def goodness_grid(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return goodness with a row for each dataset and a column for each algorithm. A skipped job leaves a gap."""
    grid = dataset_scores(jobs).pivot(index="dataset", columns=["tier_rank", "algorithm"], values="goodness")
    return grid.sort_index(axis="columns").droplevel("tier_rank", axis="columns")


def win_rates(grid: pd.DataFrame) -> pd.DataFrame:
    """Return the share of datasets on which the row's algorithm beats the column's. A tie is half a win."""
    rates = {rival: (np.sign(grid.sub(grid[rival], axis="index")).mean() + 1) / 2 for rival in grid}
    return pd.DataFrame(rates).mask(np.eye(grid.shape[1], dtype=bool))


def consistency(jobs: pd.DataFrame, scan: PredictionScan) -> pd.DataFrame:
    """Return the spread of each algorithm's scores on each dataset that has several splits.

    `wins` counts the splits on which it has the best test score. Ties share a win, and a failure scores as chance.
    """
    jobs = jobs[(jobs["axis"] == "full") & (jobs.groupby("dataset")["split"].transform("nunique") > 1)]
    if jobs.empty:
        return pd.DataFrame()
    direction = np.sign(jobs["perfect"] - jobs["chance"])
    jobs = jobs.assign(merit=jobs["score"] * direction, score=jobs["score"].fillna(jobs["chance"]))
    jobs = jobs.assign(won=jobs["merit"] == jobs.groupby(SPLIT)["merit"].transform("max"))
    jobs = jobs.assign(won=jobs["won"] / jobs.groupby(SPLIT)["won"].transform("sum"))
    table = jobs.groupby(["dataset", "tier_rank", "tier", "algorithm", "metric"], as_index=False).agg(
        splits=("split", "size"),
        mean=("score", "mean"),
        sd=("score", "std"),
        lowest=("score", "min"),
        highest=("score", "max"),
        wins=("won", "sum"),
    )
    models = zip(table["dataset"], table["algorithm"], strict=True)
    variation = [scan.variation.get(model, (math.nan, math.nan)) for model in models]
    return table.drop(columns="tier_rank").join(pd.DataFrame(variation, columns=["row_sd", "row_sd_share"]))


def kept_features(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each dataset, algorithm and feature: of how many `splits` it was `kept_in`."""
    jobs = jobs[(jobs["axis"] == "full") & (jobs["kept"] != "")]
    if jobs.empty:
        return pd.DataFrame()
    splits = jobs.groupby(["dataset", "algorithm"])["split"].transform("size")
    features = jobs[["dataset", "algorithm"]].assign(splits=splits, feature=jobs["kept"].map(_names)).explode("feature")
    counts = features.groupby(["dataset", "algorithm", "feature", "splits"], sort=False).size()
    return counts.reset_index(name="kept_in")


def _names(kept: str) -> list[str]:
    try:
        return [str(name) for name in json.loads(kept)]
    except ValueError, TypeError, RecursionError:
        raise AnalysisError(f'kept is {kept!r}, but must be a list such as ["age", "plan"].') from None
