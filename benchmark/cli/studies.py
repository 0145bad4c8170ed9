"""The commands that read studies: `status`, `report`, `analyze`, `compare` and `export`."""

import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tierbench import api
from tierbench.cli.options import Folder, Format, with_options
from tierbench.study.settings import VerdictOptions
from tierbench.utils.formatting import printable

if TYPE_CHECKING:
    from tierbench.analysis.api import Analysis

MOST_CAUSES_SHOWN = 20


def status(folder: Folder) -> None:
    """Show how far a study has come, and why any jobs failed."""
    study = api.load(folder)
    manifest, settings = study.manifest, study.manifest.settings
    lines = [
        f"Study:      {settings.name} (seed {settings.seed}, repeats {settings.repeats})",
        f"Datasets:   {', '.join(manifest.datasets)}",
        f"Algorithms: {', '.join(manifest.algorithms)}",
        f"Jobs:       {len(study.jobs):,} planned: {study.describe_status()}",
    ]
    causes = Counter((job.algorithm, job.record.status, job.record.error) for job in study.failures if job.record)
    lines += [
        f"  {count} × {name}: {end}. {error}" for (name, end, error), count in causes.most_common(MOST_CAUSES_SHOWN)
    ]
    print(*map(printable, lines), sep="\n")


@with_options(VerdictOptions)
def report(
    folder: Folder,
    top: Annotated[str, Option(metavar="K", help="The top k test rows: a number, or a share such as 5%.")] = "10%",
    format: Format = "html",
    **options: Any,
) -> None:
    """Analyse a study, finished or not, and write its tables and report."""
    from tierbench.study.folder import RESULTS, study_output

    study = api.load(folder)
    analysis = study.analyze(top=top, **options)
    study_output(folder).check([RESULTS])
    _present(analysis, folder, format)
    study.save_results()


@with_options(VerdictOptions)
def analyze(
    table: Annotated[Path, Argument(metavar="TABLE.csv", help="A results.csv, or a table of tiers.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the tables and the report.")],
    format: Format = "html",
    **options: Any,
) -> None:
    """Analyse a table of results from anywhere."""
    _present(api.analyze(table, **options), out, format)


def export(
    folder: Folder,
    predictions: Annotated[bool, Option("--predictions", help="Write the test predictions instead.")] = False,
) -> None:
    """Write a study's results as CSV on standard output."""
    study = api.load(folder)
    # Past `sys.stdout`, which outlasts its reader, so that the export ends as soon as nobody reads it.
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as stream:
        (study.export_predictions if predictions else study.export_results)(stream)


def _present(analysis: "Analysis", folder: Path, format: str) -> None:
    from tierbench.analysis.report.terminal import summary
    from tierbench.utils.terminal import Terminal

    path, terminal = analysis.write(folder, format), Terminal()
    terminal.show(summary(analysis.findings, analysis.answer))
    terminal.say(f"Report: {path}")


@with_options(VerdictOptions)
def compare(
    folders: Annotated[list[Path], Argument(metavar="DIR DIR...", help="Study folders. The first is the baseline.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write a page and comparison.csv there.")] = None,
    format: Format = "html",
    **options: Any,
) -> None:
    """Set studies on the same data side by side: did a change help, and at what cost?"""
    from tierbench.analysis.report.terminal import side_by_side
    from tierbench.utils.terminal import Terminal

    comparison = api.compare(*folders, **options)
    page = out and comparison.write(out, format)
    display = Terminal()
    display.results.print(side_by_side(comparison.answers, comparison.margin))
    if page:
        display.say(f"Report: {page}")
