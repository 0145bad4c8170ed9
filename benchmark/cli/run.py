"""`bench run` and `bench plan`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from tierbench import api
from tierbench.cli.options import StudyOptions, grouped, option
from tierbench.runner.progress import Display

SOME_JOBS_FAILED, INTERRUPTED = 1, 130


@dataclass(frozen=True)
class ClusterOptions:
    scheduler: Annotated[str | None, option("ADDRESS", "Run the jobs on this Dask cluster.")] = None
    tls_ca_file: Annotated[Path | None, option("FILE", "The authority that signed the cluster's certificates.")] = None
    tls_cert: Annotated[Path | None, option("FILE", "Your certificate for the cluster.")] = None
    tls_key: Annotated[Path | None, option("FILE", "The key of your certificate.")] = None


@grouped
def run(study: StudyOptions, cluster: ClusterOptions) -> None:
    """Run a study, or resume it, and report which tier pays."""
    try:
        finished = api.run(*(study.data or ()), **study.keywords(), **vars(cluster))
    except KeyboardInterrupt:
        typer.echo("Interrupted. Every finished job is saved, and the same command resumes.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    if finished.failures:
        raise typer.Exit(SOME_JOBS_FAILED)


@grouped
def plan(study: StudyOptions) -> None:
    """Estimate a study's jobs, time, memory and disk, and its cost on EC2, without running it."""
    Display().facts(api.plan(*(study.data or ()), **study.keywords()).facts())
