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
    """A slot that runs one job at a time: `start` it, then `poll` until there is a result."""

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
        except EOFError, OSError:
            cause = f"the worker {worker.describe_exit()}"
            raise InstallationError.of(check.algorithm, crashed_library(worker.log.read_bytes()), cause) from None
        if isinstance(answer, Exception):
            raise answer
        self._import_seconds[check.algorithm] = answer

    def start(self, request: JobRequest, limits: JobLimits) -> None:
        self._job, self.limits = request.job, limits
        self._send(request)
        self._reading, self._read_at, self._peak = ClockReading(), time.monotonic(), 0
        self._announced, self._limit_starts = JobRecord(JobStatus.OK), 0.0
        self._scored: JobResult | None = None

    def poll(self) -> JobResult | None:
        """Return the job's result if it has ended or passed a limit, or else None."""
        assert self.worker, "no job was started"
        if (result := self._receive(self.worker) or self._enforce_limits(self.worker)) is None:
            return None
        result = self._scored.with_held_out(result) if self._scored else result
        warmup = (result.record.warmup_seconds or 0) + self._import_seconds.pop(self._job.algorithm, 0)
        return replace(result, record=replace(result.record, machine=machine_type(), warmup_seconds=warmup))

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
            except EOFError, OSError:
                return self._crashed(worker)
            match message:
                case ClockReading():
                    self._reading, self._read_at = message, time.monotonic()
                case JobRecord():
                    self._announced = message
                case InterimResult(result=result):
                    if (result := self._check_result(result)).record.status.is_failure:
                        return self._stop(result.record)
                    # Each fold's fit is smaller than the job's, and gets a time limit like it.
                    self._scored, self._limit_starts = result, self._seconds()
                    self.limits = replace(self.limits, seconds=self._job.method.folds * self.limits.seconds)
                case JobResult():
                    return self._check_result(message)
                case Exception():
                    raise message
        return None

    def _check_result(self, result: JobResult) -> JobResult:
        """Return the result, or a failure if the job passed a limit between two polls."""
        record = result.record
        self._peak = max(self._peak, int((record.peak_mb or 0) * 1e6))
        failure = self._limit_failure((record.seconds or 0) + (record.predict_seconds or 0))
        return JobResult(failure) if failure else replace(result, record=replace(record, peak_mb=self._peak / 1e6))

    def _enforce_limits(self, worker: WorkerProcess) -> JobResult | None:
        seconds, growth = self._seconds(), worker.resident() - self._reading.baseline
        if worker.connection.poll():
            return None  # The clock may have stopped since it was read.
        # A child of a dead worker can hold its connection open.
        if worker.process.poll() is not None:
            return self._crashed(worker)
        if self._reading.running:
            self._peak = max(self._peak, growth)
        elif time.monotonic() - self._read_at > WARMUP_LIMIT:
            error = f"Warming up took over {WARMUP_LIMIT} s."
            return self._stop(self._record(JobStatus.TIMEOUT, self.limits.seconds, error))
        return self._stop(failure) if (failure := self._limit_failure(seconds - self._limit_starts)) else None

    def _seconds(self) -> float:
        return self._reading.seconds + (time.monotonic() - self._read_at) * self._reading.running

    def _crashed(self, worker: WorkerProcess) -> JobResult:
        return self._stop(self._record(JobStatus.FAILED, self._seconds(), f"The worker {worker.describe_exit()}."))

    def _stop(self, record: JobRecord) -> JobResult:
        self.close()
        return JobResult(record)

    def _limit_failure(self, seconds: float) -> JobRecord | None:
        """Return the record of a job that has passed a limit, or None if it has not."""
        max_seconds, max_mb = self.limits.seconds, self.limits.memory / 1e6
        if self._peak > self.limits.memory:
            return self._record(JobStatus.OUT_OF_MEMORY, seconds, f"It passed the memory limit of {max_mb:,.0f} MB.")
        if seconds > max_seconds:
            return self._record(JobStatus.TIMEOUT, max_seconds, f"It passed the time limit of {max_seconds:g} s.")
        return None

    def _record(self, status: JobStatus, seconds: float, error: str) -> JobRecord:
        record = replace(self._announced, status=status, seconds=seconds, error=error)
        return replace(record, warmup_seconds=self._reading.warmup_seconds, peak_mb=self._peak / 1e6)
