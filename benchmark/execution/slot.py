"""A place for one worker process, which is watched from outside and replaced when it dies or passes a limit."""

import time
from contextlib import suppress
from dataclasses import replace

from tierbench.algorithms.libraries import InstallationError, crashed_library
from tierbench.execution.clock import Reading
from tierbench.execution.needs import Limits
from tierbench.execution.process import WorkerProcess
from tierbench.execution.worker import Assignment, ImportCheck
from tierbench.machine import machine_type
from tierbench.records import Outcome, Record, Scored, Status

WARMUP_LIMIT = 600


class Slot:
    """Runs one job at a time: `start` it, then `poll` until there is an outcome."""

    def __init__(self) -> None:
        self.worker: WorkerProcess | None = None
        self._import_seconds: dict[str, float] = {}

    def check(self, check: ImportCheck) -> None:
        """Have the worker import an algorithm's libraries, and raise `InstallationError` if it cannot."""
        if check.algorithm in self._import_seconds:
            return
        worker = self._send(check)
        if not worker.connection.poll(WARMUP_LIMIT):
            raise InstallationError.of(check.algorithm, "a library", f"it took over {WARMUP_LIMIT} s")
        try:
            answer = worker.connection.recv()
        except (EOFError, OSError):
            cause = f"the worker {worker.ending()}"
            raise InstallationError.of(check.algorithm, crashed_library(worker.log.read_bytes()), cause) from None
        if isinstance(answer, Exception):
            raise answer
        self._import_seconds[check.algorithm] = answer

    def start(self, assignment: Assignment, limits: Limits) -> None:
        self._job, self.limits = assignment.job, limits
        self._send(assignment)
        self._reading, self._read_at, self._peak = Reading(), time.monotonic(), 0
        self._announced, self._limit_starts = Record(Status.OK), 0.0
        self._scored: Outcome | None = None

    def poll(self) -> Outcome | None:
        assert self.worker, "no job was started"
        if (outcome := self._receive(self.worker) or self._enforce(self.worker)) is None:
            return None
        outcome = self._scored.with_held_out(outcome) if self._scored else outcome
        warmup = (outcome.record.warmup_seconds or 0) + self._import_seconds.pop(self._job.algorithm, 0)
        return replace(outcome, record=replace(outcome.record, machine=machine_type(), warmup_seconds=warmup))

    def close(self) -> None:
        if self.worker:
            self.worker.close()
            self.worker = None

    def _send(self, request: Assignment | ImportCheck) -> WorkerProcess:
        if self.worker and self.worker.process.poll() is not None:
            self.close()
        self.worker = self.worker or WorkerProcess()
        # If the worker has just died, reading its answer shows that.
        with suppress(BrokenPipeError):
            self.worker.connection.send(request)
        return self.worker

    def _receive(self, worker: WorkerProcess) -> Outcome | None:
        while worker.connection.poll():
            try:
                message = worker.connection.recv()
            except (EOFError, OSError):
                return self._crashed(worker)
            match message:
                case Reading():
                    self._reading, self._read_at = message, time.monotonic()
                case Record():
                    self._announced = message
                case Scored(outcome=outcome):
                    if (outcome := self._judged(outcome)).record.status.is_failure:
                        return self._stop(outcome.record)
                    # Each fold's fit is smaller than the job's, and gets a time limit like it.
                    self._scored, self._limit_starts = outcome, self._seconds()
                    self.limits = replace(self.limits, seconds=self._job.method.folds * self.limits.seconds)
                case Outcome():
                    return self._judged(message)
                case Exception():
                    raise message
        return None

    def _judged(self, outcome: Outcome) -> Outcome:
        """A job that slipped past a limit between two looks is judged like one that was caught."""
        record = outcome.record
        self._peak = max(self._peak, int((record.peak_mb or 0) * 1e6))
        breach = self._breach((record.seconds or 0) + (record.predict_seconds or 0))
        return Outcome(breach) if breach else replace(outcome, record=replace(record, peak_mb=self._peak / 1e6))

    def _enforce(self, worker: WorkerProcess) -> Outcome | None:
        seconds, growth = self._seconds(), worker.resident() - self._reading.baseline
        if worker.connection.poll():
            return None  # The clock may have stopped since it was read.
        # A child of a dead worker can hold its connection open.
        if worker.process.poll() is not None:
            return self._crashed(worker)
        if self._reading.running:
            self._peak = max(self._peak, growth)
        elif time.monotonic() - self._read_at > WARMUP_LIMIT:
            return self._stop(
                self._record(Status.TIMEOUT, self.limits.seconds, f"Warming up took over {WARMUP_LIMIT} s.")
            )
        return self._stop(breach) if (breach := self._breach(seconds - self._limit_starts)) else None

    def _seconds(self) -> float:
        return self._reading.seconds + (time.monotonic() - self._read_at) * self._reading.running

    def _crashed(self, worker: WorkerProcess) -> Outcome:
        return self._stop(self._record(Status.FAILED, self._seconds(), f"The worker {worker.ending()}."))

    def _stop(self, record: Record) -> Outcome:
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
