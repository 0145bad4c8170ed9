"""How much each algorithm's results change from one split to the next."""

import math

import pandas as pd

from tierbench.analysis.measured import Measured
from tierbench.analysis.metrics import METRICS
from tierbench.analysis.paired import SPLIT


def consistency(jobs: pd.DataFrame, measured: Measured) -> pd.DataFrame:
    """A row for each algorithm on each dataset that has several splits. A failure scores as chance, and never wins.

    `wins` counts the splits on which it has the best test score, and those that tie for it share the win.
    """
    jobs = jobs[(jobs["axis"] == "full") & (jobs.groupby("dataset")["split"].transform("nunique") > 1)]
    if jobs.empty:
        return pd.DataFrame()
    chance = jobs["metric"].map({name: metric.chance for name, metric in METRICS.items()})
    direction = jobs["metric"].map({name: 1 if metric.higher_is_better else -1 for name, metric in METRICS.items()})
    jobs = jobs.assign(merit=jobs["score"] * direction, score=jobs["score"].fillna(chance))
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
    variation = [measured.variation.get(model, (math.nan, math.nan)) for model in models]
    return table.drop(columns="tier_rank").join(pd.DataFrame(variation, columns=["row_sd", "row_sd_share"]))
