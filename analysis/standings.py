"""How the single algorithms did."""

import numpy as np
import pandas as pd

from tierbench.analysis.jobs import log_seconds
from tierbench.analysis.metrics import METRICS

_ALGORITHM = ["tier_rank", "tier", "ensemble", "algorithm"]


def by_dataset(jobs: pd.DataFrame) -> pd.DataFrame:
    """A row for each dataset and algorithm, with splits and draws averaged."""
    scored = jobs[jobs["counts"]]
    groups = scored.assign(log_seconds=log_seconds(scored["seconds"])).groupby(["dataset", "metric", *_ALGORITHM])
    return (
        groups[["score", "cv_score", "goodness", "log_seconds", "failed", "rows_used", "n_train"]].mean().reset_index()
    )


def standings(jobs: pd.DataFrame) -> pd.DataFrame:
    """A row an algorithm: mean `auc`, `nmse` and `goodness`, geometric mean `seconds`, and `failures`.

    A failure counts as chance, or failing on hard datasets would look good. With no score at all, the mean is empty.
    """
    results = by_dataset(jobs)
    algorithms = results.groupby(_ALGORITHM)
    table = algorithms.agg(datasets=("dataset", "size"), goodness=("goodness", "mean"))
    for name, metric in METRICS.items():
        own = results[results["metric"] == name]
        groups = own.assign(charged=own["score"].fillna(metric.chance)).groupby(_ALGORITHM)
        table[name] = groups["charged"].mean().where(groups["score"].count() > 0)
    table["seconds"] = np.exp(algorithms["log_seconds"].mean())
    table["failures"] = jobs.groupby(_ALGORITHM)["failed"].sum()
    return table.reset_index().drop(columns="tier_rank")


def goodness_grid(jobs: pd.DataFrame) -> pd.DataFrame:
    """Datasets down, algorithms across in tier order. A skipped job leaves a gap."""
    grid = by_dataset(jobs).pivot(index="dataset", columns=["tier_rank", "algorithm"], values="goodness")
    return grid.sort_index(axis="columns").droplevel("tier_rank", axis="columns")


def win_rates(grid: pd.DataFrame) -> pd.DataFrame:
    """The share of shared datasets on which the row's algorithm beats the column's. A tie is half a win."""
    rates = {rival: (np.sign(grid.sub(grid[rival], axis="index")).mean() + 1) / 2 for rival in grid}
    return pd.DataFrame(rates).mask(np.eye(grid.shape[1], dtype=bool))
