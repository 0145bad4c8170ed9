"""The results in full, and what should make a reader careful with them."""

import math
from collections.abc import Iterator

import pandas as pd

from tierbench.analysis.findings import Findings
from tierbench.analysis.jobs import RESAMPLE
from tierbench.analysis.metrics import METRICS
from tierbench.analysis.report import cells
from tierbench.analysis.report.canvas import Palette
from tierbench.analysis.report.document import Block, Bullets, Cell, Paragraph, Table
from tierbench.analysis.scores import TierScore, representatives
from tierbench.analysis.standings import by_dataset, standings
from tierbench.analysis.wording import BLANK, count, listing, shortened

_MOST_UNFOLDED = 15
_LONGEST_CAUSE = 300


def result_tables(findings: Findings, palette: Palette) -> Iterator[Block]:
    rows, main = findings.jobs.rows, findings.sample.main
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
    header = ["Algorithm", "Tier", *map(str.upper, metrics), "Goodness", "Time", "Failed"]
    return Table("By algorithm", sentence, header, rows, sortable=True)


def _by_dataset(jobs: pd.DataFrame, palette: Palette, *, tier_level: bool) -> Table:
    results = by_dataset(jobs)
    columns = {"Dataset": [Cell(name) for name in results["dataset"]]} if results["dataset"].nunique() > 1 else {}
    if not tier_level:
        columns["Algorithm"] = [
            Cell(name, detail="failed" if failed else "")
            for name, failed in results[["algorithm", "failed"]].to_numpy()
        ]
    columns["Tier"] = [Cell(tier, colour=palette.colour(tier)) for tier in results["tier"]]
    for name in METRICS:
        if (scores := results["score"].where(results["metric"] == name)).notna().any():
            columns[name.upper()] = list(map(cells.figure, scores))
    if results["cv_score"].notna().any():
        columns["In cross-validation"] = list(map(cells.figure, results["cv_score"]))
    columns["Goodness"] = list(map(cells.figure, results["goodness"]))
    columns["Time"] = [cells.time(math.exp(value)) for value in results["log_seconds"]]
    rows = list(zip(*columns.values(), strict=True))
    sentence = "Scores on the test rows, which no model saw while it was tuned or fitted."
    title = "By dataset" if "Dataset" in columns else ""
    return Table(title, sentence, list(columns), rows, sortable=True, folded=len(rows) > _MOST_UNFOLDED)


def failures(findings: Findings, palette: Palette) -> Iterator[Block]:
    jobs = findings.jobs.rows
    failed = jobs[jobs["failed"]]
    if failed.empty:
        return
    tally = [
        f"{tier} {members['failed'].sum():,} of {len(members):,}"
        for (_, tier), members in jobs.groupby(["tier_rank", "tier"])
    ]
    causes = failed.assign(cause=failed["error"].map(lambda error: shortened(error, _LONGEST_CAUSE)))
    rows = [
        [
            *(Cell(dataset), Cell(algorithm, colour=palette.colour(tier)), Cell(status.replace("_", " "))),
            *(cells.figure(len(group), 0), Cell(cause or BLANK)),
        ]
        for (dataset, tier, algorithm, status, cause), group in causes.groupby(
            ["dataset", "tier", "algorithm", "status", "cause"]
        )
    ]
    sentence = f"Jobs that failed, by tier: {', '.join(tally)}. Each scores as a guess, and is charged its time."
    header = ["Dataset", "Algorithm", "Outcome", "Jobs", "Cause"]
    yield Table("", sentence, header, rows, sortable=True, folded=len(rows) > _MOST_UNFOLDED)


def cautions(findings: Findings) -> Iterator[Block]:
    if general := [*findings.sample.notes, *_general_cautions(findings)]:
        yield Bullets(general)
    notes = [(info.name, note) for info in findings.context.datasets for note in info.notes] if findings.context else []
    notes += [*_capped_rows(findings.sample.main), *_edges(findings)]
    if len({*findings.jobs.rows["dataset"].unique(), *(name for name, _ in notes)}) == 1 and notes:
        yield Bullets([note for _, note in notes])
    elif notes:
        rows = [[Cell(name), Cell(note)] for name, note in sorted(notes, key=lambda note: note[0])]
        sentence = "Dropped columns, capped rows, and tuned values that a wider range might improve."
        yield Table("By dataset", sentence, ["Dataset", "Caution"], rows, folded=len(rows) > _MOST_UNFOLDED)
    elif not general:
        yield Paragraph("The results table gives no cause for caution.")


def machines(findings: Findings) -> list[str]:
    return sorted(set(findings.jobs.rows["machine"]) - {""})


def _general_cautions(findings: Findings) -> Iterator[str]:
    if len(names := machines(findings)) > 1:
        yield f"The jobs ran on {len(names)} types of machine, so their times may not compare: {listing(names)}."
    main = findings.sample.main
    standing = representatives(main[~main["failed"]], TierScore.BEST)
    unranked = standing[standing.duplicated([*RESAMPLE, "tier"])]["dataset"].nunique()
    if findings.rule is TierScore.BEST and unranked:
        yield (
            f"On {count(unranked, 'dataset')} a tier has no cross-validation scores to pick its best algorithm by, "
            "so it scores the mean of those that finished. Picking by test score would flatter it."
        )
    if findings.evidence and findings.evidence.overall.metric is None:
        yield "Goodness is Gini for classification and R² for regression. Gaps between the tasks are descriptive."


def _capped_rows(jobs: pd.DataFrame) -> Iterator[tuple[str, str]]:
    capped = jobs[jobs["rows_used"] < jobs["n_train"]]
    for (dataset, used, available), group in capped.groupby(["dataset", "rows_used", "n_train"]):
        names = listing(list(group["algorithm"].unique()))
        yield dataset, f"Only {used:,.0f} of the {available:,.0f} training rows were used by {names}."


def _edges(findings: Findings) -> Iterator[tuple[str, str]]:
    edges = pd.DataFrame(findings.context.edges if findings.context else [], columns=["dataset", "algorithm", "name"])
    for dataset, group in edges.groupby("dataset"):
        settings = [f"{algorithm} ({', '.join(names)})" for algorithm, names in group.groupby("algorithm")["name"]]
        yield dataset, f"Tuned to the edge of the range, so a wider one might do better: {listing(settings)}."
