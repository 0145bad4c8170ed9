"""`bench ec2`: a study on one EC2 instance."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tierbench.cli.options import Data, print_columns, print_message, with_options
from tierbench.ec2.options import LaunchOptions
from tierbench.errors import TierbenchError, require
from tierbench.study.settings import PlanOptions
from tierbench.utils.formatting import aligned, printable

app = typer.Typer(help="Run a study on one EC2 instance.", no_args_is_help=True, rich_markup_mode=None)

BUCKET = Option(metavar="NAME", envvar="TIERBENCH_BUCKET", help="The S3 bucket. Instances run in its region.")
Bucket = Annotated[str, BUCKET]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's name, as launch and status show it.")]


@contextmanager
def _using_aws() -> Iterator[None]:
    """Check that boto3 is installed, and turn its errors into `TierbenchError`."""
    require("boto3", "bench ec2")
    from tierbench.ec2.aws import aws_errors

    with aws_errors():
        yield


@app.command()
@_using_aws()
def setup(
    bucket: Bucket,
    show: Annotated[bool, Option("--print", help="Only print the roles and policies, for an administrator.")] = False,
    kaggle: Annotated[bool, Option("--kaggle", help="Only store your Kaggle credentials, encrypted.")] = False,
) -> None:
    """Create the roles that instances need, with the least privilege."""
    from tierbench.ec2 import iam
    from tierbench.ec2.bucket import check_bucket_name, region_of

    check_bucket_name(bucket)
    if show:
        typer.echo(iam.describe_roles(bucket))
        return
    region = region_of(bucket)
    if kaggle:
        from tierbench.ec2.kaggle import store_credentials

        store_credentials(region)
        print_message(f"Your Kaggle credentials are stored as {iam.KAGGLE_TOKEN} in {region}.")
    else:
        print_message(f"The roles {' and '.join(iam.create_roles(bucket))} are ready.")


@app.command()
@with_options(PlanOptions, LaunchOptions)
@_using_aws()
def launch(bucket: Bucket, data: Data = None, **options: Any) -> None:
    """Show the plan and the most it can cost, then run the study on an instance that ends by itself."""
    from tierbench.ec2.launch import launch_run
    from tierbench.study.command import parse_request

    launch_options = LaunchOptions.validate(LaunchOptions.take(options))
    launch_run(parse_request(data or (), options), bucket, launch_options)


@app.command()
@with_options(LaunchOptions)
@_using_aws()
def resume(
    run: RunName,
    bucket: Bucket,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Run the failed jobs again.")] = False,
    mix_machines: Annotated[bool, Option("--mix-machines", help="Go on even if the processor differs.")] = False,
    **options: Any,
) -> None:
    """Continue a run on a new instance, and try again the datasets that it lacks."""
    from tierbench.ec2.bucket import open_run
    from tierbench.ec2.launch import resume_run

    flags = ["--retry-failed"] * retry_failed + ["--mix-machines"] * mix_machines
    launch_options = LaunchOptions.from_keywords(options)
    resume_run(*open_run(bucket, run), launch_options, flags)


@app.command()
@_using_aws()
def status(bucket: Annotated[str | None, BUCKET] = None) -> None:
    """List every instance that tierbench started, in all regions, and the runs in a bucket."""
    from tierbench.ec2.instances import billed_anywhere
    from tierbench.ec2.status import HEADINGS, left_out_lines, runs_in, status_rows

    instances, errors = billed_anywhere()
    runs = runs_in(bucket) if bucket else []
    if rows := list(status_rows(instances, runs)):
        print_columns([HEADINGS, *rows])
    for line in (line for each in runs for line in left_out_lines(*each)):
        print(line)
    for region, cause in errors.items():
        print_message(f"{region} could not be searched: {cause}.")
    if errors:
        raise typer.Exit(1)
    if not instances:
        print_message("No instance of tierbench is being billed.")


@app.command()
@_using_aws()
def logs(run: RunName, bucket: Bucket) -> None:
    """Print the log of each of a run's attempts."""
    from tierbench.ec2 import status
    from tierbench.ec2.bucket import open_run

    print(*map(printable, status.logs(*open_run(bucket, run))), sep="\n")


@app.command()
@_using_aws()
def pull(
    run: RunName,
    bucket: Bucket,
    out: Annotated[Path | None, Option(metavar="DIR", help="The study folder, results/NAME by default.")] = None,
) -> None:
    """Download a run's results as a study folder, whether it has finished or not."""
    from tierbench.ec2 import status, sync
    from tierbench.ec2.bucket import open_run

    run_folder, ec2_run = open_run(bucket, run)
    study = sync.pull(run_folder, out.expanduser() if out else ec2_run.folder)
    print(aligned({"Jobs": study.describe_status(), "Folder": str(study.folder)}))
    for line in status.left_out_lines(run_folder, ec2_run):
        print(line)


@app.command()
@_using_aws()
def stop(run: RunName, bucket: Annotated[str | None, BUCKET] = None) -> None:
    """Terminate a run's instance. What has reached S3 stays, and the run can be resumed."""
    from tierbench.ec2 import instances, status
    from tierbench.ec2.bucket import RunFolder, region_of

    if bucket:
        billed = instances.billed_for(RunFolder(bucket, run, region_of(bucket)))
    else:
        billed = [each for each in instances.billed_anywhere()[0] if each.run == run]
    if not billed:
        raise TierbenchError(f"No instance of {run!r} was found. `bench ec2 status` lists those that are running.")
    for instance in billed:
        status.stop(instance)
        print_message(f"{instance.id} is terminating.")
