"""The commands that read studies: `status`, `report`, `analyze`, `compare`, `merge` and `export`."""

import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tierbench import api
from tierbench.analysis.inputs.context import DEFAULT_FORMAT, DEFAULT_TOP
from tierbench.cli.options import Folder, Format, with_options
from tierbench.study.folder import RESULTS, study_output
from tierbench.study.settings import MergeOptions, VerdictOptions
from tierbench.utils.formatting import aligned, printable

if TYPE_CHECKING:
    from tierbench.analysis.api import Analysis

MAX_CAUSES_SHOWN = 20
Tiers = Annotated[
    str | None, Option(metavar="'TIER=A,B;...'", help="Regroup the algorithms into these tiers, from the simplest.")
]


def status(folder: Folder) -> None:
    """Show how far a study has come, and why any jobs failed."""
    study = api.load(folder)
    manifest, settings = study.manifest, study.manifest.settings
    facts = {
        "Study": f"{settings.name} (seed {settings.seed}, repeats {settings.repeats})",
        "Datasets": ", ".join(manifest.datasets),
        "Algorithms": ", ".join(manifest.algorithms),
        "Jobs": f"{len(study.jobs):,} planned: {study.describe_status()}",
    }
    print(aligned(facts))
    causes = Counter((job.algorithm, job.record.status, job.record.error) for job in study.failures if job.record)
    for (algorithm, job_status, error), count in causes.most_common(MAX_CAUSES_SHOWN):
        print(printable(f"  {count} × {algorithm}: {job_status}. {error}"))


@with_options(VerdictOptions)
def report(
    folder: Folder,
    top: Annotated[
        str, Option(metavar="K", help="The top k test rows: a number, or a share such as 5%.")
    ] = DEFAULT_TOP,
    tiers: Tiers = None,
    format: Format = DEFAULT_FORMAT,
    **options: Any,
) -> None:
    """Analyse a study, finished or not, and write its tables and report."""
    study = api.load(folder)
    analysis = study.analyze(top=top, tiers=tiers, **options)
    study_output(folder).check([RESULTS])
    _write_and_show(analysis, folder, format)
    study.save_results()


@with_options(VerdictOptions)
def analyze(
    table: Annotated[Path, Argument(metavar="TABLE.csv", help="A results.csv, or a table of tiers.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the tables and the report.")],
    tiers: Tiers = None,
    format: Format = DEFAULT_FORMAT,
    **options: Any,
) -> None:
    """Analyse a table of results from anywhere."""
    _write_and_show(api.analyze(table, tiers=tiers, **options), out, format)


def export(
    folder: Folder,
    predictions: Annotated[bool, Option("--predictions", help="Write the test predictions instead.")] = False,
) -> None:
    """Write a study's results as CSV on standard output."""
    study = api.load(folder)
    # `sys.stdout` ignores a broken pipe. This stream does not, so the export ends as soon as nobody reads it.
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as stream:
        (study.export_predictions if predictions else study.export_results)(stream)


@with_options(VerdictOptions)
def compare(
    folders: Annotated[list[Path], Argument(metavar="DIR DIR...", help="Study folders. The first is the baseline.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write a page and comparison.csv there.")] = None,
    format: Format = DEFAULT_FORMAT,
    **options: Any,
) -> None:
    """Set studies on the same data side by side: did a change help, and at what cost?"""
    from tierbench.analysis.report.terminal import side_by_side
    from tierbench.utils.terminal import Terminal

    comparison = api.compare(*folders, **options)
    page, terminal = out and comparison.write(out, format), Terminal()
    terminal.results.print(side_by_side(comparison.answers, comparison.margin))
    if page:
        terminal.say(f"Report: {page}")


@with_options(MergeOptions)
def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR DIR...", help="Study folders.")], **options: Any
) -> None:
    """Join studies that were run apart, by dataset or by algorithm, into a new folder."""
    api.merge(*folders, **options)


def _write_and_show(analysis: "Analysis", folder: Path, format: str) -> None:
    from tierbench.analysis.report.terminal import summary
    from tierbench.utils.terminal import Terminal

    path, terminal = analysis.write(folder, format), Terminal()
    terminal.show(summary(analysis.findings, analysis.opening))
    terminal.say(f"Report: {path}")
