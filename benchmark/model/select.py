"""Selecting one of a study's models, and starting its refit."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tierbench.algorithms.builtin import PIPELINE_REVISION, AlgorithmEntry
from tierbench.algorithms.registry import load_registry
from tierbench.analysis.inputs.context import ensemble_tier
from tierbench.analysis.metrics import Metric, metric_for
from tierbench.datasets.columns.cells import truth_of
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.prepare import Dataset
from tierbench.datasets.sampling.variants import Axis
from tierbench.datasets.storage.cache import using_cache
from tierbench.datasets.storage.typed_table import TypedTable, open_table
from tierbench.errors import TierbenchError
from tierbench.execution.plugin_transport import pickled
from tierbench.model.options import ModelOptions
from tierbench.model.process import ModelProcess, model_process
from tierbench.model.training_data import find_training_data, is_source_at_hand
from tierbench.study import planning
from tierbench.study.jobs import JobRecord, JobStatus, PlannedJob
from tierbench.study.predictions import load_predictions
from tierbench.study.study import Study
from tierbench.utils.arrays import Array
from tierbench.utils.formatting import count, number, quoted_list
from tierbench.utils.machine import MODEL_LIBRARIES, library_versions, machine_type
from tierbench.utils.options import check_name

HASH = re.compile(r"[0-9a-f]{32}")
MAX_ROWS_COMPARED = 20_000


@dataclass(frozen=True)
class SelectedJob:
    """An algorithm's finished job on all of a dataset's training rows. `reason` is why it was selected."""

    study: Study
    dataset: str
    algorithm: str
    key: str
    record: JobRecord
    metric: Metric
    reason: str

    def __str__(self) -> str:
        scores = f"{number(self.record.cv_score)} in cross-validation, {number(self.record.score)} on its own test rows"
        return f"The model is {self.algorithm}, {self.reason} ({self.metric.label} {scores})."

    def entry(self, plugins: Sequence[Path]) -> AlgorithmEntry:
        """Return the algorithm from what is installed or the user's `plugins`, never from a file the study names."""
        if entry := load_registry([path.expanduser().resolve() for path in plugins]).entries.get(self.algorithm):
            return entry
        named = self.study.manifest.settings.plugins
        origin = f"The study names {quoted_list(named)}" if named else "It was registered from Python or by a package"
        raise TierbenchError(
            f"{self.algorithm!r} is not built in, and tierbench does not load code that only a study names. {origin}: "
            "if you trust its file, pass it with --plugin. Or choose another --algorithm."
        )


def select_job(study: Study, dataset: str | None, algorithm: str | None) -> SelectedJob:
    """Return the job of the algorithm that is named, or else of the one that the study recommends for the dataset."""
    names = list(study.manifest.datasets)
    if dataset is None and len(names) > 1:
        raise TierbenchError(f"The study has {len(names)} datasets. Name one with --dataset: {quoted_list(names)}.")
    dataset = names[0] if dataset is None else check_name("dataset", dataset, names)
    facts = study.manifest.datasets[dataset]
    metric = metric_for(len(facts.classes))
    jobs = [job for job in study.jobs if (job.dataset, job.variant.axis, job.split) == (dataset, Axis.FULL, 0)]
    singles = {job.algorithm: job for job in jobs if not ensemble_tier(job.algorithm)}
    if algorithm is None:
        job, reason = _recommended_job(study, dataset, singles)
    elif ensemble_tier(algorithm):
        raise TierbenchError(
            f"{algorithm!r} is an ensemble, and those are not refitted. Choose {quoted_list(singles)}."
        )
    else:
        job, reason = singles[check_name("algorithm in this study named", algorithm, singles)], "as asked"
    if job.record is None or job.record.status is not JobStatus.OK:
        cause = f"its status is {job.record.status}" if job.record else "it has not run yet"
        raise TierbenchError(f"{job.algorithm} has no model for {dataset}: {cause}.")
    # Both become file names.
    if not HASH.fullmatch(facts.content_hash) or not HASH.fullmatch(job.key):
        raise TierbenchError(f"The store in {study.folder} is damaged: the hashes of {dataset} are not valid.")
    return SelectedJob(study, dataset, job.algorithm, job.key, job.record, metric, reason)


@dataclass(frozen=True)
class SelectedModel:
    """A refitted model and its data. `model` holds a `RefittedModel`, and `notes` are for the user."""

    job: SelectedJob
    data: Dataset
    table: TypedTable
    model: ModelProcess
    notes: list[str]
    is_revised: bool
    has_source: bool

    @property
    def target(self) -> str:
        return next(column.name for column in self.data.columns if column.role == "target")

    @property
    def schema(self) -> list[ColumnSchema]:
        """The training columns. Features that a selection left out are dropped, since new rows need not have them."""
        kept = set(self.job.record.kept)
        keeps_all = self.job.study.manifest.settings.features == "pca" or not kept or self.is_revised
        return [
            each if keeps_all or each.role != "feature" or each.name in kept else replace(each, role="dropped")
            for each in self.data.columns
        ]

    @property
    def outputs(self) -> list[str]:
        """A name for each number that is predicted for a row. The target's own is for a number, or for a yes."""
        if len(classes := self.data.classes) > 2:
            return list(classes)
        return [self.target if not classes or truth_of(classes[1]) else f"{self.target}_{classes[1]}"]

    @property
    def quantity(self) -> str:
        """What the predictions are, as a phrase."""
        if not (classes := self.data.classes):
            return f"the predicted {self.target}"
        return f"the probability that {self.target} is {'each class' if len(classes) > 2 else classes[1]}"


@contextmanager
def open_model(study: Study | str | Path, options: ModelOptions) -> Iterator[SelectedModel]:
    """Start the refit, which runs in the background until the caller first uses the model."""
    study = study if isinstance(study, Study) else Study(study)
    selected = select_job(study, options.dataset, options.algorithm)
    entry = selected.entry(list(map(Path, options.plugins)))
    job, params = planning.job_of(study.manifest, selected.dataset, selected.algorithm), selected.record.params or "{}"
    with using_cache():
        training, notes = find_training_data(study, selected.dataset, options.data)
        table, has_source = open_table(training.content_hash), is_source_at_hand(training, notes)
        if upgrade := _describe_upgrade(selected, entry):
            notes.append(
                f"{upgrade} since the study, so the model was tuned and fitted again. "
                "Its predictions and scores may differ from the study's."
            )
            saved = None
        else:
            saved = params, _test_predictions(selected, table, training.classes), _mismatch_message(selected, entry)
        with model_process("tierbench.model.refit:refit", job, pickled(entry), saved) as model:
            yield SelectedModel(selected, training, table, model, notes, bool(upgrade), has_source)


def _recommended_job(study: Study, dataset: str, jobs: dict[str, PlannedJob]) -> tuple[PlannedJob, str]:
    finished = [name for name, job in jobs.items() if job.record and job.record.status is JobStatus.OK]
    if not finished:
        raise TierbenchError(f"No algorithm has a score on {dataset}. `bench status` shows why.")
    if len(finished) == 1:
        name, reason = finished[0], "the only one with a score"
    elif recommended := study.answer_for(dataset)["recommended"]:
        name, reason = recommended, "which the study recommends"
    else:
        raise TierbenchError(f"The study recommends no model for {dataset}. Name one with --algorithm.")
    if pending := sum(
        job.record is None for job in study.jobs if (job.dataset, job.variant.axis) == (dataset, Axis.FULL)
    ):
        reason += f", with {count(pending, 'job')} still to run"
    return jobs[name], reason


def _describe_upgrade(selected: SelectedJob, entry: AlgorithmEntry) -> str | None:
    """Return the upgrade after which the study's own model cannot be expected, if there was one."""
    manifest = selected.study.manifest
    facts = manifest.algorithms[entry.name]
    if (entry.revision is not None and facts.revision != entry.revision) or (
        manifest.pipeline_revision != PIPELINE_REVISION
    ):
        return f"tierbench has revised {entry.name}"
    installed = library_versions()
    changed = [name for name in MODEL_LIBRARIES if manifest.versions.get(name) != installed.get(name)]
    if changed and facts.has_same_code(planning.algorithm_facts(entry)):
        return f"The version of {', '.join(changed)} has changed"
    return None


def _test_predictions(selected: SelectedJob, table: TypedTable, classes: Sequence[str]) -> tuple[Array, Array]:
    saved = load_predictions(selected.study.folder, selected.dataset, selected.key, classes, held_out=False)
    return table.source_rows.searchsorted(saved.rows[:MAX_ROWS_COMPARED]), saved.predicted[:MAX_ROWS_COMPARED]


def _mismatch_message(selected: SelectedJob, entry: AlgorithmEntry) -> str:
    if not selected.study.manifest.algorithms[selected.algorithm].has_same_code(planning.algorithm_facts(entry)):
        cause = "Its code or parameters have changed since the study"
    elif selected.record.machine != machine_type():
        cause = f"The study ran on {selected.record.machine}, whose arithmetic may differ"
    else:
        cause = "A library may have changed since the study, or the algorithm ignores its seed"
    return (
        f"Refitted, {selected.algorithm} does not give the test predictions that the study saved, so it is not the "
        f"study's model. {cause}. Run the study again into another folder."
    )
