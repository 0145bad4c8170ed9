"""Time each optional method on a small and a large table: CPU seconds on the jobs' clocks, for the full variant."""

from tempfile import TemporaryDirectory
from typing import Any, get_args

import pandas as pd

import tierbench
from tierbench.algorithms.builtin import BUILT_IN
from tierbench.algorithms.method import FeaturesName, TunerName, ValidationName

TABLES = ("credit_scoring", "diamond_price")
CHOICES = {"tuner": get_args(TunerName), "validation": get_args(ValidationName), "features": get_args(FeaturesName)}


def seconds(**options: Any) -> pd.DataFrame:
    """A row an algorithm, and a column a table."""
    with TemporaryDirectory() as folder:
        study = tierbench.run(TABLES, repeats=0, out=folder, quiet=True, **options)
    assert not study.failures, study.failures[0].record.error
    return study.results.pivot_table("cpu_seconds", "algorithm", "dataset")


if __name__ == "__main__":
    rows = {
        f"--{option} {name}": seconds(tier="statistical", **{option: name}).sum()
        for option, names in CHOICES.items()
        for name in names
    }
    ensembles = seconds(tier="statistical", ensemble=["average", "weighted", "stack"]).filter(like=":", axis=0)
    print("The statistical tier", pd.concat([pd.DataFrame(rows).T, ensembles]).round(2).to_string(), sep="\n")
    print(seconds(algorithm=[entry.name for entry in BUILT_IN if entry.on_request]).round(2).to_string())
