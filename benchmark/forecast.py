"""How much of a run is done, by expected time and not by the count of jobs."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tierbench.datasets.variants import Axis
from tierbench.records import Job

# A job's fixed costs, in rows.
OVERHEAD_ROWS = 1000


class Forecast:
    """Learns each algorithm's seconds a row from the jobs that have ended."""

    def __init__(self, jobs: Sequence[Job], rows: Mapping[str, int]) -> None:
        self._rows = rows
        self._left: Counter[tuple[str, str]] = Counter()
        self._work: Counter[object] = Counter()
        self._seconds: Counter[object] = Counter()
        for job in jobs:
            self._left[job.algorithm, job.dataset] += self._size(job)

    def finish(self, job: Job, seconds: float) -> None:
        pair = job.algorithm, job.dataset
        self._left[pair] -= self._size(job)
        for scope in (pair, job.algorithm, None):
            self._work[scope] += self._size(job)
            self._seconds[scope] += round(1000 * seconds) + 1

    def seconds_left(self) -> float:
        """Summed over the jobs still to run. At least one job must have ended."""
        return sum(size * self._pace(pair) for pair, size in self._left.items())

    def _pace(self, pair: tuple[str, str]) -> float:
        scope = next(scope for scope in (pair, pair[0], None) if self._work[scope])
        return self._seconds[scope] / self._work[scope] / 1000

    def _size(self, job: Job) -> int:
        share = job.variant.fraction if job.variant.axis is Axis.ROWS else (2 + job.variant.fraction) / 3
        return OVERHEAD_ROWS + round(share * self._rows[job.dataset])
