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

from tierbench.algorithms.plugins import load_registry
from tierbench.datasets.cards import find_card
from tierbench.datasets.prepare import prepare
from tierbench.datasets.variants import Variant, rounds
from tierbench.execution.needs import Limits
from tierbench.execution.slot import Slot
from tierbench.execution.worker import Assignment
from tierbench.records import Job, Status

ROUNDS = 3
MANY_JOBS = 1000
LIMITS = Limits(600, 4 * 10**9)
ENTRIES = {name: entry for name, entry in load_registry().entries.items() if not entry.on_request}


def assignment(dataset: str, algorithm: str, variant: Variant) -> Assignment:
    entry = ENTRIES[algorithm]
    job = Job(dataset, algorithm, variant, prepare(find_card(dataset), 0).content_hash, entry.fingerprint, 0)
    return Assignment(job, cloudpickle.dumps(entry), sys.path, Path(os.devnull))


def seconds_of(slot: Slot, work: Assignment, neighbour: Slot | None = None) -> float:
    """Run a job. A `neighbour` that is already at work is kept busy with forests meanwhile."""
    slot.start(work, LIMITS)
    while not (outcome := slot.poll()):
        if neighbour and neighbour.poll():
            neighbour.start(assignment("credit_scoring", "random_forest", Variant()), LIMITS)
        slot.worker.connection.poll(0.02)
    assert outcome.record.status is Status.OK, outcome.record
    return outcome.record.seconds


def clocks() -> pd.DataFrame:
    jobs = {name: assignment("credit_scoring", name, Variant()) for name in ENTRIES}
    timings = []
    with closing(Slot()) as veteran:
        for work in jobs.values():
            seconds_of(veteran, work)
        for _ in range(ROUNDS):
            for name, work in jobs.items():
                with closing(Slot()) as fresh:
                    first, last = seconds_of(fresh, work), seconds_of(veteran, work)
                    again = seconds_of(veteran, work)
                    fresh.start(jobs["random_forest"], LIMITS)
                    time.sleep(0.2)
                    timings.append((name, first, last, again, seconds_of(veteran, work, fresh)))
    table = pd.DataFrame(timings, columns=["algorithm", "first", "last", "last again", "beside another"])
    return table.groupby("algorithm", sort=False).median().round(3)


def memory() -> pd.Series:
    variants = [variant for variants in rounds(10) for variant in variants]
    jobs = cycle((variant, name) for variant in variants for name in ENTRIES)
    megabytes = {}
    with closing(Slot()) as slot:
        for count, (variant, name) in enumerate(islice(jobs, MANY_JOBS), start=1):
            seconds_of(slot, assignment("juice_brand", name, variant))
            if count % 100 == 0:
                time.sleep(0.2)
                megabytes[count] = round(slot.worker.resident() / 1e6)
    return pd.Series(megabytes)


if __name__ == "__main__":
    print(f"Seconds on credit_scoring, the median of {ROUNDS}", clocks().to_string(), sep="\n")
    print("\nA worker's megabytes after so many jobs", memory().to_string(), sep="\n")
