"""`bench run`."""

import typer

from tierbench import api
from tierbench.cli.groups import grouped
from tierbench.cli.study_options import StudyOptions

SOME_JOBS_FAILED, INTERRUPTED = 1, 130


@grouped
def run(study: StudyOptions) -> None:
    """Run a study, or resume it, and report which tier pays."""
    try:
        finished = api.run(*(study.data or ()), **study.keywords())
    except KeyboardInterrupt:
        typer.echo("Interrupted. Every finished job is saved, and the same command resumes.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    if finished.failures:
        raise typer.Exit(SOME_JOBS_FAILED)
