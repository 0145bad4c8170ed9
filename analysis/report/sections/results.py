"""The tables of results: scores, failures, ensembles, consistency over splits, and the other measures."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pandas as pd

from tierbench.analysis.findings import Findings
from tierbench.analysis.inputs.results import metrics_in
from tierbench.analysis.report.document import Block, Cell, Table, data_table
from tierbench.analysis.report.figures.style import Palette
from tierbench.analysis.report.sections import cells
from tierbench.analysis.scores.algorithms import algorithm_scores, dataset_scores
from tierbench.analysis.scores.measures import CLASSIFICATION, REGRESSION
from tierbench.utils.formatting import BLANK, listing, number, rounded, shortened

_LONGEST_CAUSE = 300

_MEASURES: dict[str, tuple[str, Callable[[float], Cell]]] = {
    "accuracy": ("Accuracy", cells.share),
    "log_loss": ("Log loss", cells.numeric),
    "k": ("k", partial(cells.numeric, decimals=0)),
    "precision_at_k": ("Precision", cells.share),
    "recall_at_k": ("Recall", cells.share),
    "hit_rate_at_k": ("Hit rate", cells.share),
    "lift_at_k": ("Lift", partial(cells.numeric, decimals=2)),
    "rmse": ("RMSE", partial(cells.formatted, text=partial(rounded, digits=4))),
    "mae": ("MAE", partial(cells.formatted, text=partial(rounded, digits=4))),
    "mae_percent_of_range": ("MAE, % of range", partial(cells.numeric, decimals=2)),
}
_ROW_SPREAD = (
    "“Same row” is the standard deviation of one row's predictions, over the splits that tested on it, "
    "as a share of that between rows: 0% is a model that never changes its mind."
)


def results_section(findings: Findings, palette: Palette) -> Iterator[Block]:
    rows, main = findings.jobs.rows, findings.reported
    if len(findings.complete.datasets) > 1 and not findings.jobs.tier_level:
        yield _by_algorithm(main, palette)
    unfinished = rows[(rows["axis"] == "full") & rows["dataset"].isin(findings.complete.left_out)]
    yield _by_dataset(pd.concat([main, unfinished]), palette, tier_level=findings.jobs.tier_level)


def _by_algorithm(jobs: pd.DataFrame, palette: Palette) -> Table:
    table = algorithm_scores(jobs)
    metrics = {name: metric.label for name, metric in metrics_in(jobs).items() if table[name].notna().any()}
    rows = [
        [
            *(Cell(row["algorithm"]), Cell(row["tier"], colour=palette.colour(row["tier"]))),
            *(cells.numeric(row[name]) for name in [*metrics, "goodness"]),
            *(cells.time(row["seconds"]), cells.numeric(row["failures"], 0)),
        ]
        for row in table.to_dict("records")
    ]
    sentence = "Means over the datasets, with a failure counted as a guess. Times are geometric means."
    header = ["Algorithm", "Tier", *metrics.values(), "Goodness", "Time", "Failed"]
    return Table("By algorithm", sentence, header, rows, sortable=True)


def _by_dataset(jobs: pd.DataFrame, palette: Palette, *, tier_level: bool) -> Table:
    results = dataset_scores(jobs)
    columns = dataset_column(results, results)
    if not tier_level:
        columns["Algorithm"] = [
            Cell(name, detail="failed" if failed == 1 else "some failed" if failed else "")
            for name, failed in results[["algorithm", "failed"]].to_numpy()
        ]
    columns["Tier"] = [Cell(tier, colour=palette.colour(tier)) for tier in results["tier"]]
    for name, metric in metrics_in(jobs).items():
        columns[metric.label] = map(cells.numeric, results["score"].where(results["metric"] == name))
    columns["In cross-validation"] = map(cells.numeric, results["cv_score"])
    columns["Goodness"] = map(cells.numeric, results["goodness"])
    columns["Time"] = [cells.time(math.exp(value)) for value in results["log_seconds"]]
    if (jobs["rows_used"] < jobs["n_train"]).any():
        columns["Training rows used"] = map(cells.share, results["rows_used"] / results["n_train"])
    sentence = "Scores on the test rows, which no model saw while it was tuned or fitted."
    return data_table("By dataset" if "Dataset" in columns else "", sentence, columns)


def dataset_column(rows: pd.DataFrame, study: pd.DataFrame) -> dict[str, Iterable[Cell]]:
    """Return the column of dataset names, or none for a study of one dataset."""
    return {"Dataset": map(Cell, rows["dataset"])} if study["dataset"].nunique() > 1 else {}


def algorithm_column(rows: pd.DataFrame, palette: Palette) -> dict[str, Iterable[Cell]]:
    return {"Algorithm": [Cell(row.algorithm, colour=palette.colour(row.tier)) for row in rows.itertuples()]}


def failures_section(findings: Findings, palette: Palette) -> Iterator[Block]:
    jobs = findings.jobs.with_ensembles
    failed = jobs[jobs["failed"]]
    if failed.empty:
        return
    tally = [
        f"{tier} {members['failed'].sum():,} of {len(members):,}"
        for (_, tier), members in jobs.groupby(["tier_rank", "tier"])
    ]
    causes = failed.assign(cause=failed["error"].map(lambda error: shortened(error, _LONGEST_CAUSE)))
    rows = causes.groupby(["dataset", "tier", "algorithm", "status", "cause"], as_index=False).size()
    columns = {
        "Dataset": map(Cell, rows["dataset"]),
        **algorithm_column(rows, palette),
        "Outcome": map(Cell, rows["status"].str.replace("_", " ")),
        "Jobs": [cells.numeric(size, 0) for size in rows["size"]],
        "Cause": [Cell(cause or BLANK) for cause in rows["cause"]],
    }
    sentence = f"Jobs that failed, by tier: {', '.join(tally)}. Each scores as a guess, and is charged its time."
    yield data_table("", sentence, columns)


def ensembles_section(findings: Findings, palette: Palette) -> Iterator[Block]:
    found = findings.ensembles
    columns = {
        "Ensemble": [Cell(each.name, colour=palette.colour(each.tier)) for each in found],
        "Against": [Cell(listing(each.rivals, "or")) for each in found],
        "Change": [cells.gain(each.change.gain, each.change.scale) for each in found],
        "Outcome": [Cell(each.change.outcome(findings.margin)) for each in found],
        "Time": [cells.time(each.change.seconds_after) for each in found],
        "Over the member": [cells.multiple(each.change.time_ratio) for each in found],
        "Over the tier": [cells.multiple(each.change.seconds_after / each.tier_seconds) for each in found],
        "Mean weights": [
            Cell(", ".join(f"{name} {number(weight, 2)}" for name, weight in each.weights.items()) or BLANK)
            for each in found
        ],
    }
    sentence = (
        "Each against the member that cross-validation picks. Its time includes its members', and is set against that "
        "member's alone and the whole tier's. Ranges are 95% intervals that hold together. "
        "Ensembles have no part in the tier scores, the tests or the verdict."
    )
    yield data_table("", sentence, columns)


def consistency_section(findings: Findings, palette: Palette) -> Iterator[Block]:
    rows = findings.consistency
    if rows.empty:
        return
    several, metrics = rows["dataset"].nunique() > 1, metrics_in(findings.reported)
    if several:
        yield _over_datasets(rows, palette)
    columns = {
        **dataset_column(rows, findings.reported),
        **algorithm_column(rows, palette),
        "Mean": [Cell(f"{number(row.mean)} {metrics[row.metric].label}", row.mean) for row in rows.itertuples()],
        "Standard deviation": map(cells.numeric, rows["sd"]),
        "Lowest": map(cells.numeric, rows["lowest"]),
        "Highest": map(cells.numeric, rows["highest"]),
        "Wins": [Cell(f"{round(row.wins, 1):g} of {row.splits}", row.wins) for row in rows.itertuples()],
        "Same row": map(cells.share, rows["row_sd_share"]),
    }
    sentence = "Test scores over the splits, which share rows, so this spread is no interval. Ties share a win."
    if not several and rows["row_sd_share"].notna().any():
        sentence += f" {_ROW_SPREAD}"
    yield data_table("By dataset" if several else "", sentence, columns)


def _over_datasets(rows: pd.DataFrame, palette: Palette) -> Block:
    groups = rows.assign(won=rows["wins"] / rows["splits"]).groupby(["tier", "algorithm"], sort=False, as_index=False)
    means = groups[["won", "row_sd_share"]].mean()
    columns = {
        **algorithm_column(means, palette),
        "Splits won": map(cells.share, means["won"]),
        "Same row": map(cells.share, means["row_sd_share"]),
    }
    sentence = "Means over the datasets that have several splits."
    return data_table("By algorithm", f"{sentence} {_ROW_SPREAD}" if means["row_sd_share"].any() else sentence, columns)


def measures_section(findings: Findings, palette: Palette) -> Iterator[Block]:
    table = findings.scan.table
    if table.empty:
        return
    kinds = {
        "classification": (
            CLASSIFICATION,
            f"Of the k test rows with the highest scores (the top {findings.scan.top}), precision is the share "
            "that is positive, recall their share of all positive rows, hit rate the chance that any is positive, and "
            "lift the precision over that of random rows. With more than two classes, these are means over the "
            "classes. Log loss, and accuracy for two classes, need probabilities.",
        ),
        "regression": (REGRESSION, "Errors in the target's own units. The range is that of the test rows."),
    }
    for task, jobs in table.groupby("task"):
        names, sentence = kinds[task]
        present = [name for name in names if name in jobs]
        rows = jobs.groupby(["dataset", "tier", "algorithm"], sort=False, as_index=False)[present].mean()
        columns = dataset_column(rows, findings.reported) | algorithm_column(rows, palette)
        values = {_MEASURES[name][0]: map(_MEASURES[name][1], rows[name]) for name in present}
        sentence += " Values are means over the splits." if len(rows) < len(jobs) else ""
        title = task.capitalize() if table["task"].nunique() > 1 else ""
        yield data_table(title, sentence, {**columns, **values})
