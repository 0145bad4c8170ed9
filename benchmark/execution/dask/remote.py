"""What runs inside a Dask worker: it takes in files, and keeps the same slots as a local run."""

import asyncio
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp
from threading import Timer
from typing import Any

from distributed import Status, get_worker

from tierbench.algorithms.method import TrainingMethod
from tierbench.datasets.storage.cache import cache_folder, require_space, table_path
from tierbench.execution.limits import JobLimits
from tierbench.execution.local import SECONDS_BETWEEN_LOOKS
from tierbench.execution.slot import WorkerSlot
from tierbench.execution.worker import ImportCheck, JobRequest
from tierbench.study.jobs import Job, JobResult
from tierbench.utils.machine import library_versions, machine_type, physical_cores, usable_memory

# What decides a job's score and its time.
MEASURING_CODE = ("algorithms", "datasets", "execution")
# A client that was killed cannot say that it has finished with a slot.
SECONDS_IDLE = 120


@dataclass(frozen=True)
class MachineInfo:
    type: str
    cores: int
    memory: int
    versions: dict[str, str]
    code: str


@dataclass
class _Workspace:
    folder: Path = field(default_factory=lambda: Path(mkdtemp(prefix="tierbench-")))
    slot: WorkerSlot = field(default_factory=WorkerSlot)
    expiry: Timer | None = None

    @property
    def module_path(self) -> list[str]:
        return [str(self.folder / "modules")]


_idle: dict[str, _Workspace] = {}


def describe_machine() -> MachineInfo:
    return MachineInfo(machine_type(), physical_cores(), usable_memory(), library_versions(), _code_hash())


def has_table(content_hash: str) -> bool:
    return table_path(content_hash).exists()


def receive_table(content_hash: str, seat: str, offset: int, chunk: bytes, size: int) -> None:
    """The table appears in the worker's cache with its last chunk."""
    partial = _arriving(seat)
    if not offset:
        require_space(size, "The dataset")
    with partial.open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(chunk)
    if offset + len(chunk) == size:
        partial.replace(table_path(content_hash))


async def check_imports(
    seats: dict[str, str],
    entries: dict[str, bytes],
    modules: dict[str, bytes],
    method: TrainingMethod,
    dask_worker: Any,
) -> None:
    """Import the algorithms in one of this worker's slots. `seats` names one for each worker's address."""

    def check() -> None:
        with _seated(seats[dask_worker.address], modules) as place:
            for name, entry in entries.items():
                place.slot.check(ImportCheck(name, entry, place.module_path, method))

    await asyncio.to_thread(check)  # The worker's event loop must go on answering the scheduler.


def run_in_slot(
    seat: str, job: Job, entry: bytes, modules: dict[str, bytes], limits: JobLimits
) -> tuple[JobResult, bytes]:
    """The outcome, and what the job wrote to its log."""
    with _seated(seat, modules) as place:
        (log := place.folder / "log").write_bytes(b"")
        place.slot.start(JobRequest(job, entry, place.module_path, log), limits)
        return _awaited(place.slot), log.read_bytes()


@contextmanager
def _seated(seat: str, modules: dict[str, bytes]) -> Iterator[_Workspace]:
    place = _idle.pop(seat, None) or _Workspace()
    if place.expiry:
        place.expiry.cancel()
    try:
        for name, content in modules.items():
            if not (path := place.folder / "modules" / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        yield place
    except BaseException:
        _close(place)
        raise
    place.expiry = Timer(SECONDS_IDLE, release, [[seat]])
    place.expiry.daemon = True
    _idle[seat] = place
    place.expiry.start()


def release(seats: list[str]) -> None:
    for seat in seats:
        _arriving(seat).unlink(missing_ok=True)
        if place := _idle.pop(seat, None):
            _close(place)


def _awaited(slot: WorkerSlot) -> JobResult:
    # Dask cannot stop a task. It only marks it, when its client cancels it or is gone.
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    while (outcome := slot.poll()) is None:
        if task.state == "cancelled" or worker.status in (Status.closing, Status.closed):
            raise InterruptedError("The job is no longer wanted")
        assert slot.worker
        slot.worker.connection.poll(SECONDS_BETWEEN_LOOKS)
    if outcome.record.status.is_failure:
        # When a machine goes down, the job may die just before its Dask worker. That is no failure of the job's.
        time.sleep(1)
    return outcome


def _close(place: _Workspace) -> None:
    place.slot.close()
    shutil.rmtree(place.folder, ignore_errors=True)


def _arriving(seat: str) -> Path:
    return cache_folder() / f".arriving-{seat}"


@cache
def _code_hash() -> str:
    specs = (find_spec(f"tierbench.{name}") for name in MEASURING_CODE)
    folders = (Path(spec.origin).parent for spec in specs if spec and spec.origin)
    return sha256(b"".join(path.read_bytes() for each in folders for path in sorted(each.rglob("*.py")))).hexdigest()
