"""The state of runs, from S3 and from EC2."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from tierbench.ec2.bucket import PROGRESS, Ec2Run, RunFolder, region_of, run_names
from tierbench.ec2.instances import Instance, terminate
from tierbench.utils.formatting import count, printable

HEADINGS = ("run", "state", "jobs", "instance", "bucket")
NO_LOG = b"No log has reached S3. The first comes once the install has ended."


def ending_of(run_folder: RunFolder, run: Ec2Run) -> str:
    """Return how the last attempt ended, given that its instance is gone."""
    if ending := run_folder.read(run.attempt_file("ending")):
        return ending.decode().strip()
    return "lost" if run.instance or run_folder.read(run.attempt_file("log")) else "not started"


def runs_in(bucket: str) -> list[tuple[RunFolder, Ec2Run]]:
    region = region_of(bucket)
    folders = (RunFolder(bucket, name, region) for name in run_names(bucket))
    return [(run_folder, run) for run_folder in folders if (run := run_folder.run())]


def status_rows(instances: Sequence[Instance], runs: Sequence[tuple[RunFolder, Ec2Run]]) -> Iterator[tuple[str, ...]]:
    """Yield a row for each instance, and one for each other run."""
    progress = {(run_folder.bucket, run.name): _progress(run_folder) for run_folder, run in runs}
    for each in instances:
        hours = (datetime.now(UTC) - each.launched).total_seconds() / 3600
        jobs = progress.get((each.bucket, each.run), "")
        yield each.run, each.state, jobs, f"{each.id}, {each.type} in {each.region} for {hours:.1f} h", each.bucket
    alive = {(each.bucket, each.run) for each in instances}
    for run_folder, run in runs:
        if (key := (run_folder.bucket, run.name)) not in alive:
            yield run.name, ending_of(run_folder, run), progress[key], "", run_folder.bucket


def left_out_lines(run_folder: RunFolder, run: Ec2Run) -> Iterator[str]:
    if left_out := run_folder.left_out(run):
        yield f"{run.name} lacks {count(len(left_out), 'dataset')}, which `bench ec2 resume` tries again:"
        yield from (printable(f"  {name}: {cause}") for name, cause in left_out.items())


def stop(instance: Instance) -> None:
    terminate(instance)
    run_folder = RunFolder(instance.bucket, instance.run, instance.region)
    if (run := run_folder.run()) and not run_folder.read(run.attempt_file("ending")):
        run_folder.write(run.attempt_file("ending"), b"stopped")


def logs(run_folder: RunFolder, run: Ec2Run) -> Iterator[str]:
    for attempt in range(1, run.attempt + 1):
        log = run_folder.read(run.attempt_file("log", attempt)) or NO_LOG
        yield f"Attempt {attempt}"
        yield from log.decode(errors="replace").splitlines()


def _progress(run_folder: RunFolder) -> str:
    return (run_folder.read(PROGRESS) or b"").decode()
