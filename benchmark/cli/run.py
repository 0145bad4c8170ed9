"""`bench run`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tierbench import api
from tierbench.cli import data_options as how
from tierbench.cli.options import Margin, Plugins, TierScore

SOME_JOBS_FAILED, INTERRUPTED = 1, 130

Names = list[str] | None


def run(
    data: Annotated[Names, Argument(help="Files, dataset cards or built-in names. None means --suite quick.")] = None,
    suite: Annotated[str | None, Option(metavar="NAME", help="Run a suite: quick, builtin or kaggle.")] = None,
    only: Annotated[Names, Option(metavar="TASK_OR_SIZE", help="Keep the datasets of this task or size.")] = None,
    tier: Annotated[Names, Option(metavar="NAME", help="Run a tier, or all of them (the default).")] = None,
    algorithm: Annotated[Names, Option(metavar="NAME", help="Run an algorithm, besides any --tier.")] = None,
    plugin: Plugins = None,
    study: Annotated[Path | None, Option(metavar="FILE.toml", help="Take the settings from a study file.")] = None,
    target: how.Target = None,
    drop: how.Drop = None,
    keep: how.Keep = None,
    task: how.Task = None,
    positive: how.Positive = None,
    time_column: how.TimeColumn = None,
    group_column: how.GroupColumn = None,
    file: how.File = None,
    sheet: how.Sheet = None,
    header: how.Header = None,
    encoding: how.Encoding = None,
    delimiter: how.Delimiter = None,
    decimal: how.Decimal = None,
    date_order: how.DateOrder = None,
    missing: how.Missing = None,
    kind: how.Kind = None,
    repeats: Annotated[int | None, Option(metavar="N", help="Rounds of draws: 1 by default, 0 for none.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The study's seed, 0 by default.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Jobs at a time: by default, one a physical core.")] = None,
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="For each job, 3600 by default.")] = None,
    memory_limit: Annotated[str | None, Option(metavar="SIZE", help="For each job, such as 4GB.")] = None,
    margin: Margin = None,
    tier_score: TierScore = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The study folder, results/NAME by default.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Run the failed jobs again.")] = False,
    replace: Annotated[bool, Option("--replace", help="Redo the jobs whose data, seed or code changed.")] = False,
    mix_machines: Annotated[bool, Option("--mix-machines", help="Resume on another type of machine.")] = False,
) -> None:
    """Run a study, or resume it, and report which tier pays."""
    reading = how.card_fields(locals())
    try:
        finished = api.run(
            *(data or ()),
            suite=suite,
            only=only,
            tier=tier,
            algorithm=algorithm,
            plugin=plugin,
            study=study,
            repeats=repeats,
            seed=seed,
            jobs=jobs,
            time_limit=time_limit,
            memory_limit=memory_limit,
            margin=margin,
            tier_score=tier_score,
            out=out,
            retry_failed=retry_failed,
            replace=replace,
            mix_machines=mix_machines,
            **reading,
        )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Every finished job is saved, and the same command resumes.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    if finished.failures:
        raise typer.Exit(SOME_JOBS_FAILED)
