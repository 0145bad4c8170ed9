"""Joining the manifests of two sets of jobs, as resuming and merging do."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path

from tierbench.datasets.sampling.variants import Axis
from tierbench.errors import TierbenchError
from tierbench.study.jobs import Job
from tierbench.study.manifest import StudyManifest
from tierbench.study.settings import VerdictOptions
from tierbench.utils.formatting import quoted_list
from tierbench.utils.options import as_names


def join_manifests(old: StudyManifest, new: StudyManifest, given: Collection[str] = ()) -> StudyManifest:
    """Return a manifest for the jobs of both. The old verdict's options stay, except those that were `given`."""
    tiers = list(new.tiers)
    for index, tier in enumerate(old.tiers):
        if tier not in tiers:
            tiers.insert(tiers.index(old.tiers[index - 1]) + 1 if index else 0, tier)
    algorithms = old.algorithms | new.algorithms
    for name, earlier in old.algorithms.items():
        if earlier.has_same_code(algorithms[name]):
            algorithms[name] = replace(algorithms[name], fingerprint=earlier.fingerprint)
    algorithms = dict(sorted(algorithms.items(), key=lambda item: tiers.index(item[1].tier)))
    was_moved = {name: tier for name, tier in old.settings.algorithm_tiers.items() if name not in new.algorithms}
    settings = new.settings.with_values(
        **{each.name: getattr(old.settings, each.name) for each in fields(VerdictOptions) if each.name not in given},
        algorithm_tiers=was_moved | new.settings.algorithm_tiers,
        ensemble=as_names([*old.settings.ensemble, *new.settings.ensemble]),
        plugins=as_names(path for path in old.settings.plugins + new.settings.plugins if Path(path).exists()),
        datasets=tuple({card.name: card for card in old.settings.datasets + new.settings.datasets}.values()),
    )
    versions = {
        name: ", ".join(dict.fromkeys([*old.versions.get(name, version).split(", "), version]))
        for name, version in new.versions.items()
    }
    return StudyManifest(settings, tiers, old.datasets | new.datasets, algorithms, versions, new.pipeline_revision)


def drop_unused(manifest: StudyManifest, jobs: Sequence[Job]) -> StudyManifest:
    """Return the manifest without the datasets, algorithms and repeats that have no job."""
    used_datasets, used_algorithms = {job.dataset for job in jobs}, {job.algorithm for job in jobs}
    datasets = {name: facts for name, facts in manifest.datasets.items() if name in used_datasets}
    algorithms = {name: facts for name, facts in manifest.algorithms.items() if name in used_algorithms}
    repeats = dict.fromkeys(datasets, 0)
    for job in jobs:
        repeats[job.dataset] = max(repeats[job.dataset], job.variant.repeat + (job.variant.axis is not Axis.FULL))
    max_repeats = max(repeats.values())
    settings = manifest.settings
    settings = settings.with_values(
        repeats=max_repeats,
        repeat_limits={name: count for name, count in repeats.items() if count < max_repeats},
        fractions=tuple(sorted({job.variant.fraction for job in jobs} - {1})) or settings.fractions,
        splits=max(job.split for job in jobs) + 1,
        algorithms=tuple(algorithms),
        algorithm_tiers={name: tier for name, tier in settings.algorithm_tiers.items() if name in algorithms},
        datasets=tuple(card for card in settings.datasets if card.name in datasets),
    )
    return replace(manifest, settings=settings, datasets=datasets, algorithms=algorithms)


def check_incumbents(manifests: Iterable[StudyManifest]) -> None:
    cards = {card.name: card for manifest in manifests for card in manifest.settings.datasets}
    if 0 < len(without := [name for name, card in cards.items() if not card.incumbent]) < len(cards):
        raise TierbenchError(
            f"A study's datasets share one baseline, and {quoted_list(without)} would have no incumbent. "
            "Give every dataset one, or study them in separate folders."
        )
