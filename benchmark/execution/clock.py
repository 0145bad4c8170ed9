"""A job's stopwatch, which is paused during one-time work."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import psutil

from tierbench.datasets.storage.chunks import release_memory

LONG_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class ClockReading:
    """The clock as it starts or stops. `baseline` is the bytes of memory that the job is not charged for."""

    running: bool = False
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    warmup_seconds: float = 0.0
    baseline: int = 0


class Clock:
    """A stopwatch that begins stopped, and reports every start and stop, so that its slot can enforce limits."""

    def __init__(self, report: Callable[[ClockReading], None]) -> None:
        self._report = report
        self._reading = ClockReading()
        self._wall, self._cpu, self._memory = time.perf_counter(), time.process_time(), 0
        gc.disable()

    def start(self) -> None:
        if time.perf_counter() - self._wall > LONG_PAUSE_SECONDS:
            # Otherwise every later job would pay for collecting through what a library left on the heap.
            gc.freeze()
        gc.enable()
        # Memory that is free but still held would spare this job its page faults, and hide its growth.
        release_memory()
        baseline = self._reading.baseline + _resident() - self._memory
        self._switch(replace(self.read(), running=True, baseline=baseline))

    def stop(self) -> None:
        self._switch(replace(self.read(), running=False))
        self._memory = _resident()
        gc.disable()

    @contextmanager
    def paused(self) -> Iterator[None]:
        was_running = self._reading.running
        if was_running:
            self.stop()
        try:
            yield
        finally:
            if was_running:
                self.start()

    def read(self) -> ClockReading:
        last, elapsed = self._reading, time.perf_counter() - self._wall
        if not last.running:
            return replace(last, warmup_seconds=last.warmup_seconds + elapsed)
        cpu_seconds = last.cpu_seconds + time.process_time() - self._cpu
        return replace(last, seconds=last.seconds + elapsed, cpu_seconds=cpu_seconds)

    def growth(self) -> int:
        return max(_resident() - self._reading.baseline, 0) if self._reading.running else 0

    def _switch(self, reading: ClockReading) -> None:
        self._reading = reading
        self._report(reading)
        self._wall, self._cpu = time.perf_counter(), time.process_time()


def _resident() -> int:
    return int(psutil.Process().memory_info().rss)
