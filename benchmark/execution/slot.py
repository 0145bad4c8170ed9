"""A place for one worker process, which is watched from outside and replaced when it dies or passes a limit."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from pathlib import Path

import psutil

from tierbench.execution import guard
from tierbench.execution.clock import Reading
from tierbench.execution.worker import Assignment
from tierbench.machine import machine_type
from tierbench.records import Outcome, Record, Status

WARMUP_LIMIT = 600
SECONDS_BETWEEN_CHILD_SEARCHES = 0.5

SERVE = "import sys; from tierbench.execution.worker import serve; serve(int(sys.argv[1]))"

THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
ENVIRONMENT = {
    **{f"{pool}_NUM_THREADS": "1" for pool in THREAD_POOLS},
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false --xla_cpu_parallel_codegen_split_count=1 "
    "--xla_cpu_prefer_vector_width=512 --xla_backend_optimization_level=1",
    "CUDA_VISIBLE_DEVICES": "",
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # glibc otherwise adapts these to past allocations, which would make one job's time depend on another's.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "PYTHONHASHSEED": "0",
}


@dataclass(frozen=True)
class Limits:
    """What one job may use: seconds on its clock, and bytes of growth."""

    seconds: float
    memory: int


class Worker:
    """A worker process and its guard. Each has its own process group, so Ctrl-C reaches only the parent."""

    def __init__(self, log: Path) -> None:
        self.guard = subprocess.Popen(
            [sys.executable, "-P", guard.__file__], stdin=subprocess.PIPE, bufsize=0, process_group=0
        )
        self.connection, theirs = Pipe()
        with theirs, log.open("ab") as output:
            self.process = psutil.Popen(
                [sys.executable, "-Pu", "-c", SERVE, str(theirs.fileno())],
                env=os.environ | ENVIRONMENT | {guard.TAG: str(self.guard.pid)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        assert self.guard.stdin
        self.guard.stdin.write(str(self.process.pid).encode())
        self._children: list[psutil.Process] = []
        self._searched = time.monotonic()

    def resident(self) -> int:
        """Bytes in use by the worker and its children."""
        total = 0
        with suppress(psutil.Error):
            if time.monotonic() - self._searched > SECONDS_BETWEEN_CHILD_SEARCHES:
                self._children, self._searched = self.process.children(recursive=True), time.monotonic()
            total = self.process.memory_info().rss
        for child in self._children:
            with suppress(psutil.Error):
                total += child.memory_full_info().uss
        return total

    def kill(self) -> None:
        self.guard.communicate()
        with suppress(psutil.Error):
            self.process.kill()
        self.process.wait()
        self.connection.close()


class Slot:
    """Runs one job at a time: `start` it, then `poll` until there is an outcome."""

    def __init__(self, limits: Limits, log: Path) -> None:
        self.limits, self.log = limits, log
        self.worker: Worker | None = None

    def start(self, assignment: Assignment) -> None:
        if self.worker and self.worker.process.poll() is not None:
            self.close()
        self.worker = self.worker or Worker(self.log)
        self._reading, self._read_at, self._peak = Reading(), time.monotonic(), 0
        self._announced = Record(Status.OK)
        # If the worker has just died, `poll` reports it.
        with suppress(BrokenPipeError):
            self.worker.connection.send(assignment)

    def poll(self) -> Outcome | None:
        assert self.worker, "no job was started"
        outcome = self._receive(self.worker) or self._enforce(self.worker)
        return outcome and replace(outcome, record=replace(outcome.record, machine=machine_type()))

    def close(self) -> None:
        if self.worker:
            self.worker.kill()
            self.worker = None

    def _receive(self, worker: Worker) -> Outcome | None:
        with suppress(EOFError, ConnectionError):
            while worker.connection.poll():
                match message := worker.connection.recv():
                    case Reading():
                        self._reading, self._read_at = message, time.monotonic()
                    case Record():
                        self._announced = message
                    case Outcome(record=record):
                        self._peak = max(self._peak, int((record.peak_mb or 0) * 1e6))
                        record = replace(record, peak_mb=self._peak / 1e6)
                        # A job that slipped past a limit between two looks is judged like one that was caught.
                        breach = self._breach((record.seconds or 0) + (record.predict_seconds or 0))
                        return Outcome(breach) if breach else replace(message, record=record)
                    case OSError():
                        raise message
        return None

    def _enforce(self, worker: Worker) -> Outcome | None:
        reading, elapsed = self._reading, time.monotonic() - self._read_at
        seconds = reading.seconds + elapsed * reading.running
        growth = worker.resident() - reading.baseline
        if worker.connection.poll() and worker.process.poll() is None:
            return None  # The clock may have stopped since it was read.
        self._peak = max(self._peak, growth * reading.running)
        if (code := worker.process.poll()) is not None:
            record = self._record(Status.FAILED, seconds, f"The worker {_ending(code)}.")
        elif not reading.running and elapsed > WARMUP_LIMIT:
            record = self._record(Status.TIMEOUT, self.limits.seconds, f"Warming up took over {WARMUP_LIMIT} s.")
        elif breach := self._breach(seconds):
            record = breach
        else:
            return None
        self.close()
        return Outcome(record)

    def _breach(self, seconds: float) -> Record | None:
        if self._peak > self.limits.memory:
            return self._record(
                Status.OUT_OF_MEMORY, seconds, f"It passed the memory limit of {self.limits.memory / 1e6:,.0f} MB."
            )
        if seconds > self.limits.seconds:
            return self._record(
                Status.TIMEOUT, self.limits.seconds, f"It passed the time limit of {self.limits.seconds:g} s."
            )
        return None

    def _record(self, status: Status, seconds: float, error: str) -> Record:
        warmup = self._reading.warmup_seconds
        return replace(
            self._announced,
            status=status,
            seconds=seconds,
            warmup_seconds=warmup,
            peak_mb=self._peak / 1e6,
            error=error,
        )


def _ending(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    hint = ", as happens when the machine runs out of memory" if -code == signal.SIGKILL else ""
    return f"was ended by {signal.Signals(-code).name} ({signal.strsignal(-code)}){hint}"
