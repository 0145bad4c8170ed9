"""Selecting one of a study's models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tierbench.algorithms.builtin import PIPELINE_REVISION, AlgorithmEntry
from tierbench.algorithms.registry import load_registry
from tierbench.analysis.inputs.context import INCUMBENT, ensemble_tier
from tierbench.analysis.metrics import METRICS, metric_for
from tierbench.datasets.sampling.variants import Axis
from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.errors import TierbenchError
from tierbench.execution.plugin_transport import pickled
from tierbench.model.request import Member, SavedFit
from tierbench.study import planning
from tierbench.study.jobs import JobRecord, JobStatus, PlannedJob
from tierbench.study.predictions import load_predictions
from tierbench.study.study import Study
from tierbench.utils.formatting import count, listing, number, quoted_list
from tierbench.utils.machine import MODEL_LIBRARIES, library_versions, machine_type
from tierbench.utils.options import check_name

HASH = re.compile(r"[0-9a-f]{32}")
MAX_ROWS_COMPARED = 20_000


@dataclass(frozen=True)
class SelectedJob:
    """An algorithm's finished job on all of a dataset's training rows."""

    study: Study
    dataset: str
    algorithm: str
    key: str
    record: JobRecord

    def entry(self, plugins: Sequence[Path]) -> AlgorithmEntry:
        """Return the algorithm from what is installed or the user's `plugins`, never from a file the study names."""
        registry, facts = (
            load_registry([path.expanduser().resolve() for path in plugins]),
            self.study.manifest.datasets[self.dataset],
        )
        lacks_metric = facts.metric and facts.metric not in METRICS | registry.metrics
        if self.algorithm in registry.entries and not lacks_metric:
            return registry.to_send(self.algorithm)
        named = self.study.manifest.settings.plugins
        origin = f"The study names {quoted_list(named)}" if named else "It was registered from Python or by a package"
        raise TierbenchError(
            f"{facts.metric if lacks_metric else self.algorithm!r} is not built in, and tierbench does not load code "
            f"that only a study names. {origin}: if you trust its file, pass it with --plugin."
            + " Or choose another --algorithm."
            * (not lacks_metric)
        )

    def member(self, entry: AlgorithmEntry, table: TypedTable | None) -> Member:
        """Return the request to fit it. With the `table`, the fit must give the predictions that the study saved."""
        job, saved = planning.job_of(self.study.manifest, self.dataset, self.algorithm), None
        if table:
            classes = self.study.manifest.datasets[self.dataset].classes
            test = load_predictions(self.study.folder, self.dataset, self.key, classes, held_out=False)
            rows, predicted = (
                table.source_rows.searchsorted(test.rows[:MAX_ROWS_COMPARED]),
                test.predicted[:MAX_ROWS_COMPARED],
            )
            saved = SavedFit(self.record.params or "{}", rows, predicted, _mismatch_message(self, entry))
        return Member(job, pickled(entry), saved)


@dataclass(frozen=True)
class Selection:
    """A dataset's model: one job, or the jobs of an ensemble. `summary` is a sentence that says which, and why."""

    dataset: str
    algorithm: str
    jobs: list[SelectedJob]
    summary: str

    @property
    def ensemble(self) -> str | None:
        return self.algorithm.partition(":")[0] if ensemble_tier(self.algorithm) else None


def select_model(study: Study, dataset: str | None, algorithm: str | None) -> Selection:
    """Return the algorithm or ensemble that is named, or else the one that the study recommends for the dataset."""
    names = list(study.manifest.datasets)
    if dataset is None and len(names) > 1:
        raise TierbenchError(f"The study has {len(names)} datasets. Name one with --dataset: {quoted_list(names)}.")
    dataset = names[0] if dataset is None else check_name("dataset", dataset, names)
    full = (job for job in study.jobs if (job.dataset, job.variant.axis, job.split) == (dataset, Axis.FULL, 0))
    jobs = {job.algorithm: job for job in full if job.algorithm != INCUMBENT}
    singles = {name: job for name, job in jobs.items() if not ensemble_tier(name)}
    finished = sorted(name for name, job in singles.items() if job.record and job.record.status is JobStatus.OK)
    algorithm, reason = _recommended(study, dataset, finished) if algorithm is None else (algorithm, "as asked")
    if tier := ensemble_tier(algorithm):
        members = [name for name in finished if study.manifest.algorithms[name].tier == tier]
        if len(members) < 2:
            raise TierbenchError(
                f"{algorithm} needs two finished algorithms of a tier {tier!r}, and has {len(members)}."
            )
        reason = f"of {listing(members)}"
    else:
        members = [check_name("algorithm in this study named", algorithm, jobs)]
    selected = [_finished_job(study, singles[name]) for name in members]
    summary = f"The model is {algorithm}, {reason}"
    if record := jobs[algorithm].record if algorithm in jobs else None:
        facts = study.manifest.datasets[dataset]
        label = facts.metric if facts.metric_code else metric_for(len(facts.classes), facts.metric).label
        summary += (
            f" ({label} {number(record.cv_score)} in cross-validation, {number(record.score)} on its own test rows)"
        )
    return Selection(dataset, algorithm, selected, f"{summary}.")


def _finished_job(study: Study, job: PlannedJob) -> SelectedJob:
    if job.record is None or job.record.status is not JobStatus.OK:
        cause = f"its status is {job.record.status}" if job.record else "it has not run yet"
        raise TierbenchError(f"{job.algorithm} has no model for {job.dataset}: {cause}.")
    # Both become file names.
    if not HASH.fullmatch(study.manifest.datasets[job.dataset].content_hash) or not HASH.fullmatch(job.key):
        raise TierbenchError(f"The store in {study.folder} is damaged: the hashes of {job.dataset} are not valid.")
    return SelectedJob(study, job.dataset, job.algorithm, job.key, job.record)


def _recommended(study: Study, dataset: str, finished: list[str]) -> tuple[str, str]:
    if not finished:
        raise TierbenchError(f"No algorithm has a score on {dataset}. `bench status` shows why.")
    if len(finished) == 1 and INCUMBENT not in study.manifest.algorithms:
        name, reason = finished[0], "the only one with a score"
    elif (recommended := study.answer_for(dataset)["recommended"]) and recommended != INCUMBENT:
        name, reason = recommended, "which the study recommends"
    else:
        advice = "keeping the incumbent" if recommended else "no model"
        raise TierbenchError(
            f"The study recommends {advice} for {dataset}. Name a model with --algorithm: {quoted_list(finished)}."
        )
    if pending := sum(
        job.record is None for job in study.jobs if (job.dataset, job.variant.axis) == (dataset, Axis.FULL)
    ):
        reason += f", with {count(pending, 'job')} still to run"
    return name, reason


def describe_upgrade(selected: SelectedJob, entry: AlgorithmEntry) -> str | None:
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
