"""A study folder, opened for reading."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tierbench.analysis.inputs.context import DEFAULT_TOP, StudyContext, ensemble_tier
from tierbench.datasets.sampling.variants import Axis
from tierbench.errors import TierbenchError, user_errors
from tierbench.study.context import compared_settings, folder_labels, study_context
from tierbench.study.folder import RESULTS, STORE, has_store, study_output
from tierbench.study.jobs import JobRecord, JobStatus, PlannedJob
from tierbench.study.store import open_store
from tierbench.utils.csv_safety import write_csv
from tierbench.utils.formatting import printable
from tierbench.utils.options import check_name

if TYPE_CHECKING:
    import pandas as pd

    from tierbench.analysis.answer import Answer
    from tierbench.analysis.api import Analysis, StudyComparison
    from tierbench.analysis.inputs.regrouping import Tiers
    from tierbench.study.saved import StudyPredictions

JOB_COLUMNS = (
    *("dataset", "task", "size", "tier", "tier_rank", "algorithm"),
    *("split", "axis", "fraction", "repeat", "status", "metric"),
)
MEASURES = ("score", "cv_score", "seconds", "cpu_seconds", "warmup_seconds", "predict_seconds", "peak_mb")
COUNTS = ("n_train", "rows_used", "n_test", "n_features")
RECORD_COLUMNS = (*MEASURES, *COUNTS, "params", "machine", "error")
SCALE_COLUMNS = ("chance", "cv_chance", "perfect")
PENDING = "pending"


class NoStudyError(TierbenchError):
    """A folder in which no run has planned anything yet."""


class Study:
    """A study as it stood when it was opened. It may be unfinished, or still running."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = folder = Path(folder).expanduser()
        manifest = None
        if has_store(folder):
            with open_store(folder / STORE) as store:
                manifest, jobs = store.manifest(), store.planned()
        if manifest is None:
            raise NoStudyError(f"There is no study in {folder}.")
        self.manifest = manifest
        datasets, algorithms, axes = list(manifest.datasets), list(manifest.algorithms), list(Axis)

        def order(job: PlannedJob) -> tuple[object, ...]:
            variant = job.variant.repeat, axes.index(job.variant.axis), job.variant.fraction
            rank = algorithms.index(job.algorithm) if job.algorithm in algorithms else len(algorithms)
            return datasets.index(job.dataset), job.split, variant, rank, job.algorithm

        self.jobs = sorted(jobs, key=order)

    def __repr__(self) -> str:
        return f"<Study {str(self.folder)!r}: {', '.join(f'{count} {name}' for name, count in self.status.items())}>"

    def _repr_html_(self) -> str:
        answer = self.analysis._repr_html_() if len(self.results) else ""
        where = escape(printable(f"{self.folder}: {self.describe_status()}"))
        return f'{answer}<p class="tex2jax_ignore mathjax_ignore" style="opacity:0.7">{where}</p>'

    @property
    def status(self) -> Counter[str]:
        """How many jobs ended in each status, and how many are `pending`."""
        return Counter(str(job.record.status) if job.record else PENDING for job in self.jobs)

    @property
    def failures(self) -> list[PlannedJob]:
        """The jobs that raised, crashed or passed a limit."""
        return [job for job in self.jobs if job.record and job.record.status.is_failure]

    @cached_property
    def results(self) -> "pd.DataFrame":
        """A row for each job that has ended, as in results.csv."""
        import pandas as pd

        table = pd.DataFrame(self._rows(), columns=[*JOB_COLUMNS, *self._record_columns])
        measures = table.columns.intersection([*MEASURES, *SCALE_COLUMNS])
        return table.astype(dict.fromkeys(measures, float) | dict.fromkeys(COUNTS, "Int64"))

    @cached_property
    def answer(self) -> "Answer":
        """The recommended algorithm and how sure its gain is, as in answer.json."""
        return self.analysis.answer

    @cached_property
    def analysis(self) -> "Analysis":
        """The analysis under the study's own settings, with its `tables` and `figures`."""
        return self.analyze()

    def answer_for(self, dataset: str) -> "Answer":
        """Return the answer for one of the study's datasets by itself, from the jobs that have ended.

        Args:
            dataset: Its name.
        """
        from tierbench.analysis.api import analyze

        check_name("dataset", dataset, self.manifest.datasets)
        results, options = self.results, self._verdict_options(None, None)
        with user_errors():
            own = results[(results["dataset"] == dataset) & (results["axis"] == Axis.FULL)]
            context = replace(self._context, unfinished=())
            return analyze(own, predictions=self._saved.load, context=context, **options).answer

    def predictions(self, dataset: str | None = None, algorithm: str | None = None) -> "pd.DataFrame":
        """Return the full variants' predictions for the test rows.

        Args:
            dataset: Keep only this dataset's.
            algorithm: Keep only this algorithm's.
        """
        import pandas as pd

        if dataset is not None:
            check_name("dataset", dataset, self.manifest.datasets)
        if algorithm is not None:
            check_name("algorithm", algorithm, dict.fromkeys(job.algorithm for job in self.jobs))
        jobs = [job for job in self._ok_jobs if dataset in (None, job.dataset) and algorithm in (None, job.algorithm)]
        with user_errors():
            parts = [self._saved.exported(job).to_pandas() for job in jobs]
        table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=self._saved.columns)
        return table[[name for name in self._saved.columns if name in table]]

    def analyze(
        self,
        *,
        tier_score: str | None = None,
        margin: float | None = None,
        top: str | float = DEFAULT_TOP,
        tiers: "Tiers | None" = None,
    ) -> "Analysis":
        """Return the statistical analysis of the study.

        Args:
            tier_score: "best" or "mean". By default, the study's own.
            margin: The least gain in Gini or R² that matters. By default, the study's own.
            top: The k of the measures at the top k test rows: a number, or a share such as "5%".
            tiers: Other tiers, from the simplest: as in "linear=glm;trees=random_forest,xgboost", or a dict of lists.
        """
        from tierbench.analysis.api import analyze

        with user_errors():
            options, loader = self._verdict_options(tier_score, margin), self._saved.load
            return analyze(self.results, predictions=loader, context=self._context, top=top, tiers=tiers, **options)

    def compare(
        self, *others: "Study", tier_score: str | None = None, margin: float | None = None
    ) -> "StudyComparison":
        """Compare other studies with this one, on the data and test rows that they share.

        Args:
            *others: The studies to compare with this one.
            tier_score: "best" or "mean". By default, this study's.
            margin: The least gain in Gini or R² that matters. By default, this study's.
        """
        from tierbench.analysis.api import compare_sides
        from tierbench.analysis.gains.studies import ComparedStudy

        studies = [self, *others]
        if len({study.folder.resolve() for study in studies}) < max(2, len(studies)):
            raise TierbenchError("A comparison needs two study folders or more, each given once.")
        sides = [
            ComparedStudy(
                label,
                study.results,
                study._saved.load,
                {name: facts.content_hash for name, facts in study.manifest.datasets.items()},
                compared_settings(study.manifest),
                study._context.datasets,
            )
            for study, label in zip(studies, folder_labels([study.folder for study in studies]), strict=True)
        ]
        with user_errors():
            return compare_sides(sides, **self._verdict_options(tier_score, margin))

    def describe_status(self) -> str:
        """Return the count of jobs in each status, as in "12 ok, 3 pending"."""
        counts = self.status
        return ", ".join(f"{counts[name]:,} {name}" for name in (*JobStatus, PENDING) if counts[name])

    def all_records(self) -> dict[tuple[str, str], JobRecord]:
        """Return the store's records by dataset and job key, with those that `--replace` has set aside."""
        with open_store(self.folder / STORE) as store:
            return store.unplanned_records() | {(job.dataset, job.key): job.record for job in self.jobs if job.record}

    def save_results(self) -> None:
        """Write results.csv in the study's folder."""
        self.export_results(stream := io.StringIO(newline=""))
        study_output(self.folder).write({RESULTS: stream.getvalue().encode()})

    def export_results(self, stream: TextIO) -> None:
        write_csv(stream, [*JOB_COLUMNS, *self._record_columns], self._rows())

    def export_predictions(self, stream: TextIO) -> None:
        def rows() -> Iterator[tuple[Any, ...]]:
            for job in self._ok_jobs:
                for batch in self._saved.exported(job).to_batches(50_000):
                    columns, blank = batch.to_pydict(), [None] * len(batch)
                    yield from zip(*(columns.get(name, blank) for name in self._saved.columns), strict=True)

        write_csv(stream, self._saved.columns, rows())

    @cached_property
    def _full_jobs(self) -> list[PlannedJob]:
        return [job for job in self.jobs if job.variant.axis is Axis.FULL]

    @cached_property
    def _ok_jobs(self) -> list[PlannedJob]:
        return [job for job in self._full_jobs if job.record and job.record.status is JobStatus.OK]

    @cached_property
    def _context(self) -> StudyContext:
        return study_context(self.folder, self.manifest, self._full_jobs)

    @cached_property
    def _record_columns(self) -> list[str]:
        """The fixed columns, then those that only some studies need."""
        records = [job.record for job in self.jobs if job.record]
        needed = {
            "tuned_on": any(record.tuned_on not in (None, record.n_train) for record in records),
            "kept": any(record.kept for record in records),
        }
        needed |= dict.fromkeys(SCALE_COLUMNS, any(facts.metric for facts in self.manifest.datasets.values()))
        return [*RECORD_COLUMNS, *(name for name in needed if needed[name])]

    @cached_property
    def _saved(self) -> "StudyPredictions":
        from tierbench.study.saved import StudyPredictions

        return StudyPredictions(self.folder, self.manifest, self._ok_jobs, any(job.split for job in self.jobs))

    def _verdict_options(self, tier_score: str | None, margin: float | None) -> dict[str, Any]:
        own = self.manifest.settings
        return {"tier_score": tier_score or own.tier_score, "margin": own.margin if margin is None else margin}

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        from tierbench.analysis.metrics import metric_for

        for job in self.jobs:
            if record := job.record:
                data = self.manifest.datasets[job.dataset]
                tier = ensemble_tier(job.algorithm) or self.manifest.algorithms[job.algorithm].tier
                kept = json.dumps(record.kept, ensure_ascii=False) if record.kept else None
                values = vars(record) | {"kept": kept, "perfect": data.perfect}
                yield (
                    *(job.dataset, data.task, data.size, tier, self.manifest.tiers.index(tier) + 1, job.algorithm),
                    *(job.split, str(job.variant.axis), job.variant.fraction, job.variant.repeat),
                    *(str(record.status), data.metric or metric_for(len(data.classes)).name),
                    *(values[name] for name in self._record_columns),
                )


def study_in(folder: Path) -> Study | None:
    with suppress(NoStudyError):
        return Study(folder)
    return None
