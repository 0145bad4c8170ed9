"""From settings to jobs."""

from collections.abc import Sequence

import numpy as np

from tierbench.algorithms.builtin import PIPELINE_REVISION, AlgorithmEntry
from tierbench.algorithms.fingerprint import fingerprint
from tierbench.algorithms.registry import Registry
from tierbench.algorithms.scale import width_of
from tierbench.analysis.metrics import METRICS, Metric, metric_for
from tierbench.datasets.prepare import Dataset
from tierbench.datasets.sampling.splits import possible_splits
from tierbench.datasets.sampling.variants import Axis, Variant, rounds
from tierbench.datasets.storage.typed_table import open_table
from tierbench.errors import TierbenchError
from tierbench.study.jobs import Job, PlannedJob
from tierbench.study.manifest import AlgorithmFacts, DatasetFacts, StudyManifest
from tierbench.study.settings import Settings
from tierbench.utils.machine import library_versions

FULL = Variant()
# By default a study of one dataset splits it until about this many rows have been used, up to this many times.
ROWS_OVER_SPLITS, MOST_DEFAULT_SPLITS = 50_000, 10


def manifest_of(settings: Settings, datasets: Sequence[Dataset], registry: Registry) -> StudyManifest:
    check_metrics_are_used(datasets, registry)
    return partial_manifest(settings, datasets, registry)


def partial_manifest(settings: Settings, datasets: Sequence[Dataset], registry: Registry) -> StudyManifest:
    """Return the manifest of some of a study's datasets, whose metric may be meant for the others."""
    entries = [registry.entries[name] for name in settings.algorithms]
    return StudyManifest(
        settings=settings.with_values(only=(), datasets=tuple(data.card for data in datasets)),
        tiers=registry.tiers,
        datasets={data.card.name: _dataset_facts(data, _metric_of(data, registry)) for data in datasets},
        algorithms={entry.name: algorithm_facts(entry) for entry in entries},
        versions=library_versions(),
        pipeline_revision=PIPELINE_REVISION,
    )


def algorithm_facts(entry: AlgorithmEntry) -> AlgorithmFacts:
    return AlgorithmFacts(entry.fingerprint, entry.tier, entry.revision)


def default_splits(rows: int) -> int:
    """Return the number of splits for a study of one dataset: ten for a small one, and one for a large one."""
    return max(1, min(round(ROWS_OVER_SPLITS / rows), MOST_DEFAULT_SPLITS))


def batches_of(manifest: StudyManifest) -> list[list[Job]]:
    """Return the study's jobs in batches, in an order that leaves a study balanced if it is stopped early.

    Every dataset's full variant on every split comes first, then each repeat in turn, on the first split. A batch
    begins with the highest tier, whose long jobs should not be left for last.
    """
    settings, (first, *others) = manifest.settings, manifest.datasets.values()
    splits = settings.splits or (1 if others else default_splits(first.rows))
    return [
        [
            job_of(manifest, card.name, algorithm, variant, split)
            for algorithm in reversed(manifest.algorithms)
            for variant in variants
        ]
        for repeats, variants in enumerate(rounds(settings.repeats, settings.fractions))
        for split in range(1 if repeats else splits)
        for card in settings.datasets
        if repeats <= settings.repeat_limits.get(card.name, repeats)
        if split < manifest.datasets[card.name].possible_splits
    ]


def job_of(manifest: StudyManifest, dataset: str, algorithm: str, variant: Variant = FULL, split: int = 0) -> Job:
    """Return the job with the manifest's data, code and settings."""
    data, is_full = manifest.datasets[dataset], variant.axis is Axis.FULL
    is_priced = is_full and dataset in manifest.prices
    return Job(
        *(dataset, algorithm, variant, data.content_hash, manifest.algorithms[algorithm].fingerprint),
        *(manifest.settings.seed, split, manifest.method),
        holds_out=is_priced or (is_full and bool(manifest.settings.ensemble)),
        pipeline_revision=manifest.pipeline_revision,
        metric=data.metric,
        metric_code=data.metric_code,
        calibrates=is_priced and bool(data.classes),
    )


def current_job(job: PlannedJob | Job, manifest: StudyManifest) -> Job:
    """Return the job as it would run under this manifest."""
    return job_of(manifest, job.dataset, job.algorithm, job.variant, job.split)


def _metric_of(data: Dataset, registry: Registry) -> Metric:
    """Return the card's metric for the dataset's task, or else the usual one."""
    named = (metric_for(0, name, registry.metrics) for name in data.card.metric)
    return next((metric for metric in named if metric.task == data.task), metric_for(len(data.classes)))


def check_metrics_are_used(datasets: Sequence[Dataset], registry: Registry) -> None:
    used = {_metric_of(data, registry).name for data in datasets}
    for data in datasets:
        if data.card.metric and used.isdisjoint(data.card.metric):
            raise TierbenchError(f"{data.card.name} is for {data.task}, and the metric {data.card.metric[0]} is not.")


def _dataset_facts(data: Dataset, metric: Metric) -> DatasetFacts:
    table, is_usual = open_table(data.content_hash), metric is metric_for(len(data.classes))
    if metric.rewards == "log mean" and (lowest := table.target.min()) < 0:
        row = table.source_rows[table.target.argmin()] + 1
        raise TierbenchError(
            f"{metric.label} takes no negative target, and {data.card.name} has {lowest:g} in data row {row:,}."
        )
    return DatasetFacts(
        data.content_hash,
        data.task,
        data.size,
        data.rows,
        [*data.classes],
        [*data.notes],
        data.n_features,
        width_of(table.features),
        data.split.kind,
        possible_splits(table),
        np.bincount(table.target).tolist() if table.n_classes else [],
        metric="" if is_usual else metric.name,
        perfect=None if is_usual else metric.perfect,
        metric_code="" if metric.name in METRICS else fingerprint((metric.measure, metric.perfect, metric.rewards)),
        known_amounts=data.known_amounts,
    )
