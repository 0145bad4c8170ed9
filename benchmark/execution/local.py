"""The executor that runs jobs on this machine's cores."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from itertools import chain, cycle
from multiprocessing.connection import wait
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Protocol

from tierbench.datasets.storage.cache import require_space
from tierbench.execution.limits import ResourceBudget, disk_needed
from tierbench.execution.slot import WorkerSlot
from tierbench.execution.worker import ImportCheck, JobRequest
from tierbench.study.jobs import Job, JobResult

POLL_SECONDS = 0.05

JobResults = Generator[tuple[Job, JobResult]]


class Executor(Protocol):
    """What runs a study's jobs, on this machine or on a cluster."""

    @property
    def workers(self) -> int:
        """How many jobs run at a time."""

    def check(self, entries: Mapping[str, bytes]) -> None:
        """Raise `InstallationError` unless the workers can import the libraries of these algorithms."""

    def run(self, batches: Sequence[Sequence[Job]], entries: Mapping[str, bytes]) -> JobResults:
        """Start each batch's jobs before the next one's, and yield each result as it comes.

        `entries` holds each algorithm's pickled registry entry. Closing the generator stops every job.
        """


class LocalExecutor:
    """An executor that starts a job only when the memory that it reserves is free, so big jobs take turns."""

    def __init__(self, budget: ResourceBudget, log: Path) -> None:
        self.budget, self.log, self.workers = budget, log.absolute(), budget.workers
        self._slots = [WorkerSlot() for _ in range(self.workers)]
        self._warm: dict[str, set[WorkerSlot]] = {}

    def check(self, entries: Mapping[str, bytes]) -> None:
        """Import each algorithm in a worker that will run it, so that the check costs almost no time."""
        slots = dict(zip(sorted(entries, key=[*self.budget.manifest.algorithms][::-1].index), cycle(self._slots)))

        def check_in(slot: WorkerSlot) -> None:
            for name in (name for name in slots if slots[name] is slot):
                slot.check(ImportCheck(name, entries[name], sys.path, self.budget.manifest.method))
                self._warm[name] = {slot}

        with ThreadPool(self.workers) as pool:
            pool.map(check_in, self._slots, chunksize=1)

    def close(self) -> None:
        for slot in self._slots:
            slot.close()

    def run(self, batches: Sequence[Sequence[Job]], entries: Mapping[str, bytes]) -> JobResults:
        data, registered = self.budget.manifest.datasets, self.budget.registry.entries
        scratch = [disk_needed(job, data[job.dataset], registered[job.algorithm].cost) for job in chain(*batches)]
        require_space(sum(sorted(scratch)[-self.workers :]), "Boosting from disk")
        queue = _Queue(batches, self._warm)
        busy: dict[WorkerSlot, Job] = {}

        def fits(job: Job) -> bool:
            taken = sum(slot.limits.reserved for slot in busy)
            return taken + self.budget.limits(job).reserved <= self.budget.for_jobs

        def start_jobs() -> None:
            for slot in self._slots:
                if slot not in busy and (job := queue.take(slot, fits)):
                    slot.start(JobRequest(job, entries[job.algorithm], sys.path, self.log), self.budget.limits(job))
                    busy[slot] = job

        try:
            start_jobs()
            while busy:
                wait([slot.worker.connection for slot in busy if slot.worker], POLL_SECONDS)
                for slot in list(busy):
                    if result := slot.poll():
                        yield busy.pop(slot), result
                        start_jobs()
        finally:
            self.close()


class _Queue:
    """The waiting jobs. Within a batch, an algorithm stays on the workers that have imported and compiled it."""

    def __init__(self, batches: Sequence[Sequence[Job]], warm: dict[str, set[WorkerSlot]]) -> None:
        self.batches = deque(list(batch) for batch in batches if batch)
        self.warm = warm

    def take(self, slot: WorkerSlot, fits: Callable[[Job], bool]) -> Job | None:
        if not self.batches or not (ready := list(filter(fits, self.batches[0]))):
            return None
        batch = self.batches[0]
        # Batches begin with their slowest jobs, so the last is the cheapest to warm up for.
        job = next((job for job in ready if slot in self.warm.get(job.algorithm, {slot})), ready[-1])
        self.warm.setdefault(job.algorithm, set()).add(slot)
        batch.remove(job)
        if not batch:
            self.batches.popleft()
        return job
