"""The executor that runs jobs on a Dask cluster. Dask only carries them: which job goes where is decided here."""

import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from distributed import KilledWorker
from distributed.comm.core import CommClosedError

from tierbench.algorithms.errors import InstallationError
from tierbench.algorithms.registry import Registry
from tierbench.datasets.storage.cache import table_path
from tierbench.errors import TierbenchError
from tierbench.execution.dask import remote
from tierbench.execution.dask.slots import DaskSlot, DaskSlots
from tierbench.execution.limits import JobLimits, ResourceBudget
from tierbench.execution.local import JobResults
from tierbench.execution.plugin_transport import imports_of
from tierbench.study.jobs import Job, JobResult
from tierbench.study.manifest import StudyManifest

CHUNK_BYTES = 2**23
SECONDS_BETWEEN_UPDATES = 1
SECONDS_WITHOUT_WORKERS = 60
MAX_LOSSES = 3
RESUME = "Every finished job is saved, and the same command resumes."

# Yields each call to make on the worker, is sent that call's reply, and returns the job's result.
RemoteSteps = Generator[tuple[Any, ...], Any, JobResult]


@dataclass
class _RemoteJob:
    job: Job
    limits: JobLimits
    steps: RemoteSteps
    call: Any = None


@dataclass
class DaskExecutor:
    cluster: DaskSlots
    manifest: StudyManifest
    registry: Registry
    log: Path
    say: Callable[[str], None]
    _busy: dict[DaskSlot, _RemoteJob] = field(default_factory=dict)
    _tables: dict[tuple[str, str], DaskSlot | None] = field(default_factory=dict)  # who sends it, or None once sent
    _losses: Counter[Job] = field(default_factory=Counter)
    _call_ended: Event = field(default_factory=Event)

    @property
    def workers(self) -> int:
        return len(self.cluster.slots)

    def check(self, entries: Mapping[str, bytes]) -> None:
        names = {slot.address: slot.name for slot in self.cluster.slots}
        arguments = names, dict(entries), _modules_beside(self.manifest.settings.plugins), self.manifest.method
        answers = self.cluster.client.run(remote.check_imports, *arguments, workers=list(names), on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, InstallationError):
                self._release_slots()
                raise InstallationError(f"On the worker at {address}, {answer}")

    def run(self, batches: Sequence[Sequence[Job]], entries: Mapping[str, bytes]) -> JobResults:
        waiting = deque(job for batch in batches for job in batch)
        modules = _modules_beside(self.manifest.settings.plugins)
        updated_at = had_workers_at = time.monotonic()
        try:
            while waiting or self._busy:
                self._call_ended.clear()
                if self.cluster.client.status != "running":
                    raise ConnectionError
                if time.monotonic() - updated_at > SECONDS_BETWEEN_UPDATES:
                    updated_at = time.monotonic()
                    for refusal in self.cluster.update():
                        self.say(f"{refusal} It gets no jobs.")
                    had_workers_at = updated_at if self.cluster.slots else had_workers_at
                    if updated_at - had_workers_at > SECONDS_WITHOUT_WORKERS:
                        raise TierbenchError(f"The cluster has no workers left. {RESUME}")
                yield from self._collect(waiting)
                for slot in self.cluster.slots:
                    if waiting and slot not in self._busy and (limits := self._limits_if_ready(slot, waiting[0])):
                        job = waiting.popleft()
                        steps = self._remote_steps(slot, job, entries[job.algorithm], modules, limits)
                        self._busy[slot] = _RemoteJob(job, limits, steps)
                        self._advance(slot, None)
                self._call_ended.wait(SECONDS_BETWEEN_UPDATES if waiting or self._busy else 0)
        except Exception as error:
            if isinstance(error, ConnectionError | CommClosedError) or self.cluster.client.status != "running":
                raise TierbenchError(f"The scheduler was lost. {RESUME}") from error
            raise
        finally:
            self._release_slots()

    def _collect(self, waiting: deque[Job]) -> JobResults:
        for slot, task in list(self._busy.items()):
            try:
                if task.call.done() and (result := self._advance(slot, task.call.result())):
                    yield self._busy.pop(slot).job, result
                elif slot not in self.cluster.slots:
                    raise InterruptedError
            except InterruptedError, CancelledError, KilledWorker:
                if self.cluster.client.status != "running":
                    raise
                waiting.appendleft(self._abandon_job(slot))

    def _abandon_job(self, slot: DaskSlot) -> Job:
        """Return a lost worker's job, to run again. It gets no record, since nothing shows that it was to blame."""
        task = self._busy.pop(slot)
        task.call.cancel()
        self._tables = {key: sender for key, sender in self._tables.items() if key[0] != slot.address}
        self._losses[task.job] += 1
        if self._losses[task.job] == MAX_LOSSES:
            raise TierbenchError(f"{MAX_LOSSES} workers were lost while they ran {task.job}. {RESUME}")
        self.say(f"The worker at {slot.address} was lost. {task.job} will run again.")
        return task.job

    def _limits_if_ready(self, slot: DaskSlot, job: Job) -> JobLimits | None:
        """Return the job's limits, or None if it must wait for memory on this host or for its table to arrive."""
        neighbours = self.cluster.neighbours(slot)
        budget = ResourceBudget(self.manifest, self.registry, len(neighbours), slot.machine.memory)
        limits = budget.limits(job)
        taken = sum(self._busy[each].limits.reserved for each in neighbours if each in self._busy)
        is_arriving = self._tables.get((slot.address, job.content_hash))
        return None if is_arriving or taken + limits.reserved > budget.for_jobs else limits

    def _remote_steps(
        self, slot: DaskSlot, job: Job, entry: bytes, modules: dict[str, bytes], limits: JobLimits
    ) -> RemoteSteps:
        if (key := (slot.address, job.content_hash)) not in self._tables:
            self._tables[key] = slot
            if not (yield remote.has_table, job.content_hash):
                size = table_path(job.content_hash).stat().st_size
                with table_path(job.content_hash).open("rb") as table:
                    for offset in range(0, size, CHUNK_BYTES):
                        yield remote.receive_table, job.content_hash, slot.name, offset, table.read(CHUNK_BYTES), size
            self._tables[key] = None
        reply: tuple[JobResult, bytes] = yield remote.run_in_slot, slot.name, job, entry, modules, limits
        result, written = reply
        with self.log.open("ab") as log:
            log.write(written)
        return result

    def _advance(self, slot: DaskSlot, reply: Any) -> JobResult | None:
        task = self._busy[slot]
        try:
            function, *arguments = task.steps.send(reply)
        except StopIteration as end:
            result: JobResult = end.value
            return result
        # As one object, the arguments are not searched for Dask's own keys and tasks.
        task.call = self.cluster.client.submit(partial(function, *arguments), workers=[slot.address], pure=False)
        task.call.add_done_callback(lambda _: self._call_ended.set())
        return None

    def _release_slots(self) -> None:
        client = self.cluster.client
        with suppress(OSError, CancelledError):
            if client.status == "running":
                client.cancel([task.call for task in self._busy.values() if task.call])
                slots = self.cluster.slots
                workers = list({slot.address for slot in slots})
                client.run(remote.release, [slot.name for slot in slots], workers=workers, on_error="ignore")


def _modules_beside(plugins: Sequence[str]) -> dict[str, bytes]:
    """Return the user's modules that the plugins import. A plugin's pickle has only their names."""
    return {
        path.relative_to(Path(plugin).parent).as_posix(): path.read_bytes()
        for plugin in plugins
        for path in imports_of([plugin]).files
        if path != Path(plugin)
    }
