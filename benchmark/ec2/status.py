"""How runs stand, from S3 and from EC2."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from tierbench.ec2.bucket import PROGRESS, Ec2Run, RunFolder, region_of, run_names
from tierbench.ec2.instances import Instance, terminate

HEADINGS = ("run", "state", "jobs", "instance", "bucket")


def ending_of(remote: RunFolder, run: Ec2Run) -> str:
    """How the last attempt ended, given that its instance is gone."""
    if ending := remote.read(run.own("ending")):
        return ending.decode().strip()
    return "lost" if run.instance or remote.read(run.own("log")) else "not started"


def status_rows(instances: Sequence[Instance], bucket: str | None) -> Iterator[tuple[str, ...]]:
    """A row for each instance, and one for each other run in the bucket."""
    region = region_of(bucket) if bucket else ""
    for each in instances:
        hours = (datetime.now(UTC) - each.launched).total_seconds() / 3600
        jobs = _progress(RunFolder(each.bucket, each.run, region)) if each.bucket == bucket else ""
        yield each.run, each.state, jobs, f"{each.id}, {each.type} in {each.region} for {hours:.1f} h", each.bucket
    if bucket:
        alive = {each.run for each in instances if each.bucket == bucket}
        for remote in (RunFolder(bucket, name, region) for name in run_names(bucket) if name not in alive):
            if run := remote.run():
                yield run.name, ending_of(remote, run), _progress(remote), "", bucket


def stop(instance: Instance) -> None:
    terminate(instance)
    remote = RunFolder(instance.bucket, instance.run, instance.region)
    if (run := remote.run()) and not remote.read(run.own("ending")):
        remote.write(run.own("ending"), b"stopped")


def logs(remote: RunFolder, run: Ec2Run) -> Iterator[str]:
    for attempt in range(1, run.attempt + 1):
        log = remote.read(run.model_copy(update={"attempt": attempt}).own("log"))
        yield f"Attempt {attempt}"
        yield from (
            (log or b"No log has reached S3. The first comes once the install has ended.")
            .decode(errors="replace")
            .splitlines()
        )


def _progress(remote: RunFolder) -> str:
    return (remote.read(PROGRESS) or b"").decode()
