"""What runs inside a Dask worker: it receives files, and runs jobs in the same slots as a local run."""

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
from tierbench.execution.local import POLL_SECONDS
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

    def close(self) -> None:
        self.slot.close()
        shutil.rmtree(self.folder, ignore_errors=True)


_idle: dict[str, _Workspace] = {}


def describe_machine() -> MachineInfo:
    return MachineInfo(machine_type(), physical_cores(), usable_memory(), library_versions(), _code_hash())


def has_table(content_hash: str) -> bool:
    return table_path(content_hash).exists()


def receive_table(content_hash: str, slot_name: str, offset: int, chunk: bytes, size: int) -> None:
    """Write one chunk of a table. The table appears in the worker's cache with its last chunk."""
    partial = _partial_table(slot_name)
    if not offset:
        require_space(size, "The dataset")
    with partial.open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(chunk)
    if offset + len(chunk) == size:
        partial.replace(table_path(content_hash))


async def check_imports(
    slot_names: dict[str, str],
    entries: dict[str, bytes],
    modules: dict[str, bytes],
    method: TrainingMethod,
    dask_worker: Any,
) -> None:
    """Import the algorithms in one of this worker's slots. `slot_names` has one for each worker's address."""

    def check() -> None:
        with _open_workspace(slot_names[dask_worker.address], modules) as workspace:
            for name, entry in entries.items():
                workspace.slot.check(ImportCheck(name, entry, workspace.module_path, method))

    await asyncio.to_thread(check)  # The worker's event loop must go on answering the scheduler.


def run_in_slot(
    slot_name: str, job: Job, entry: bytes, modules: dict[str, bytes], limits: JobLimits
) -> tuple[JobResult, bytes]:
    """Run a job, and return its result and what it wrote to its log."""
    with _open_workspace(slot_name, modules) as workspace:
        (log := workspace.folder / "log").write_bytes(b"")
        workspace.slot.start(JobRequest(job, entry, workspace.module_path, log), limits)
        return _wait_for_result(workspace.slot), log.read_bytes()


def release(slot_names: list[str]) -> None:
    """Close idle slots, and delete any table that they were still receiving."""
    for name in slot_names:
        _partial_table(name).unlink(missing_ok=True)
        if workspace := _idle.pop(name, None):
            workspace.close()


@contextmanager
def _open_workspace(slot_name: str, modules: dict[str, bytes]) -> Iterator[_Workspace]:
    workspace = _idle.pop(slot_name, None) or _Workspace()
    if workspace.expiry:
        workspace.expiry.cancel()
    try:
        for name, content in modules.items():
            if not (path := workspace.folder / "modules" / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        yield workspace
    except BaseException:
        workspace.close()
        raise
    workspace.expiry = Timer(SECONDS_IDLE, release, [[slot_name]])
    workspace.expiry.daemon = True
    _idle[slot_name] = workspace
    workspace.expiry.start()


def _wait_for_result(slot: WorkerSlot) -> JobResult:
    # Dask cannot stop a task. It only marks it, when its client cancels it or is gone.
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    while (result := slot.poll()) is None:
        if task.state == "cancelled" or worker.status in (Status.closing, Status.closed):
            raise InterruptedError("The job is no longer wanted")
        assert slot.worker
        slot.worker.connection.poll(POLL_SECONDS)
    if result.record.status.is_failure:
        # When a machine goes down, the job may die just before its Dask worker. That is not the job's failure.
        time.sleep(1)
    return result


def _partial_table(slot_name: str) -> Path:
    return cache_folder() / f".arriving-{slot_name}"


@cache
def _code_hash() -> str:
    specs = (find_spec(f"tierbench.{name}") for name in MEASURING_CODE)
    folders = (Path(spec.origin).parent for spec in specs if spec and spec.origin)
    return sha256(b"".join(path.read_bytes() for each in folders for path in sorted(each.rglob("*.py")))).hexdigest()
