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
from tierbench.execution.local import Finished
from tierbench.execution.plugin_transport import imports_of
from tierbench.study.jobs import Job, JobResult
from tierbench.study.manifest import StudyManifest

CHUNK_BYTES = 2**23
SECONDS_BETWEEN_ROLL_CALLS = 1
SECONDS_WITHOUT_WORKERS = 60
MOST_LOSSES = 3
RESUME = "Every finished job is saved, and the same command resumes."

# Gives each call that it wants made on the worker, is sent the result, and returns the outcome.
RemoteSteps = Generator[tuple[Any, ...], Any, JobResult]


@dataclass
class _RemoteJob:
    job: Job
    limits: JobLimits
    errand: RemoteSteps
    call: Any = None


@dataclass
class DaskExecutor:
    slots: DaskSlots
    manifest: StudyManifest
    registry: Registry
    log: Path
    say: Callable[[str], None]
    _busy: dict[DaskSlot, _RemoteJob] = field(default_factory=dict)
    _tables: dict[tuple[str, str], DaskSlot | None] = field(default_factory=dict)  # None once it has arrived
    _losses: Counter[Job] = field(default_factory=Counter)
    _news: Event = field(default_factory=Event)

    @property
    def workers(self) -> int:
        return len(self.slots.seats)

    def check(self, entries: Mapping[str, bytes]) -> None:
        seats = {seat.address: seat.name for seat in self.slots.seats}
        arguments = seats, dict(entries), _modules_beside(self.manifest.settings.plugins), self.manifest.method
        answers = self.slots.client.run(remote.check_imports, *arguments, workers=list(seats), on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, InstallationError):
                self._leave()
                raise InstallationError(f"On the worker at {address}, {answer}")

    def run(self, batches: Sequence[Sequence[Job]], entries: Mapping[str, bytes]) -> Finished:
        waiting = deque(job for batch in batches for job in batch)
        modules = _modules_beside(self.manifest.settings.plugins)
        called = staffed = time.monotonic()
        try:
            while waiting or self._busy:
                self._news.clear()
                if self.slots.client.status != "running":
                    raise ConnectionError
                if time.monotonic() - called > SECONDS_BETWEEN_ROLL_CALLS:
                    called = time.monotonic()
                    for refusal in self.slots.update():
                        self.say(f"{refusal} It gets no jobs.")
                    staffed = called if self.slots.seats else staffed
                    if called - staffed > SECONDS_WITHOUT_WORKERS:
                        raise TierbenchError(f"The cluster has no workers left. {RESUME}")
                yield from self._collect(waiting)
                for seat in self.slots.seats:
                    if waiting and seat not in self._busy and (limits := self._admit(seat, waiting[0])):
                        job = waiting.popleft()
                        errand = self._errand(seat, job, entries[job.algorithm], modules, limits)
                        self._busy[seat] = _RemoteJob(job, limits, errand)
                        self._advance(seat, None)
                self._news.wait(SECONDS_BETWEEN_ROLL_CALLS if waiting or self._busy else 0)
        except Exception as error:
            if isinstance(error, ConnectionError | CommClosedError) or self.slots.client.status != "running":
                raise TierbenchError(f"The scheduler was lost. {RESUME}") from error
            raise
        finally:
            self._leave()

    def _collect(self, waiting: deque[Job]) -> Finished:
        for seat, task in list(self._busy.items()):
            try:
                if task.call.done() and (outcome := self._advance(seat, task.call.result())):
                    yield self._busy.pop(seat).job, outcome
                elif seat not in self.slots.seats:
                    raise InterruptedError
            except (InterruptedError, CancelledError, KilledWorker):
                if self.slots.client.status != "running":
                    raise
                waiting.appendleft(self._give_up(seat))

    def _give_up(self, seat: DaskSlot) -> Job:
        """The job of a lost worker gets no record, since nothing shows that it was to blame."""
        task = self._busy.pop(seat)
        task.call.cancel()
        self._tables = {place: bringer for place, bringer in self._tables.items() if place[0] != seat.address}
        self._losses[task.job] += 1
        if self._losses[task.job] == MOST_LOSSES:
            raise TierbenchError(f"{MOST_LOSSES} workers were lost while they ran {task.job}. {RESUME}")
        self.say(f"The worker at {seat.address} was lost. {task.job} will run again.")
        return task.job

    def _admit(self, seat: DaskSlot, job: Job) -> JobLimits | None:
        """The job's limits, unless it must wait for memory on this host, or for its table to reach this worker."""
        neighbours = self.slots.neighbours(seat)
        budget = ResourceBudget(self.manifest, self.registry, len(neighbours), seat.machine.memory)
        limits = budget.limits(job)
        taken = sum(self._busy[each].limits.reserved for each in neighbours if each in self._busy)
        is_arriving = self._tables.get((seat.address, job.content_hash))
        return None if is_arriving or taken + limits.reserved > budget.for_jobs else limits

    def _errand(
        self, seat: DaskSlot, job: Job, entry: bytes, modules: dict[str, bytes], limits: JobLimits
    ) -> RemoteSteps:
        if (place := (seat.address, job.content_hash)) not in self._tables:
            self._tables[place] = seat
            if not (yield remote.has_table, job.content_hash):
                size = table_path(job.content_hash).stat().st_size
                with table_path(job.content_hash).open("rb") as table:
                    for offset in range(0, size, CHUNK_BYTES):
                        yield remote.receive_table, job.content_hash, seat.name, offset, table.read(CHUNK_BYTES), size
            self._tables[place] = None
        answer: tuple[JobResult, bytes] = yield remote.run_in_slot, seat.name, job, entry, modules, limits
        outcome, written = answer
        with self.log.open("ab") as log:
            log.write(written)
        return outcome

    def _advance(self, seat: DaskSlot, result: Any) -> JobResult | None:
        task = self._busy[seat]
        try:
            function, *arguments = task.errand.send(result)
        except StopIteration as end:
            outcome: JobResult = end.value
            return outcome
        # As one object, the arguments are not searched for Dask's own keys and tasks.
        task.call = self.slots.client.submit(partial(function, *arguments), workers=[seat.address], pure=False)
        task.call.add_done_callback(lambda _: self._news.set())
        return None

    def _leave(self) -> None:
        client = self.slots.client
        with suppress(OSError, CancelledError):
            if client.status == "running":
                client.cancel([task.call for task in self._busy.values() if task.call])
                seats = self.slots.seats
                workers = list({seat.address for seat in seats})
                client.run(remote.release, [seat.name for seat in seats], workers=workers, on_error="ignore")


def _modules_beside(plugins: Sequence[str]) -> dict[str, bytes]:
    """A plugin travels as a pickle, which only names the user's modules that it imports."""
    return {
        path.relative_to(Path(plugin).parent).as_posix(): path.read_bytes()
        for plugin in plugins
        for path in imports_of([plugin]).files
        if path != Path(plugin)
    }
