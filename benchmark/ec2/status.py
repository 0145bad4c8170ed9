"""The state of runs, from S3 and from EC2."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from tierbench.ec2.bucket import PROGRESS, Ec2Run, RunFolder, region_of, run_names
from tierbench.ec2.instances import Instance, terminate

HEADINGS = ("run", "state", "jobs", "instance", "bucket")
NO_LOG = b"No log has reached S3. The first comes once the install has ended."


def ending_of(run_folder: RunFolder, run: Ec2Run) -> str:
    """Return how the last attempt ended, given that its instance is gone."""
    if ending := run_folder.read(run.attempt_file("ending")):
        return ending.decode().strip()
    return "lost" if run.instance or run_folder.read(run.attempt_file("log")) else "not started"


def status_rows(instances: Sequence[Instance], bucket: str | None) -> Iterator[tuple[str, ...]]:
    """Yield a row for each instance, and one for each other run in the bucket."""
    region = region_of(bucket) if bucket else ""
    for each in instances:
        hours = (datetime.now(UTC) - each.launched).total_seconds() / 3600
        jobs = _progress(RunFolder(each.bucket, each.run, region)) if each.bucket == bucket else ""
        yield each.run, each.state, jobs, f"{each.id}, {each.type} in {each.region} for {hours:.1f} h", each.bucket
    if bucket:
        alive = {each.run for each in instances if each.bucket == bucket}
        for run_folder in (RunFolder(bucket, name, region) for name in run_names(bucket) if name not in alive):
            if run := run_folder.run():
                yield run.name, ending_of(run_folder, run), _progress(run_folder), "", bucket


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
