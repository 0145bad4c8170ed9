"""From settings to jobs."""

from collections.abc import Sequence

from tierbench.algorithms.registry import PIPELINE_REVISION, Entry, Registry
from tierbench.algorithms.scale import width_of
from tierbench.datasets.cache import open_table
from tierbench.datasets.prepare import Dataset
from tierbench.datasets.variants import Axis, Variant, rounds
from tierbench.machine import library_versions
from tierbench.records import Job
from tierbench.settings import Settings
from tierbench.store import AlgorithmFacts, DatasetFacts, Outline

FULL = Variant()


def outline_of(settings: Settings, datasets: Sequence[Dataset], registry: Registry) -> Outline:
    entries = [registry.entries[name] for name in settings.algorithms]
    return Outline(
        settings=settings.model_copy(update={"datasets": [data.card for data in datasets]}).fields(),
        tiers=registry.tiers,
        datasets={data.card.name: _facts(data) for data in datasets},
        algorithms={entry.name: algorithm_facts(entry) for entry in entries},
        versions=library_versions(),
        pipeline_revision=PIPELINE_REVISION,
    )


def algorithm_facts(entry: Entry) -> AlgorithmFacts:
    return AlgorithmFacts(entry.fingerprint, entry.tier, entry.revision)


def batches_of(outline: Outline) -> list[list[Job]]:
    """Every dataset's full variant on every split, then each repeat in turn, so that a study stopped early is balanced.

    A batch begins with the highest tier, whose long jobs should not be left for last.
    """
    limits = outline.settings["repeat_limits"]
    return [
        [
            job_of(outline, card["name"], algorithm, variant, split)
            for algorithm in reversed(outline.algorithms)
            for variant in variants
        ]
        for repeats, variants in enumerate(rounds(outline.settings["repeats"]))
        for split in range(outline.settings["splits"])
        for card in outline.settings["datasets"]
        if repeats <= limits.get(card["name"], repeats)
        # The latest rows are the same however often they are asked for.
        if not (split and card.get("time_column"))
    ]


def job_of(outline: Outline, dataset: str, algorithm: str, variant: Variant = FULL, split: int = 0) -> Job:
    """The job with the outline's data, code and settings."""
    data, code, settings = outline.datasets[dataset], outline.algorithms[algorithm].fingerprint, outline.settings
    holds_out = bool(settings["ensemble"]) and variant.axis is Axis.FULL
    return Job(
        dataset,
        algorithm,
        variant,
        data.content_hash,
        code,
        settings["seed"],
        split,
        outline.method,
        holds_out,
        outline.pipeline_revision,
    )


def _facts(data: Dataset) -> DatasetFacts:
    width = width_of(open_table(data.content_hash).features)
    return DatasetFacts(
        data.content_hash, data.task, data.size, data.rows, [*data.classes], [*data.notes], data.n_features, width
    )
