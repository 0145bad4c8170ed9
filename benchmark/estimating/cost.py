"""What a study will take, before it is run."""

from dataclasses import dataclass

from tierbench.algorithms.registry import Registry
from tierbench.estimating.sizes import DatasetSizes, sizes_of
from tierbench.estimating.timings import SECONDS_PER_PROBE, Timings, calibrate
from tierbench.execution.limits import (
    SAFETY_FACTOR,
    ResourceBudget,
    disk_needed,
    max_workers,
    memory_needed,
    time_limit,
)
from tierbench.runner.progress import RunDisplay
from tierbench.study.command import StudyRequest
from tierbench.study.jobs import Job
from tierbench.study.planning import batches_of
from tierbench.study.resume import plan_resume
from tierbench.study.study import study_in
from tierbench.utils.formatting import count, quoted_list

# Off a job's clock: drawing its rows and saving its record. Once a study: starting, and writing the report.
SECONDS_PER_JOB, SECONDS_PER_STUDY = 0.05, 5
# Assumed, for a download and the reading that follows it.
SOURCE_BYTES_PER_SECOND = 2 * 10**7


@dataclass(frozen=True)
class JobEstimate:
    seconds: float
    memory: int
    disk: int


@dataclass(frozen=True)
class StudyEstimate:
    """What a study will take. `left` has the jobs still to run, out of `planned`. `basis` says how they were timed."""

    sizes: DatasetSizes
    registry: Registry
    planned: int
    left: list[JobEstimate]
    warmup: float
    max_workers: int | None
    basis: str
    caveats: list[str]

    @property
    def core_seconds(self) -> float:
        return sum(job.seconds + SECONDS_PER_JOB for job in self.left)

    def workers(self, cores: int, memory: int) -> int:
        return min(cores, self.max_workers or cores, max_workers(memory), len(self.left) or 1)

    def memory(self, workers: int) -> int:
        """Return the bytes with which no job has to wait for another's memory."""
        worker = max(self.registry.entries[name].cost.worker_bytes for name in self.sizes.manifest.algorithms)
        return workers * worker + sum(sorted(job.memory for job in self.left)[-workers:])

    def disk(self, workers: int) -> int:
        """Return the bytes of the sources, their typed tables and scratch files, for the largest source or the jobs."""
        sources, scratch = self.sizes.sources.values(), sum(sorted(job.disk for job in self.left)[-workers:])
        return sum(sources) + self.sizes.tables + max(2 * max(sources), scratch)

    def seconds(self, cores: int, memory: int, cached: bool = True) -> float:
        """Return the wall time. Jobs wait for a core or for memory, and the longest job cannot be split."""
        workers = self.workers(cores, memory)
        for_jobs = ResourceBudget(self.sizes.manifest, self.registry, workers, memory).for_jobs
        memory_bound = sum(job.seconds * min(SAFETY_FACTOR * job.memory / for_jobs, 1) for job in self.left)
        running = max(self.core_seconds / workers, memory_bound, *(job.seconds for job in self.left))
        unread = sum(size for name, size in self.sizes.sources.items() if name in self.sizes.guessed or not cached)
        return SECONDS_PER_STUDY + unread / SOURCE_BYTES_PER_SECOND + self.warmup + running


def estimate_study(request: StudyRequest, display: RunDisplay, from_scratch: bool = False) -> StudyEstimate:
    """Estimate the jobs that a study lacks. With `from_scratch`, those that its folder holds are counted too."""
    sizes, timings, bases = sizes_of(request, display), Timings(request.registry), []
    manifest = sizes.manifest
    jobs = left = [job for batch in batches_of(manifest) for job in batch]
    if earlier := study_in(request.folder):
        if not from_scratch:
            plan = plan_resume(request, earlier, manifest)
            jobs, left = plan.jobs, [job for batch in plan.left for job in batch]
        old = earlier.manifest.algorithms
        alike = [name for name, now in manifest.algorithms.items() if name in old and old[name].has_same_code(now)]
        if earlier.manifest.method == manifest.method and (timed := timings.learn(earlier, alike)):
            bases.append(count(timed, "finished job"))
    algorithms = [name for name in manifest.algorithms if any(job.algorithm == name for job in left)]
    if untimed := [name for name in algorithms if name not in timings.totals]:
        display.say("Timing the algorithms on two small tables, unless that was done before.")
        timings.learn(calibrate(request, manifest, untimed), untimed, probing=True)
        bases.append("a calibration on this machine")

    def estimate(job: Job) -> JobEstimate:
        data, cost = manifest.datasets[job.dataset], request.registry.entries[job.algorithm].cost
        limit = request.settings.time_limit or time_limit(job, data)
        # Out-of-fold predictions fit the chosen candidate once more on each fold.
        seconds = min(timings.seconds(job, data), limit) * (1.5 if job.holds_out else 1)
        return JobEstimate(seconds, memory_needed(job, data, cost), disk_needed(job, data, cost))

    warmup = sum(timings.warmups.get(name, 0) for name in algorithms)
    basis, caveats = " and ".join(bases), _caveats(sizes, timings, algorithms)
    estimates = [estimate(job) for job in left]
    return StudyEstimate(sizes, request.registry, len(jobs), estimates, warmup, request.options.jobs, basis, caveats)


def _caveats(sizes: DatasetSizes, timings: Timings, algorithms: list[str]) -> list[str]:
    caveats = []
    if sizes.guessed:
        caveats.append(
            f"{len(sizes.guessed)} of the datasets were not read, so the estimates rest on a guess at their shapes. "
            "`bench fetch` downloads Kaggle's and OpenML's, which are then read."
        )
    if failed := [name for name in algorithms if name not in timings.totals]:
        caveats.append(f"The calibration of {quoted_list(failed)} failed, so that time is a guess. Try `bench check`.")
    if timings.timed_out:
        names = quoted_list(sorted(timings.timed_out))
        caveats.append(f"The calibration of {names} was stopped after {SECONDS_PER_PROBE} s, so it will take longer.")
    return caveats
