"""From settings to jobs, and how those join what a study folder already holds."""

import platform
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from tierbench.algorithms.registry import Registry
from tierbench.datasets.errors import listed
from tierbench.datasets.prepare import Dataset
from tierbench.datasets.variants import rounds
from tierbench.errors import TierbenchError
from tierbench.records import Job, Status
from tierbench.settings import Settings
from tierbench.store import AlgorithmFacts, DatasetFacts, Outline, Planned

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


def merge(old: Outline, new: Outline) -> Outline:
    """The study that holds both: nothing leaves it because a later command did not name it."""
    tiers = list(new.tiers)
    for place, tier in enumerate(old.tiers):
        if tier not in tiers:
            tiers.insert(tiers.index(old.tiers[place - 1]) + 1 if place else 0, tier)
    algorithms = dict(sorted((old.algorithms | new.algorithms).items(), key=lambda item: tiers.index(item[1].tier)))
    cards: dict[str, Any] = {card["name"]: card for each in (old, new) for card in each.settings["datasets"]}
    settings = new.settings | {
        "repeats": max(old.settings["repeats"], new.settings["repeats"]),
        "algorithms": list(algorithms),
        "plugins": [
            path for path in dict.fromkeys(old.settings["plugins"] + new.settings["plugins"]) if Path(path).exists()
        ],
        "datasets": list(cards.values()),
    }
    return replace(new, settings=settings, tiers=tiers, datasets=old.datasets | new.datasets, algorithms=algorithms)


def outdated(planned: Sequence[Planned], merged: Outline) -> list[Planned]:
    """The planned jobs whose data, code or seed is no longer the study's."""

    def key(job: Planned) -> str:
        content_hash, code = merged.datasets[job.dataset].content_hash, merged.algorithms[job.algorithm].fingerprint
        return Job(job.dataset, job.algorithm, job.variant, content_hash, code, merged.settings["seed"], job.split).key

    return [job for job in planned if job.key != key(job)]


def refuse_to_lose(stale: Sequence[Planned], old: Outline, merged: Outline, folder: Path) -> None:
    results = [job for job in stale if job.record and job.record.status is Status.OK]
    if not results:
        return
    datasets = {
        job.dataset
        for job in results
        if old.datasets[job.dataset].content_hash != merged.datasets[job.dataset].content_hash
    }
    algorithms = {
        job.algorithm
        for job in results
        if old.algorithms[job.algorithm].fingerprint != merged.algorithms[job.algorithm].fingerprint
    }
    if old.settings["seed"] != merged.settings["seed"]:
        cause = f"seed {old.settings['seed']}"
    elif datasets:
        cause = f"other data or reading options for {listed(sorted(datasets))}"
    elif algorithms:
        cause = f"other code or parameters for {listed(sorted(algorithms))}"
    else:
        cause = "another version of the protocol"
    raise TierbenchError(
        f"{folder} holds {len(results)} results made with {cause}. Choose another --out, or add --replace to redo them."
    )


def _versions() -> dict[str, str]:
    installed = {
        name: found.version
        for name in LIBRARIES
        for each in (name, f"{name}-cpu")
        for found in distributions(name=each)
    }
    return {"python": platform.python_version(), **installed}
