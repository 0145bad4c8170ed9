"""What a run shows: its datasets, a progress bar with the time left, the leaderboard and the verdict."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tierbench.analysis.api import Analysis
from tierbench.analysis.report.terminal import leaderboard, summary
from tierbench.datasets.notes import NoteKind
from tierbench.datasets.prepare import Dataset
from tierbench.datasets.sampling.variants import Axis
from tierbench.study.folder import LOG, RESULTS
from tierbench.study.jobs import Job, JobRecord
from tierbench.study.manifest import StudyManifest
from tierbench.study.study import Study
from tierbench.utils.formatting import count
from tierbench.utils.terminal import SECONDS_BETWEEN_LOG_LINES, Terminal

MAX_FAILURES_SHOWN = 10
# A job's fixed costs, in rows.
OVERHEAD_ROWS = 1000


class RunDisplay(Terminal):
    """The terminal of a run."""

    def __init__(self, quiet: bool = False) -> None:
        super().__init__(quiet)
        #: Why each dataset that was unavailable is not in the study.
        self.left_out: dict[str, str] = {}
        self.has_shown_leaderboard = False
        self._bar: Progress | None = None

    def leave_out(self, name: str, cause: str) -> None:
        self.left_out[name] = cause
        self.say(f"Leaving out {name}. {cause}")

    def show_dataset(self, data: Dataset) -> None:
        self.say(f"{data.card.name}: {data.rows:,} rows, {data.n_features:,} features, {data.task}")
        # A built-in card has already answered what the notes ask. They are still in the report.
        for note in data.notes:
            if note.kind is NoteKind.SPLIT or not data.card.suites:
                self.say(f"  {note.text}")

    @contextmanager
    def running(
        self, jobs: Sequence[Job], manifest: StudyManifest, workers: int
    ) -> Iterator[Callable[[Job, JobRecord], None]]:
        """Show a progress bar, and yield the function to call as each job ends."""
        remaining = RemainingTime(jobs, {name: facts.rows for name, facts in manifest.datasets.items()})
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
        live = self.messages.is_terminal or self.messages.is_jupyter
        bar = Progress(
            *columns,
            console=self.messages,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not live or self.messages.is_jupyter,
        )
        task = bar.add_task("starting workers", total=len(jobs))
        logged, failures = time.monotonic(), 0

        def advance(job: Job, record: JobRecord) -> None:
            nonlocal logged, failures
            remaining.finish(job, record.seconds or 0)
            left = f"about {timedelta(seconds=round(remaining.seconds_left() / workers))} left"
            bar.update(task, advance=1, description=left)
            refresh()
            if record.status.is_failure and (failures := failures + 1) <= MAX_FAILURES_SHOWN:
                self.say(f"{job}: {record.status}. {record.error}")
            if not live and time.monotonic() - logged > SECONDS_BETWEEN_LOG_LINES:
                self.say(f"{bar.tasks[0].completed:,.0f} of {len(jobs):,} jobs, {left}")
                logged = time.monotonic()

        self.say(f"Running {count(len(jobs), 'job')}, {workers} at a time.")
        self._bar = bar
        try:
            with bar, self.in_cell(lambda: bar.make_tasks_table(bar.tasks)) as refresh:
                yield advance
        finally:
            self._bar = None

    def show_leaderboard(self, study: Study) -> None:
        self.show(leaderboard(study.results))
        self.has_shown_leaderboard = True

    def show_summary(self, study: Study, analysis: Analysis, report: Path) -> None:
        self.show(summary(analysis.findings, analysis.opening))
        self.say(f"Jobs:    {study.describe_status()}")
        if study.failures:
            self.say(f"         The causes are in the results and {study.folder / LOG}. --retry-failed reruns them.")
        if self.left_out:
            self.say(f"         Left out: {', '.join(self.left_out)}. The same command tries them again.")
        self.say(f"Results: {study.folder / RESULTS}")
        self.say(f"Report:  {report}")

    def show(self, result: RenderableType) -> None:
        # The two streams usually share a terminal, where the bar would draw over a table.
        if self._bar:
            self._bar.stop()
        super().show(result)
        if self._bar:
            self._bar.start()


class RemainingTime:
    """An estimate of the time left, from each algorithm's seconds per row in the jobs that have ended."""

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
        """Return the total seconds of the jobs still to run. At least one job must have ended."""
        return sum(size * self._seconds_per_row(pair) for pair, size in self._left.items())

    def _seconds_per_row(self, pair: tuple[str, str]) -> float:
        scope = next(scope for scope in (pair, pair[0], None) if self._work[scope])
        return self._seconds[scope] / self._work[scope] / 1000

    def _size(self, job: Job) -> int:
        share = job.variant.fraction if job.variant.axis is Axis.ROWS else (2 + job.variant.fraction) / 3
        return OVERHEAD_ROWS + round(share * self._rows[job.dataset])
