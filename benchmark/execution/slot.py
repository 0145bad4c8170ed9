"""A place for one worker process, which is watched from outside and replaced when it dies or passes a limit."""

import time
from contextlib import suppress
from dataclasses import replace

from tierbench.algorithms.errors import InstallationError, crashed_library
from tierbench.execution.clock import ClockReading
from tierbench.execution.limits import JobLimits
from tierbench.execution.process import WorkerProcess
from tierbench.execution.worker import ImportCheck, JobRequest
from tierbench.study.jobs import InterimResult, JobRecord, JobResult, JobStatus
from tierbench.utils.machine import machine_type

WARMUP_LIMIT = 600


class WorkerSlot:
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

    def start(self, assignment: JobRequest, limits: JobLimits) -> None:
        self._job, self.limits = assignment.job, limits
        self._send(assignment)
        self._reading, self._read_at, self._peak = ClockReading(), time.monotonic(), 0
        self._announced, self._limit_starts = JobRecord(JobStatus.OK), 0.0
        self._scored: JobResult | None = None

    def poll(self) -> JobResult | None:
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

    def _send(self, request: JobRequest | ImportCheck) -> WorkerProcess:
        if self.worker and self.worker.process.poll() is not None:
            self.close()
        self.worker = self.worker or WorkerProcess()
        # If the worker has just died, reading its answer shows that.
        with suppress(BrokenPipeError):
            self.worker.connection.send(request)
        return self.worker

    def _receive(self, worker: WorkerProcess) -> JobResult | None:
        while worker.connection.poll():
            try:
                message = worker.connection.recv()
            except (EOFError, OSError):
                return self._crashed(worker)
            match message:
                case ClockReading():
                    self._reading, self._read_at = message, time.monotonic()
                case JobRecord():
                    self._announced = message
                case InterimResult(outcome=outcome):
                    if (outcome := self._judged(outcome)).record.status.is_failure:
                        return self._stop(outcome.record)
                    # Each fold's fit is smaller than the job's, and gets a time limit like it.
                    self._scored, self._limit_starts = outcome, self._seconds()
                    self.limits = replace(self.limits, seconds=self._job.method.folds * self.limits.seconds)
                case JobResult():
                    return self._judged(message)
                case Exception():
                    raise message
        return None

    def _judged(self, outcome: JobResult) -> JobResult:
        """A job that slipped past a limit between two looks is judged like one that was caught."""
        record = outcome.record
        self._peak = max(self._peak, int((record.peak_mb or 0) * 1e6))
        breach = self._breach((record.seconds or 0) + (record.predict_seconds or 0))
        return JobResult(breach) if breach else replace(outcome, record=replace(record, peak_mb=self._peak / 1e6))

    def _enforce(self, worker: WorkerProcess) -> JobResult | None:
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
                self._record(JobStatus.TIMEOUT, self.limits.seconds, f"Warming up took over {WARMUP_LIMIT} s.")
            )
        return self._stop(breach) if (breach := self._breach(seconds - self._limit_starts)) else None

    def _seconds(self) -> float:
        return self._reading.seconds + (time.monotonic() - self._read_at) * self._reading.running

    def _crashed(self, worker: WorkerProcess) -> JobResult:
        return self._stop(self._record(JobStatus.FAILED, self._seconds(), f"The worker {worker.ending()}."))

    def _stop(self, record: JobRecord) -> JobResult:
        self.close()
        return JobResult(record)

    def _breach(self, seconds: float) -> JobRecord | None:
        if self._peak > self.limits.memory:
            return self._record(
                JobStatus.OUT_OF_MEMORY, seconds, f"It passed the memory limit of {self.limits.memory / 1e6:,.0f} MB."
            )
        if seconds > self.limits.seconds:
            return self._record(
                JobStatus.TIMEOUT, self.limits.seconds, f"It passed the time limit of {self.limits.seconds:g} s."
            )
        return None

    def _record(self, status: JobStatus, seconds: float, error: str) -> JobRecord:
        warmup = self._reading.warmup_seconds
        return replace(
            self._announced,
            status=status,
            seconds=seconds,
            warmup_seconds=warmup,
            peak_mb=self._peak / 1e6,
            error=error,
        )
