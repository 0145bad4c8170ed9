"""What the analysis needs to know about a study, beyond its results."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tierbench.analysis.inputs.context import AlgorithmInfo, DatasetInfo, StudyContext, ensemble_tier
from tierbench.datasets.cards import Card
from tierbench.datasets.notes import NoteKind
from tierbench.study.folder import SETTINGS
from tierbench.study.jobs import JobRecord, JobStatus, PlannedJob
from tierbench.study.manifest import DatasetFacts, StudyManifest
from tierbench.study.settings import VerdictOptions

# These name the study, say what it holds, or affect only its analysis.
_NOT_COMPARED = ("name", "datasets", "algorithms", "plugins", "repeats", "repeat_limits", *vars(VerdictOptions()))


def study_context(folder: Path, manifest: StudyManifest, full_jobs: Sequence[PlannedJob]) -> StudyContext:
    """Return the study's description for its report. `full_jobs` are the jobs of the full variant."""
    settings = manifest.settings
    members = [job for job in full_jobs if not ensemble_tier(job.algorithm)]
    records = [(job, job.record) for job in members if job.record and job.record.status is JobStatus.OK]
    splits = {(job.dataset, job.split) for job in members}
    ready = {name for name, _ in splits - {(job.dataset, job.split) for job in members if job.record is None}}
    edges = ((job.dataset, job.algorithm, name) for job, record in records for name in record.edges)
    shown_folder = Path(folder.name) if folder.is_absolute() else folder
    return StudyContext(
        name=settings.name,
        datasets=tuple(_dataset_info(card, manifest.datasets[card.name]) for card in settings.datasets),
        algorithms=tuple(
            _algorithm_info(name, facts.tier, [record for job, record in records if job.algorithm == name])
            for name, facts in manifest.algorithms.items()
            if not ensemble_tier(name)
        ),
        repeats=settings.repeats,
        seed=settings.seed,
        edges=tuple(dict.fromkeys(edges)),
        versions=manifest.versions,
        command=shlex.join(["bench", "run", "--study", str(shown_folder / SETTINGS), "--out", "rerun"]),
        unfinished=tuple(name for name in manifest.datasets if name not in ready),
        settings=settings.to_toml() | vars(manifest.method),
    )


def compared_settings(manifest: StudyManifest) -> dict[str, Any]:
    """Return all that can change a score or a time, besides the data and the machine."""
    settings = vars(manifest.settings) | vars(manifest.method)
    return {
        **{name: _format_setting(value) for name, value in settings.items() if name not in _NOT_COMPARED},
        **{
            f"the code of {name}": f"revision {facts.revision}" if facts.revision else facts.fingerprint[:7]
            for name, facts in manifest.algorithms.items()
        },
        "the pipeline's revision": manifest.pipeline_revision,
        **manifest.versions,
    }


def folder_labels(folders: Sequence[Path]) -> list[str]:
    """Return, for each of these different folders, the shortest end of its path that the others do not share."""
    paths = [folder.resolve().parts for folder in folders]
    ends = [
        next(path[-n:] for n in range(1, len(path) + 1) if [other[-n:] for other in paths].count(path[-n:]) == 1)
        for path in paths
    ]
    return [os.fsencode(Path(*end)).decode(errors="replace") for end in ends]


def _format_setting(value: Any) -> Any:
    if isinstance(value, dict):
        value = tuple(f"{name} {each}" for name, each in value.items())
    if isinstance(value, tuple):
        return ", ".join(map(str, value)) or "none"
    return "none" if value is None else value


def _dataset_info(card: Card, facts: DatasetFacts) -> DatasetInfo:
    # A report is made to be shared, so it does not show a file's folder.
    source = Path(card.source)
    return DatasetInfo(
        name=card.name,
        source=source.name if source.is_absolute() else card.source.partition("?")[0],
        credit=card.credit,
        description=card.description,
        target=card.target or "",
        classes=tuple(facts.classes),
        rows=facts.rows,
        notes=tuple(note.text for note in facts.notes if note.kind is not NoteKind.CAUTION),
        cautions=tuple(note.text for note in facts.notes if note.kind is NoteKind.CAUTION),
        dependence={"random": None, "group": "groups"}.get(facts.split, facts.split),
        class_rows=tuple(facts.class_rows),
        weight=card.weight,
        incumbent=card.incumbent,
    )


def _algorithm_info(name: str, tier: str, records: list[JobRecord]) -> AlgorithmInfo:
    most_tuned = max(records, key=lambda record: record.candidates, default=JobRecord(JobStatus.SKIPPED))
    return AlgorithmInfo(
        name, tier, most_tuned.pipeline, most_tuned.settings, most_tuned.candidates, most_tuned.ignores_weights
    )
