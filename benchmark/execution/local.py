"""The executor that runs jobs on this machine's cores."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import Protocol

from tierbench.datasets.folders import require_space
from tierbench.execution.needs import Allowance, disk_needed
from tierbench.execution.slot import Slot
from tierbench.execution.worker import Assignment
from tierbench.records import Job, Outcome

SECONDS_BETWEEN_LOOKS = 0.05

Finished = Generator[tuple[Job, Outcome], None, None]


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many jobs run at a time."""

    def run(self, batches: Sequence[Sequence[Job]], entries: Mapping[str, bytes]) -> Finished:
        """Start each batch's jobs before the next one's, and give each outcome as it comes.

        `entries` holds each algorithm's pickled registry entry. Closing the generator stops every job.
        """


@dataclass(frozen=True)
class LocalExecutor:
    """Starts a job only when the memory that it reserves is free, so big jobs take turns."""

    allowance: Allowance
    log: Path

    @property
    def workers(self) -> int:
        return self.allowance.workers

    def run(self, batches: Sequence[Sequence[Job]], entries: Mapping[str, bytes]) -> Finished:
        scratch = [disk_needed(job, self.allowance.outline.datasets[job.dataset]) for batch in batches for job in batch]
        require_space(sum(sorted(scratch)[-self.workers :]), "Boosting from disk")
        slots = [Slot(self.log) for _ in range(self.workers)]
        queue = _Queue(batches)
        busy: dict[Slot, Job] = {}

        def fits(job: Job) -> bool:
            taken = sum(slot.limits.reserved for slot in busy)
            return taken + self.allowance.limits(job).reserved <= self.allowance.for_jobs

        def feed() -> None:
            for slot in slots:
                if slot not in busy and (job := queue.take(slot, fits)):
                    slot.start(Assignment(job, entries[job.algorithm], sys.path), self.allowance.limits(job))
                    busy[slot] = job

        try:
            feed()
            while busy:
                wait([slot.worker.connection for slot in busy if slot.worker], SECONDS_BETWEEN_LOOKS)
                for slot in list(busy):
                    if outcome := slot.poll():
                        yield busy.pop(slot), outcome
                        feed()
        finally:
            for slot in slots:
                slot.close()


class _Queue:
    """Within a batch, keeps an algorithm on the workers that have already imported and compiled it."""

    def __init__(self, batches: Sequence[Sequence[Job]]) -> None:
        self.batches = deque(list(batch) for batch in batches if batch)
        self.warm: dict[str, set[Slot]] = {}

    def take(self, slot: Slot, fits: Callable[[Job], bool]) -> Job | None:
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
