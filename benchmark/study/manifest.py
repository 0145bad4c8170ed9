"""What a study folder records about its settings, datasets and algorithms."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tierbench.algorithms.method import TrainingMethod


@dataclass(frozen=True)
class DatasetFacts:
    """`width` is about the most columns that encoding gives."""

    content_hash: str
    task: str
    size: str
    rows: int
    classes: list[str]
    notes: list[str]
    n_features: int
    width: int


@dataclass(frozen=True)
class AlgorithmFacts:
    """The `fingerprint` is part of each job's key. Only a built-in algorithm has a `revision`."""

    fingerprint: str
    tier: str
    revision: int | None

    def has_same_code(self, current: "AlgorithmFacts") -> bool:
        # A study that began in format 1 keeps its keys, so there a revision has another fingerprint than it has now.
        return (
            self.fingerprint == current.fingerprint if current.revision is None else self.revision == current.revision
        )


@dataclass(frozen=True)
class StudyManifest:
    """What the study is now. `settings` is the content of study.toml."""

    settings: dict[str, Any]
    tiers: list[str]
    datasets: dict[str, DatasetFacts]
    algorithms: dict[str, AlgorithmFacts]
    versions: dict[str, str]
    pipeline_revision: int

    @cached_property
    def method(self) -> TrainingMethod:
        return TrainingMethod.of(self.settings)
