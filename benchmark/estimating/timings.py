"""How fast each algorithm runs here: from a study's finished jobs, or else from a short calibration."""

import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from math import inf
from pathlib import Path

from tierbench.algorithms.builtin import AlgorithmEntry
from tierbench.algorithms.costs import Cost
from tierbench.algorithms.registry import Registry
from tierbench.datasets.sampling.variants import Axis
from tierbench.datasets.sources.lookup import catalogue
from tierbench.datasets.storage.cache import CALIBRATION, cache_folder
from tierbench.execution.limits import scale_of
from tierbench.runner.progress import RunDisplay
from tierbench.runner.runner import run_jobs
from tierbench.study.command import StudyRequest
from tierbench.study.jobs import Job, JobRecord, JobStatus
from tierbench.study.manifest import DatasetFacts, StudyManifest
from tierbench.study.planning import current_job
from tierbench.study.settings import FolderOptions
from tierbench.study.study import Study
from tierbench.utils.machine import machine_type

CURVES = Path(__file__).with_name("curves.toml")
USUAL_WIDTH = 50
PROBES = ("credit_scoring", "used_car_price")
SECONDS_PER_PROBE = 60


@dataclass(frozen=True)
class Curve:
    """An algorithm's time: a power law in the rows that tuning sees, and linear in any further rows that are refitted.

    The rates are seconds for a thousand rows. The defaults are for a plugin, whose refit holds a bounded number of
    rows. `at_probes` is how far the calibration's tables lie above the curve.
    """

    fixed: float = 0.1
    tuning_rate: float = 0.3
    refit_rate: float = 0.05
    row_power: float = 1.0
    width_power: float = 0.6
    class_power: float = 0.5
    regression: float = 1.0
    at_probes: float = 1.0
    streams: bool = False

    def seconds(self, job: Job, data: DatasetFacts) -> float:
        scale = scale_of(job, data)
        width = data.width * (job.variant.fraction if job.variant.axis is Axis.COLUMNS else 1)
        tuned = min(scale.rows, scale.tuning_rows)
        further = min(scale.rows, inf if self.streams else scale.held_rows) - tuned
        task = (len(data.classes) - 1) ** self.class_power if data.classes else self.regression
        breadth = task * (width / USUAL_WIDTH) ** self.width_power
        tuning = self.fixed + breadth * self.tuning_rate * (tuned / 1000) ** self.row_power
        return float(job.method.work * tuning + breadth * self.refit_rate * further / 1000)


@cache
def curve_of(cost: Cost) -> Curve:
    fitted = tomllib.loads(CURVES.read_text(encoding="utf-8"))[cost.curve] if cost.curve else {}
    return Curve(**fitted, streams=cost.streams)


@dataclass
class TimeTotals:
    measured: float = 0
    expected: float = 0


@dataclass
class Timings:
    """Measured against expected seconds, by algorithm and by algorithm and dataset, and what warming up takes."""

    registry: Registry
    totals: dict[object, TimeTotals] = field(default_factory=lambda: defaultdict(TimeTotals))
    warmups: dict[str, float] = field(default_factory=dict)
    timed_out: set[str] = field(default_factory=set)

    def learn(self, study: Study, algorithms: Sequence[str], probing: bool = False) -> int:
        """Add the times of a study's finished jobs, and return how many there were. `probing` marks a calibration."""
        timed = [
            (current_job(job, study.manifest), job.record)
            for job in study.jobs
            if job.algorithm in algorithms and job.record and job.record.status in (JobStatus.OK, JobStatus.TIMEOUT)
        ]
        for job, record in timed:
            entry, data = self.registry.entries[job.algorithm], study.manifest.datasets[job.dataset]
            curve, share = curve_of(entry.cost), _share_of_a_core(entry, record)
            for scope in (job.algorithm, *(() if probing else [(job.algorithm, data.content_hash)])):
                self.totals[scope].measured += share * ((record.seconds or 0) + (record.predict_seconds or 0))
                self.totals[scope].expected += curve.seconds(job, data) * (curve.at_probes if probing else 1)
            warmup = (record.warmup_seconds or 0) * share
            self.warmups[job.algorithm] = max(self.warmups.get(job.algorithm, 0), warmup)
            if probing and record.status is JobStatus.TIMEOUT:
                self.timed_out.add(job.algorithm)
        return len(timed)

    def seconds(self, job: Job, data: DatasetFacts) -> float:
        totals = self.totals.get((job.algorithm, data.content_hash)) or self.totals.get(job.algorithm, TimeTotals(1, 1))
        curve = curve_of(self.registry.entries[job.algorithm].cost)
        return curve.seconds(job, data) * totals.measured / totals.expected


def calibrate(request: StudyRequest, manifest: StudyManifest, algorithms: Sequence[str]) -> Study:
    """Run a study of two small tables with the request's own method. It stays in the cache, so it runs only once."""
    settings = request.settings.with_values(
        datasets=tuple(catalogue()[name] for name in PROBES),
        algorithms=tuple(algorithms),
        seed=0,
        repeats=0,
        splits=1,
        only=(),
        ensemble=(),
        time_limit=SECONDS_PER_PROBE,
        memory_limit=None,
    )
    folder = cache_folder() / CALIBRATION / sha256(f"{machine_type()} {manifest.method}".encode()).hexdigest()[:32]
    options = FolderOptions(out=folder, jobs=request.options.jobs, replace=True)
    with run_jobs(replace(request, settings=settings, options=options), RunDisplay(quiet=True)) as study:
        return study


def _share_of_a_core(entry: AlgorithmEntry, record: JobRecord) -> float:
    """Return the factor from the job's time to its time on a core of its own."""
    # A plugin may wait, or work in other processes, so only its wall time counts.
    if entry.revision is not None and record.cpu_seconds and record.seconds:
        return min(record.cpu_seconds / record.seconds, 1)
    return 1
