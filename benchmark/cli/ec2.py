"""`bench ec2`: a study on one EC2 instance."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tierbench.cli.options import StudyOptions, grouped, option, print_columns
from tierbench.errors import TierbenchError, require
from tierbench.runner.progress import Display, describe_status
from tierbench.utils.formatting import printable

app = typer.Typer(help="Run a study on one EC2 instance.", no_args_is_help=True, rich_markup_mode=None)

BUCKET = Option(metavar="NAME", envvar="TIERBENCH_BUCKET", help="The S3 bucket. Instances run in its region.")
Bucket = Annotated[str, BUCKET]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's name, as launch and status show it.")]


@dataclass(frozen=True)
class Spending:
    spot: Annotated[bool | None, Option("--spot/--on-demand", help="Spot is cheaper, and may be interrupted.")] = None
    max_hours: Annotated[float | None, option("HOURS", "The deadline: by default, three times the estimate.")] = None
    disk_gb: Annotated[int | None, Option(metavar="GB", min=8, max=16_384, help="The size of the volume.")] = None
    subnet: Annotated[str | None, option("ID", "A subnet that reaches the internet, if not the default VPC's.")] = None
    dry_run: Annotated[bool, Option("--dry-run", help="Check and show the cost, but change nothing.")] = False
    yes: Annotated[bool, Option("--yes", help="Do not ask before spending.")] = False

    def agrees(self) -> bool:
        if self.dry_run:
            typer.echo("This was a dry run: nothing was uploaded or started.", err=True)
            return False
        if not (self.yes or sys.stdin.isatty()):
            raise TierbenchError("Nothing was started, since there is no terminal to ask at. Add --yes to spend.")
        return self.yes or typer.confirm("Start the instance?", abort=True, err=True)


@contextmanager
def _using_aws() -> Iterator[None]:
    require("boto3", "bench ec2")
    from tierbench.ec2.aws import aws_errors

    with aws_errors():
        yield


@app.command()
@_using_aws()
def setup(
    bucket: Bucket,
    show: Annotated[bool, Option("--print", help="Only print the roles and policies, for an administrator.")] = False,
    kaggle: Annotated[bool, Option("--kaggle", help="Only store KAGGLE_API_TOKEN, encrypted, for instances.")] = False,
) -> None:
    """Create the roles that instances need, with the least privilege."""
    from tierbench.ec2 import bucket as runs
    from tierbench.ec2 import iam

    runs.check_bucket_name(bucket)
    if show:
        typer.echo(iam.for_administrator(bucket))
        return
    region = runs.region_of(bucket)
    if not kaggle:
        typer.echo(f"The roles {' and '.join(iam.create_roles(bucket))} are ready.", err=True)
    elif token := os.environ.get("KAGGLE_API_TOKEN"):
        iam.save_kaggle_token(token, region)
        typer.echo(f"The token is stored as {iam.KAGGLE_TOKEN} in {region}.", err=True)
    else:
        raise TierbenchError("Set KAGGLE_API_TOKEN to the token that instances should use.")


@app.command()
@grouped
@_using_aws()
def launch(
    study: StudyOptions,
    bucket: Bucket,
    spending: Spending,
    instance_type: Annotated[str | None, option("TYPE", "By default, the one that bench plan names.")] = None,
) -> None:
    """Show the plan and the most it can cost, then run the study on an instance that ends by itself."""
    from tierbench.ec2 import launch as launching
    from tierbench.study.command import request_of

    launch_options = launching.LaunchOptions(
        instance_type, spending.spot, spending.max_hours, spending.disk_gb, spending.subnet
    )
    launching.launch(
        request_of(study.data or (), **study.keywords()), bucket, launch_options, spending.agrees, Display()
    )


@app.command()
@grouped
@_using_aws()
def resume(
    run: RunName,
    bucket: Bucket,
    spending: Spending,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Run the failed jobs again.")] = False,
    mix_machines: Annotated[bool, Option("--mix-machines", help="Go on even if the processor differs.")] = False,
) -> None:
    """Continue a run on a new instance of the same type and image."""
    from tierbench.ec2 import bucket as runs
    from tierbench.ec2 import launch as launching

    launch_options = launching.LaunchOptions(None, spending.spot, spending.max_hours, spending.disk_gb, spending.subnet)
    options = ["--retry-failed"] * retry_failed + ["--mix-machines"] * mix_machines
    launching.resume(*runs.open_run(bucket, run), launch_options, options, spending.agrees, Display())


@app.command()
@_using_aws()
def status(bucket: Annotated[str | None, BUCKET] = None) -> None:
    """List every instance that tierbench started, in all regions, and the runs in a bucket."""
    from tierbench.ec2.instances import billed_anywhere
    from tierbench.ec2.status import HEADINGS, status_rows

    instances, refusals = billed_anywhere()
    if rows := list(status_rows(instances, bucket)):
        print_columns([HEADINGS, *rows])
    for region, cause in refusals.items():
        typer.echo(printable(f"{region} could not be searched: {cause}."), err=True)
    if refusals:
        raise typer.Exit(1)
    if not instances:
        typer.echo("No instance of tierbench is being billed.", err=True)


@app.command()
@_using_aws()
def logs(run: RunName, bucket: Bucket) -> None:
    """Print the log of each of a run's attempts."""
    from tierbench.ec2 import bucket as runs
    from tierbench.ec2 import status

    print(*map(printable, status.logs(*runs.open_run(bucket, run))), sep="\n")


@app.command()
@_using_aws()
def pull(
    run: RunName,
    bucket: Bucket,
    out: Annotated[Path | None, option("DIR", "The study folder, results/NAME by default.")] = None,
) -> None:
    """Bring a run's results here as a study folder, whether it has finished or not."""
    from tierbench.ec2 import bucket as runs
    from tierbench.ec2 import sync

    remote, found = runs.open_run(bucket, run)
    study = sync.pull(remote, out.expanduser() if out else found.folder)
    Display().facts({"Jobs": describe_status(study), "Folder": str(study.folder)})


@app.command()
@_using_aws()
def stop(run: RunName, bucket: Annotated[str | None, BUCKET] = None) -> None:
    """Terminate a run's instance. What has reached S3 stays, and the run can be resumed."""
    from tierbench.ec2 import bucket as runs
    from tierbench.ec2 import instances, status

    if bucket:
        found = instances.billed_for(runs.RunFolder(bucket, run, runs.region_of(bucket)))
    else:
        found = [each for each in instances.billed_anywhere()[0] if each.run == run]
    if not found:
        raise TierbenchError(f"No instance of {run!r} was found. `bench ec2 status` lists those that are running.")
    for instance in found:
        status.stop(instance)
        typer.echo(f"{instance.id} is terminating.", err=True)
