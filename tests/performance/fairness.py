"""Show that a job's clock does not depend on other jobs, and that a worker's memory stays flat.

Run nothing else meanwhile.
"""

import os
import sys
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import cloudpickle
import pandas as pd

from tierbench.algorithms.registry import load_registry
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sampling.variants import Variant, rounds
from tierbench.datasets.sources.lookup import find_card
from tierbench.execution.limits import JobLimits
from tierbench.execution.slot import WorkerSlot
from tierbench.execution.worker import JobRequest
from tierbench.study.jobs import Job, JobStatus

ROUNDS = 3
MANY_JOBS = 1000
LIMITS = JobLimits(600, 4 * 10**9)
ENTRIES = {name: entry for name, entry in load_registry().entries.items() if not entry.on_request}


def assignment(dataset: str, algorithm: str, variant: Variant) -> JobRequest:
    entry = ENTRIES[algorithm]
    job = Job(dataset, algorithm, variant, prepare(find_card(dataset), 0).content_hash, entry.fingerprint, 0)
    return JobRequest(job, cloudpickle.dumps(entry), sys.path, Path(os.devnull))


def seconds_of(slot: WorkerSlot, work: JobRequest, neighbour: WorkerSlot | None = None) -> float:
    """Run a job. A `neighbour` that is already at work is kept busy with forests meanwhile."""
    slot.start(work, LIMITS)
    while not (outcome := slot.poll()):
        if neighbour and neighbour.poll():
            neighbour.start(assignment("credit_scoring", "random_forest", Variant()), LIMITS)
        slot.worker.connection.poll(0.02)
    assert outcome.record.status is JobStatus.OK, outcome.record
    return outcome.record.seconds


def clocks() -> pd.DataFrame:
    jobs = {name: assignment("credit_scoring", name, Variant()) for name in ENTRIES}
    timings = []
    with closing(WorkerSlot()) as veteran:
        for work in jobs.values():
            seconds_of(veteran, work)
        for _ in range(ROUNDS):
            for name, work in jobs.items():
                with closing(WorkerSlot()) as fresh:
                    first, last = seconds_of(fresh, work), seconds_of(veteran, work)
                    again = seconds_of(veteran, work)
                    fresh.start(jobs["random_forest"], LIMITS)
                    time.sleep(0.2)
                    timings.append((name, first, last, again, seconds_of(veteran, work, fresh)))
    table = pd.DataFrame(timings, columns=["algorithm", "first", "last", "last again", "beside another"])
    return table.groupby("algorithm", sort=False).median().round(3)


def memory() -> pd.Series:
    variants = [variant for variants in rounds(10, (0.2, 0.8)) for variant in variants]
    jobs = cycle((variant, name) for variant in variants for name in ENTRIES)
    megabytes = {}
    with closing(WorkerSlot()) as slot:
        for count, (variant, name) in enumerate(islice(jobs, MANY_JOBS), start=1):
            seconds_of(slot, assignment("juice_brand", name, variant))
            if count % 100 == 0:
                time.sleep(0.2)
                megabytes[count] = round(slot.worker.resident() / 1e6)
    return pd.Series(megabytes)


if __name__ == "__main__":
    print(f"Seconds on credit_scoring, the median of {ROUNDS}", clocks().to_string(), sep="\n")
    print("\nA worker's megabytes after so many jobs", memory().to_string(), sep="\n")
