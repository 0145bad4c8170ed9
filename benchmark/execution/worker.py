"""The worker process: it takes one job at a time from its slot, and stays warm between them."""

import faulthandler
import gc
import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import psutil

from tierbench.execution.clock import Clock
from tierbench.records import Job

if TYPE_CHECKING:
    from tierbench.algorithms.contract import Algorithm


@dataclass(frozen=True)
class Assignment:
    """A job, its algorithm's pickled registry entry, and where the parent finds modules."""

    job: Job
    entry: bytes
    module_path: list[str]


def serve(descriptor: int) -> None:
    faulthandler.enable()
    connection = Connection(descriptor)
    while True:
        assignment: Assignment = connection.recv()
        clock = Clock(connection.send)
        from tierbench.execution.measure import run_job  # The first job's warm-up includes this import.

        sys.path += [folder for folder in assignment.module_path if folder not in sys.path]
        try:
            connection.send(run_job(assignment.job, partial(_load, assignment.entry), clock, connection.send))
        except OSError as error:
            connection.send(error)
        _tidy()


def _load(entry: bytes) -> "Algorithm":
    # Unpickled for every job, so that nothing an algorithm keeps on itself reaches the next.
    algorithm: Algorithm = pickle.loads(entry).load()
    return algorithm


def _tidy() -> None:
    """Leave the next job the same empty process that the first one had."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    gc.collect()
