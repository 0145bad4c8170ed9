"""The features that a study's selection kept."""

import json

import pandas as pd

from tierbench.analysis.errors import AnalysisError


def kept_features(jobs: pd.DataFrame) -> pd.DataFrame:
    """A row for each dataset, algorithm and feature: of how many `splits` it was `kept_in`."""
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
    except (ValueError, TypeError, RecursionError):
        raise AnalysisError(f'kept is {kept!r}, but must be a list such as ["age", "plan"].') from None
