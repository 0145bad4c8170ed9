"""The table that most tests use, and the study of it that several share."""

import numpy as np
import pandas as pd

import tierbench
from tierbench.algorithms.builtin import BUILT_IN


def customers(task="binary", rows=300, seed=0):
    """Make a table with gaps, a skewed number and categories, whose target `y` depends on several of them."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.normal(40, 10, rows).round(1),
            "spend": random.lognormal(3, 1, rows).round(2),
            "visits": np.where(random.random(rows) < 0.1, np.nan, random.poisson(4, rows)),
            "plan": random.choice(["basic", "plus", "pro"], rows),
            "region": random.choice(["north", "south", "east", "west", None], rows),
        }
    )
    latent = (table["age"] - 40) / 8 + np.log(table["spend"] / 20) / 2 + (table["plan"] == "pro")
    latent += random.normal(0, 0.6, rows)
    targets = {
        "binary": np.where(latent > 0.5, "yes", "no"),
        "multiclass": np.array(["low", "mid", "top"])[np.digitize(latent, [-0.3, 1])],
        "regression": (500 + 40 * latent).round(2),
    }
    return table.assign(y=targets[task])


def run_built_ins(folder):
    """Run every built-in algorithm on every task, with two workers and no draws."""
    paths = {task: folder / f"customers_{task}.csv" for task in ("regression", "multiclass", "binary")}
    for task, path in paths.items():
        customers(task).to_csv(path, index=False)
    options = {"algorithm": [entry.name for entry in BUILT_IN], "repeats": 0, "jobs": 2, "quiet": True}
    return tierbench.run(*paths.values(), target="y", out=folder / "out", **options)


def run(folder, table, algorithm="glm", splits=1, **options):
    """Run a small study of a table's `y`, without draws, into the folder's `out`."""
    table.to_csv(folder / "train.csv", index=False)
    options = {"target": "y", "repeats": 0, "jobs": 1, "quiet": True, "out": folder / "out"} | options
    return tierbench.run(folder / "train.csv", algorithm=algorithm, splits=splits, **options)


def offers(rows=1500, seed=0):
    """Make a table whose `y` is likely where `a` and `b` have the same sign, which no additive model finds."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)).round(3), columns=["a", "b", "c"])
    chance = 1 / (1 + np.exp(1 - 2 * table["a"] * table["b"] - table["c"]))
    return table.assign(y=(random.random(rows) < chance).astype(int))
