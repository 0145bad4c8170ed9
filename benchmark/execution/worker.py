"""The worker process: it takes one job at a time from its slot, and stays warm between them."""

import faulthandler
import gc
import os
import pickle
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from tierbench.algorithms.errors import InstallationError, checking_imports
from tierbench.algorithms.method import TrainingMethod
from tierbench.errors import TierbenchError
from tierbench.execution.clock import Clock
from tierbench.study.jobs import Job, JobResult

if TYPE_CHECKING:
    from tierbench.algorithms.builtin import AlgorithmEntry


@dataclass(frozen=True)
class JobRequest:
    """A job, its algorithm's pickled registry entry, where the parent finds modules, and the file to print to."""

    job: Job
    entry: bytes
    module_path: list[str]
    log: Path


@dataclass(frozen=True)
class ImportCheck:
    """A request to import what an algorithm needs under a study's method. The answer is the seconds that it took."""

    algorithm: str
    entry: bytes
    module_path: list[str]
    method: TrainingMethod


def serve(descriptor: int) -> None:
    """Answer the slot's requests on the connection with this file descriptor, until the process is killed."""
    faulthandler.enable()
    connection = Connection(descriptor)
    while True:
        request: JobRequest | ImportCheck = connection.recv()
        sys.path += [folder for folder in request.module_path if folder not in sys.path]
        try:
            connection.send(_run(request, connection) if isinstance(request, JobRequest) else _import(request))
        except (OSError, TierbenchError) as error:
            connection.send(error)
        _clean_up()


def load_entry(pickled: bytes) -> "AlgorithmEntry":
    """Unpickle an entry. Each job does so again, so that nothing an algorithm keeps on itself reaches the next."""
    entry: AlgorithmEntry = pickle.loads(pickled)
    return entry


def _run(request: JobRequest, connection: Connection) -> JobResult:
    with request.log.open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    clock = Clock(connection.send)
    from tierbench.execution.job import run_job  # The first job's warm-up includes this import.

    return run_job(request.job, partial(load_entry, request.entry), clock, connection.send)


def _import(check: ImportCheck) -> float:
    started = time.perf_counter()
    gc.disable()
    try:
        with checking_imports(check.algorithm):
            import_module("tierbench.execution.job")
            if check.method.tuner != "grid":
                import_module("tierbench.algorithms.training.optuna_search")
            load_entry(check.entry).load()
    except Exception as error:
        # Any other error is the algorithm's own, and will be its jobs' record.
        if isinstance(error, InstallationError):
            raise
    gc.freeze()  # as a job's clock does after a slow import
    return time.perf_counter() - started


def _clean_up() -> None:
    """Leave the next job the same empty process that the first one had."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    gc.collect()
