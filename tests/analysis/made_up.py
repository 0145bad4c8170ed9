"""Generated results tables and predictions with a known answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from tierbench.analysis.inputs.context import AlgorithmInfo, DatasetInfo, StudyContext
from tierbench.analysis.inputs.predictions import PredictionLoader, SavedPredictions
from tierbench.analysis.measuring import auc, nmse

TIERS = {
    "statistical": ("glm", "naive_bayes"),
    "classical": ("svm", "random_forest", "knn", "mlp"),
    "advanced": ("xgboost", "gru", "lstm"),
}
TASKS = ("classification", "regression")


def tier_table(
    cells: Mapping[tuple[str, str], int],
    gains: Sequence[float] = (0, 0, 0),
    *,
    noise: float = 0.03,
    spread: Sequence[float] = (),
    time_step: float = 1.5,
    seed: int = 0,
) -> pd.DataFrame:
    """A tier-level table with so many datasets in each (task, size) cell. `spread` scales each cell's noise."""
    rng = np.random.default_rng(seed)
    tiers = [*TIERS, "frontier", "beyond"][: len(gains)]
    rows = []
    for place, ((task, size), datasets) in enumerate(cells.items()):
        scale = spread[place] if spread else 1
        for number in range(datasets):
            ease, bulk = rng.uniform(0.3, 0.6), rng.normal(1, 0.5)
            for rank, (tier, gain) in enumerate(zip(tiers, gains, strict=True)):
                goodness = ease + gain + rng.normal(0, noise * scale)
                seconds = np.exp(bulk + time_step * rank + rng.normal(0, 0.3 * scale))
                rows.append([f"{task}_{size}_{number}", task, size, tier, goodness, seconds])
    return pd.DataFrame(rows, columns=["dataset", "task", "size", "tier", "goodness", "seconds"])


def results(
    datasets: int,
    gains: Sequence[float] = (0, 0.05, 0.05),
    *,
    repeats: int = 0,
    fractions: Sequence[float] = (0.2, 0.8),
    sizes: Sequence[str] = ("small",),
    seed: int = 0,
) -> pd.DataFrame:
    """A `results.csv` of nine algorithms. Tasks alternate, and each tier's first algorithm is its best."""
    rng = np.random.default_rng(seed)
    draws = list(product(("rows", "columns"), fractions))
    variants = [("full", 1.0, 0), *((*draw, repeat) for repeat in range(repeats) for draw in draws)]
    rows = []
    for number in range(datasets):
        task, size, ease = TASKS[number % 2], sizes[number // 2 % len(sizes)], rng.uniform(0.4, 0.7)
        for rank, (tier, algorithms) in enumerate(TIERS.items()):
            level = ease + gains[rank] + rng.normal(0, 0.01)
            for (place, algorithm), (axis, fraction, repeat) in product(enumerate(algorithms), variants):
                test, cv = level - 0.03 * place - 0.1 * (1 - fraction) + rng.normal(0, 0.005, 2)
                metric, *scores = ("nmse", 1 - test, 1 - cv) if number % 2 else ("auc", (1 + test) / 2, (1 + cv) / 2)
                seconds = fraction * np.exp(2 * rank + rng.normal(0, 0.3))
                job = [f"data_{number:02}", task, size, tier, rank, algorithm, 0, axis, fraction, repeat]
                rows.append([*job, "ok", metric, *scores, seconds, 700, 700, 300, "test machine", ""])
    job_columns = ["dataset", "task", "size", "tier", "tier_rank", "algorithm", "split", "axis", "fraction", "repeat"]
    outcome = ["status", "metric", "score", "cv_score", "seconds", "n_train", "rows_used", "n_test", "machine", "error"]
    return pd.DataFrame(rows, columns=job_columns + outcome)


def failing(table: pd.DataFrame, query: str, status: str = "failed", error: str = "It broke.") -> pd.DataFrame:
    table = table.copy()
    table.loc[table.eval(query), ["status", "score", "cv_score", "error"]] = [status, np.nan, np.nan, error]
    return table


@dataclass(frozen=True)
class OneDataset:
    table: pd.DataFrame
    predictions: PredictionLoader


def one_dataset(
    errors: Sequence[float], *, task: str = "classification", rows: int = 1000, repeats: int = 0, seed: int = 0
) -> OneDataset:
    """Results with predictions to match. Each tier's models see the signal through noise of the size in `errors`."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=rows)
    outcome = signal + rng.normal(0, 0.7, rows)
    actual = outcome if task == "regression" else (outcome > 0.8).astype(int)
    table = results(2, repeats=repeats).query("task == @task").assign(dataset="orders")
    table = table.assign(n_test=rows, n_train=rows * 7 // 3, rows_used=rows * 7 // 3)
    frames = {}
    for error, algorithms in zip(errors, TIERS.values(), strict=True):
        for place, algorithm in enumerate(algorithms):
            predicted = signal + rng.normal(0, error + 0.2 * place, rows)
            frames[algorithm] = predicted_rows(actual, predicted)
            score = (nmse if task == "regression" else auc)(actual, predicted)
            table.loc[(table["algorithm"] == algorithm) & (table["axis"] == "full"), ["score", "cv_score"]] = score
    return OneDataset(table, lambda _, algorithm, __: frames.get(algorithm))


def predicted_rows(actual, scores, rows=None, groups=None, probabilities=False) -> SavedPredictions:
    rows = np.arange(len(actual)) if rows is None else rows
    actual = np.asarray(actual, float if np.ndim(scores) == 1 else int)
    return SavedPredictions(rows, rows if groups is None else groups, actual, np.asarray(scores, float), probabilities)


def study_of(
    saved: Mapping[tuple[str, str, int], SavedPredictions], seconds: Mapping[str, float] | None = None
) -> OneDataset:
    """The regression results that these predictions, by dataset, algorithm and split, would have."""
    tiers = {name: tier for tier, names in TIERS.items() for name in names}
    rows = [
        {
            **{"dataset": dataset, "task": "regression", "algorithm": name, "split": split, "machine": "test machine"},
            "tier": tiers.get(name) or name.partition(":")[2],
            **dict.fromkeys(["score", "cv_score"], nmse(test.actual, test.scores)),
            "seconds": (seconds or {}).get(name, 1.0),
        }
        for (dataset, name, split), test in saved.items()
    ]
    return OneDataset(pd.DataFrame(rows), lambda *job: saved.get(job))


def context_for(table: pd.DataFrame, unfinished: tuple[str, ...] = ()) -> StudyContext:
    datasets = tuple(
        DatasetInfo(
            name,
            f"{name}.csv",
            "Generated for tests",
            "Orders and whether they came back",
            "returned",
            ("no", "yes") if task == "classification" else (),
            1000,
            ("Dropped order_id: it identifies the row.",),
        )
        for name, task in table[["dataset", "task"]].drop_duplicates().to_numpy()
    )
    algorithms = tuple(
        AlgorithmInfo(name, tier, "Numbers are imputed and scaled, and categories are one-hot encoded.", 2, 6)
        for name, tier in table[["algorithm", "tier"]].drop_duplicates().to_numpy()
    )
    edges = ((datasets[0].name, algorithms[0].name, "penalty"),)
    return StudyContext("trial", datasets, algorithms, 1, 7, edges, {"tierbench": "0.1.0"}, "bench run", unfinished)
