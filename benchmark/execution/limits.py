"""What a job is expected to need, and the limits that it gets."""

from dataclasses import dataclass, replace
from math import ceil

from tierbench.algorithms.costs import WORKER_BYTES, Cost
from tierbench.algorithms.registry import Registry
from tierbench.algorithms.scale import DataScale
from tierbench.datasets.sampling.splits import TEST_SHARE
from tierbench.datasets.sampling.variants import Axis
from tierbench.study.jobs import Job
from tierbench.study.manifest import DatasetFacts, StudyManifest

MIN_JOB_BYTES = 5 * 10**8
# Targets, splits and row numbers, for every row of the table.
BYTES_PER_ROW = 50
# A value as it is read, and the copies that encoding makes of it on the way.
BYTES_PER_CELL = 64
SAFETY_FACTOR = 1.5
HOUR = 3600
CELLS_PER_HOUR = 5 * 10**8


@dataclass(frozen=True)
class JobLimits:
    """What one job may use: seconds on its clock, and bytes of growth. `reserved` bytes are kept free for it."""

    seconds: float
    memory: int
    reserved: int = 0


def scale_of(job: Job, data: DatasetFacts) -> DataScale:
    """Return the job's rows and width, as far as they can be known without drawing them."""
    full = DataScale.of(round((1 - TEST_SHARE) * data.rows), data.width, job.method)
    share = job.variant.fraction
    if job.variant.axis is Axis.ROWS:
        return DataScale(ceil(share * full.rows), full.width, ceil(share * full.tuning_rows))
    # A few columns may hold most of the width.
    return replace(full, width=ceil(min(2 * share, 1) * full.width))


def memory_needed(job: Job, data: DatasetFacts, cost: Cost) -> int:
    """Return the bytes that a job is expected to need, beyond the worker's own."""
    scale = scale_of(job, data)
    held, tuned = scale.part_rows, min(scale.rows, scale.tuning_rows)
    reading = held * (BYTES_PER_CELL * data.n_features + 12 * scale.width)
    folds = 4 * tuned * scale.width * job.method.folds_held
    return round(BYTES_PER_ROW * data.rows + reading + folds + cost.memory(scale, len(data.classes)))


def disk_needed(job: Job, data: DatasetFacts, cost: Cost) -> int:
    """Return the bytes of scratch files: about a byte a value, for an algorithm that spills streamed rows."""
    scale = scale_of(job, data)
    return 2 * scale.rows * data.n_features * (cost.spills and scale.rows > scale.held_rows)


def time_limit(job: Job, data: DatasetFacts) -> float:
    """Return the default time limit: whole hours, and more for a large table or a costly way of tuning."""
    return HOUR * (ceil(data.rows * data.width / CELLS_PER_HOUR) - 1 + ceil(job.method.work))


def max_workers(memory: int) -> int:
    return max(memory // (WORKER_BYTES + MIN_JOB_BYTES), 1)


@dataclass(frozen=True)
class ResourceBudget:
    """The `memory` of one machine, shared among its `workers`."""

    manifest: StudyManifest
    registry: Registry
    workers: int
    memory: int

    @property
    def for_jobs(self) -> int:
        return max(self.memory - self.workers * WORKER_BYTES, MIN_JOB_BYTES)

    def limits(self, job: Job) -> JobLimits:
        """Return a job's limits. It gets an even share of the memory, or more if it is expected to need more."""
        data, settings = self.manifest.datasets[job.dataset], self.manifest.settings
        expected = round(SAFETY_FACTOR * memory_needed(job, data, self.registry.entries[job.algorithm].cost))
        reserved = min(max(self.for_jobs // self.workers, expected), self.for_jobs)
        memory = settings.memory_limit or reserved
        return JobLimits(settings.time_limit or time_limit(job, data), memory, min(reserved, memory))
