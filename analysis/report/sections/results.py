"""The results in full, and the jobs that failed."""

import math
from collections.abc import Iterable, Iterator

import pandas as pd

from tierbench.analysis.findings import Findings
from tierbench.analysis.metrics import METRICS
from tierbench.analysis.report.document import Block, Cell, Table, data_table
from tierbench.analysis.report.figures.style import Palette
from tierbench.analysis.report.sections import cells
from tierbench.analysis.scores.algorithms import by_dataset, standings
from tierbench.utils.formatting import BLANK, shortened

_LONGEST_CAUSE = 300


def result_tables(findings: Findings, palette: Palette) -> Iterator[Block]:
    rows, main = findings.jobs.rows, findings.shown
    if len(findings.sample.datasets) > 1 and not findings.jobs.tier_level:
        yield _standings(main, palette)
    unfinished = rows[(rows["axis"] == "full") & rows["dataset"].isin(findings.sample.left_out)]
    yield _by_dataset(pd.concat([main, unfinished]), palette, tier_level=findings.jobs.tier_level)


def _standings(jobs: pd.DataFrame, palette: Palette) -> Table:
    table = standings(jobs)
    metrics = [name for name in METRICS if table[name].notna().any()]
    rows = [
        [
            *(Cell(row["algorithm"]), Cell(row["tier"], colour=palette.colour(row["tier"]))),
            *(cells.figure(row[name]) for name in [*metrics, "goodness"]),
            *(cells.time(row["seconds"]), cells.figure(row["failures"], 0)),
        ]
        for row in table.to_dict("records")
    ]
    sentence = "Means over the datasets, with a failure counted as a guess. Times are geometric means."
    header = ["Algorithm", "Tier", *(METRICS[name].label for name in metrics), "Goodness", "Time", "Failed"]
    return Table("By algorithm", sentence, header, rows, sortable=True)


def _by_dataset(jobs: pd.DataFrame, palette: Palette, *, tier_level: bool) -> Table:
    results = by_dataset(jobs)
    columns = dataset_column(results, results)
    if not tier_level:
        columns["Algorithm"] = [
            Cell(name, detail="failed" if failed == 1 else "some failed" if failed else "")
            for name, failed in results[["algorithm", "failed"]].to_numpy()
        ]
    columns["Tier"] = [Cell(tier, colour=palette.colour(tier)) for tier in results["tier"]]
    for name, metric in METRICS.items():
        columns[metric.label] = map(cells.figure, results["score"].where(results["metric"] == name))
    columns["In cross-validation"] = map(cells.figure, results["cv_score"])
    columns["Goodness"] = map(cells.figure, results["goodness"])
    columns["Time"] = [cells.time(math.exp(value)) for value in results["log_seconds"]]
    if (jobs["rows_used"] < jobs["n_train"]).any():
        columns["Training rows used"] = map(cells.share, results["rows_used"] / results["n_train"])
    sentence = "Scores on the test rows, which no model saw while it was tuned or fitted."
    return data_table("By dataset" if "Dataset" in columns else "", sentence, columns)


def dataset_column(rows: pd.DataFrame, study: pd.DataFrame) -> dict[str, Iterable[Cell]]:
    """A table's first column, which a study of one dataset does not need."""
    return {"Dataset": map(Cell, rows["dataset"])} if study["dataset"].nunique() > 1 else {}


def algorithm_column(rows: pd.DataFrame, palette: Palette) -> dict[str, Iterable[Cell]]:
    return {
        "Algorithm": [Cell(name, colour=palette.colour(tier)) for name, tier in rows[["algorithm", "tier"]].to_numpy()]
    }


def failures(findings: Findings, palette: Palette) -> Iterator[Block]:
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
        "Jobs": [cells.figure(size, 0) for size in rows["size"]],
        "Cause": [Cell(cause or BLANK) for cause in rows["cause"]],
    }
    sentence = f"Jobs that failed, by tier: {', '.join(tally)}. Each scores as a guess, and is charged its time."
    yield data_table("", sentence, columns)
