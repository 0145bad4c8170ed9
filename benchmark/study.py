"""A study folder, opened for reading."""

import shlex
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tierbench.analysis.context import AlgorithmInfo, DatasetInfo, StudyContext
from tierbench.analysis.spreadsheet import write_csv
from tierbench.datasets.errors import unknown_name
from tierbench.datasets.variants import Axis
from tierbench.errors import TierbenchError, user_errors
from tierbench.folder import RESULTS, SETTINGS, STORE, replacing
from tierbench.records import Record, Status
from tierbench.store import Planned, open_store

if TYPE_CHECKING:
    import pandas as pd

    from tierbench.analysis.study import Analysis

JOB_COLUMNS = (
    *("dataset", "task", "size", "tier", "tier_rank", "algorithm"),
    *("split", "axis", "fraction", "repeat", "status", "metric"),
)
MEASURES = ("score", "cv_score", "seconds", "cpu_seconds", "warmup_seconds", "predict_seconds", "peak_mb")
COUNTS = ("n_train", "rows_used", "n_test", "n_features")
RECORD_COLUMNS = (*MEASURES, *COUNTS, "params", "machine", "error")
PENDING = "pending"


class Study:
    """A study as it stood when it was opened. It may be unfinished, or still running."""

    def __init__(self, folder: Path) -> None:
        self.folder, outline = folder, None
        if (folder / STORE).is_file():
            with open_store(folder / STORE) as store:
                outline, jobs = store.outline(), store.planned()
        if outline is None:
            raise TierbenchError(f"There is no study in {folder}.")
        self.outline = outline
        places = [{name: place for place, name in enumerate(names)} for names in (outline.datasets, outline.algorithms)]
        axes = list(Axis)
        self.jobs = sorted(
            jobs,
            key=lambda job: (
                *(places[0][job.dataset], job.split, job.variant.repeat),
                *(axes.index(job.variant.axis), job.variant.fraction, places[1][job.algorithm]),
            ),
        )

    def __repr__(self) -> str:
        return f"<Study {str(self.folder)!r}: {', '.join(f'{count} {name}' for name, count in self.status.items())}>"

    @property
    def status(self) -> Counter[str]:
        """How many jobs ended in each status, and how many are `pending`."""
        return Counter(str(job.record.status) if job.record else PENDING for job in self.jobs)

    @property
    def failures(self) -> list[Planned]:
        """The jobs that raised, crashed or passed a limit."""
        return [job for job in self.jobs if job.record and job.record.status.is_failure]

    @cached_property
    def results(self) -> "pd.DataFrame":
        """A row for each job that has ended, as in results.csv."""
        import pandas as pd

        table = pd.DataFrame(self._rows(), columns=[*JOB_COLUMNS, *RECORD_COLUMNS])
        return table.astype(dict.fromkeys(MEASURES, float) | dict.fromkeys(COUNTS, "Int64"))

    def predictions(self, dataset: str | None = None, algorithm: str | None = None) -> "pd.DataFrame":
        """The full variants' predictions for the test rows: all of them, or one dataset's or algorithm's."""
        import pandas as pd

        from tierbench.predictions import COMMON_COLUMNS, read_predictions

        for what, name, valid in (
            ("dataset", dataset, self.outline.datasets),
            ("algorithm", algorithm, self.outline.algorithms),
        ):
            if name is not None and name not in valid:
                raise TierbenchError(unknown_name(what, name, valid))
        jobs = [job for job in self._predicted if dataset in (None, job.dataset) and algorithm in (None, job.algorithm)]
        with user_errors():
            parts = [read_predictions(self.folder, job.dataset, job.key).to_pandas() for job in jobs]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COMMON_COLUMNS)

    def analyze(self, *, tier_score: str | None = None, margin: float | None = None) -> "Analysis":
        """The statistical analysis, by default with the study's own settings."""
        from tierbench.analysis.study import analyze

        def predictions(dataset: str, algorithm: str) -> "pd.DataFrame | None":
            found = self.predictions(dataset, algorithm)
            return found.drop(columns=["dataset", "algorithm"]) if len(found) else None

        settings = self.outline.settings
        with user_errors():
            return analyze(
                self.results,
                predictions=predictions,
                context=self._context(),
                tier_score=tier_score or settings["tier_score"],
                margin=settings["margin"] if margin is None else margin,
            )

    def save_results(self) -> None:
        with replacing(self.folder / RESULTS) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
            self.export_results(stream)

    def export_results(self, stream: TextIO) -> None:
        write_csv(stream, [*JOB_COLUMNS, *RECORD_COLUMNS], self._rows())

    def export_predictions(self, stream: TextIO) -> None:
        from tierbench.predictions import COMMON_COLUMNS, class_columns, read_predictions

        extra = (name for facts in self.outline.datasets.values() for name in class_columns(facts.classes))
        header = [*COMMON_COLUMNS, *dict.fromkeys(extra)]

        def rows() -> Iterator[tuple[Any, ...]]:
            for job in self._predicted:
                for batch in read_predictions(self.folder, job.dataset, job.key).to_batches(50_000):
                    columns, blank = batch.to_pydict(), [None] * len(batch)
                    yield from zip(*(columns.get(name, blank) for name in header), strict=True)

        write_csv(stream, header, rows())

    @cached_property
    def _full(self) -> list[Planned]:
        return [job for job in self.jobs if job.variant.axis is Axis.FULL]

    @cached_property
    def _predicted(self) -> list[Planned]:
        return [job for job in self._full if job.record and job.record.status is Status.OK]

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for job in self.jobs:
            if record := job.record:
                data, tier = self.outline.datasets[job.dataset], self.outline.algorithms[job.algorithm].tier
                yield (
                    *(job.dataset, data.task, data.size, tier, self.outline.tiers.index(tier) + 1, job.algorithm),
                    *(job.split, str(job.variant.axis), job.variant.fraction, job.variant.repeat),
                    *(str(record.status), "auc" if data.classes else "nmse"),
                    *(getattr(record, name) for name in RECORD_COLUMNS),
                )

    def _context(self) -> StudyContext:
        settings = self.outline.settings
        records = [(job, job.record) for job in self._predicted if job.record]
        folder = Path(self.folder.name) if self.folder.is_absolute() else self.folder
        return StudyContext(
            name=settings["name"],
            datasets=tuple(self._dataset_info(card) for card in settings["datasets"]),
            algorithms=tuple(
                self._algorithm_info(name, [record for job, record in records if job.algorithm == name])
                for name in self.outline.algorithms
            ),
            repeats=settings["repeats"],
            seed=settings["seed"],
            edges=tuple((job.dataset, job.algorithm, name) for job, record in records for name in record.edges),
            versions=self.outline.versions,
            command=shlex.join(["bench", "run", "--study", str(folder / SETTINGS), "--out", "rerun"]),
            unfinished=tuple(dict.fromkeys(job.dataset for job in self._full if job.record is None)),
        )

    def _dataset_info(self, card: dict[str, Any]) -> DatasetInfo:
        facts = self.outline.datasets[card["name"]]
        # A report is made to be sent on, so it does not show where a file lies.
        source = Path(card["source"])
        return DatasetInfo(
            name=card["name"],
            source=source.name if source.is_absolute() else card["source"].partition("?")[0],
            credit=card.get("credit", ""),
            description=card.get("description", ""),
            target=card.get("target", ""),
            classes=tuple(facts.classes),
            rows=facts.rows,
            notes=tuple(facts.notes),
        )

    def _algorithm_info(self, name: str, records: list[Record]) -> AlgorithmInfo:
        busiest = max(records, key=lambda record: record.candidates, default=Record(Status.SKIPPED))
        tier = self.outline.algorithms[name].tier
        return AlgorithmInfo(name, tier, busiest.pipeline, busiest.settings, busiest.candidates)
