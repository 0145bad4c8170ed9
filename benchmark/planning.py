"""From settings to jobs."""

import platform
from collections.abc import Sequence
from importlib.metadata import distributions

from tierbench.algorithms.registry import Registry
from tierbench.datasets.prepare import Dataset
from tierbench.datasets.variants import rounds
from tierbench.records import Job
from tierbench.settings import Settings
from tierbench.store import AlgorithmFacts, DatasetFacts, Outline

LIBRARIES = ("tierbench", "numpy", "pandas", "scipy", "scikit-learn", "xgboost", "keras", "tensorflow", "statsmodels")


def outline_of(settings: Settings, datasets: Sequence[Dataset], registry: Registry) -> Outline:
    entries = [registry.entries[name] for name in settings.algorithms]
    return Outline(
        settings=settings.model_copy(update={"datasets": [data.card for data in datasets]}).fields(),
        tiers=registry.tiers,
        datasets={
            data.card.name: DatasetFacts(
                data.content_hash, data.task, data.size, data.rows, [*data.classes], [*data.notes]
            )
            for data in datasets
        },
        algorithms={entry.name: AlgorithmFacts(entry.fingerprint, entry.tier) for entry in entries},
        versions=_versions(),
    )


def batches_of(outline: Outline) -> list[list[Job]]:
    """Every dataset's full variant, then each repeat in turn, so that a study stopped early is balanced.

    A batch begins with the highest tier, whose long jobs should not be left for last.
    """
    seed = outline.settings["seed"]
    return [
        [
            Job(dataset, algorithm, variant, data.content_hash, facts.fingerprint, seed)
            for algorithm, facts in reversed(outline.algorithms.items())
            for variant in variants
        ]
        for variants in rounds(outline.settings["repeats"])
        for dataset, data in outline.datasets.items()
    ]


def _versions() -> dict[str, str]:
    installed = {
        name: found.version
        for name in LIBRARIES
        for each in (name, f"{name}-cpu")
        for found in distributions(name=each)
    }
    return {"python": platform.python_version(), **installed}
