"""What a study folder records about its settings, datasets and algorithms."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property

from tierbench.algorithms.method import TrainingMethod
from tierbench.analysis.inputs.context import Prices
from tierbench.datasets.notes import Note, NoteKind, SplitKind
from tierbench.study.migrations import migrate
from tierbench.study.settings import Settings


@dataclass(frozen=True)
class DatasetFacts:
    """What a study records about a dataset. `width` is about the most columns that encoding gives.

    `class_rows` counts the rows of each class, where the study recorded that. `metric` is empty for the usual one;
    any other has its `perfect` score, and a plugin's the fingerprint of its code. `known_amounts` are as in `Dataset`.
    """

    content_hash: str
    task: str
    size: str
    rows: int
    classes: list[str]
    notes: list[Note]
    n_features: int
    width: int
    split: SplitKind = "random"
    possible_splits: int = 1
    class_rows: list[int] = field(default_factory=list)
    metric: str = ""
    perfect: float | None = None
    metric_code: str = ""
    known_amounts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class AlgorithmFacts:
    """What a study records about an algorithm. `fingerprint` is in each job's key. A plugin has no `revision`."""

    fingerprint: str
    tier: str
    revision: int | None

    def has_same_code(self, current: AlgorithmFacts) -> bool:
        # A study that began in format 1 keeps its keys, so there a revision has another fingerprint than it has now.
        if current.revision is None:
            return self.fingerprint == current.fingerprint
        return self.revision == current.revision


@dataclass(frozen=True)
class StudyManifest:
    """A study's current settings, datasets and algorithms, and the library versions that it has run with."""

    settings: Settings
    tiers: list[str]
    datasets: dict[str, DatasetFacts]
    algorithms: dict[str, AlgorithmFacts]
    versions: dict[str, str]
    pipeline_revision: int

    @cached_property
    def method(self) -> TrainingMethod:
        return self.settings.effective()

    @cached_property
    def prices(self) -> dict[str, Prices]:
        """The prices of each dataset that has any."""
        return {
            card.name: Prices(
                card.benefit, card.cost, card.cost_over, card.cost_under, self.datasets[card.name].known_amounts
            )
            for card in self.settings.datasets
            if card.is_priced
        }

    def to_json(self) -> str:
        return json.dumps(asdict(self) | {"settings": self.settings.to_toml()})

    @classmethod
    def from_json(cls, text: str, version: int) -> StudyManifest:
        """Return the manifest that a store of format `version` holds."""
        fields = migrate(json.loads(text), version)
        for facts in fields["datasets"].values():
            facts["notes"] = [Note(NoteKind(note["kind"]), note["text"]) for note in facts["notes"]]
        fields["settings"] = Settings.validate(fields["settings"])
        fields["datasets"] = {name: DatasetFacts(**facts) for name, facts in fields["datasets"].items()}
        fields["algorithms"] = {name: AlgorithmFacts(**facts) for name, facts in fields["algorithms"].items()}
        if {card.name for card in fields["settings"].datasets} != fields["datasets"].keys():
            raise ValueError("the datasets and their cards differ")
        return cls(**fields)
