"""What an analysis is told beyond the results table, and the defaults of its options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final

DEFAULT_MARGIN: Final = 0.01
DEFAULT_TIER_SCORE: Final = "best"
DEFAULT_TOP: Final = "10%"
DEFAULT_FORMAT: Final = "html"
ANSWER_FILE: Final = "answer.json"
#: The name of the model in use, both as an algorithm and as its tier.
INCUMBENT: Final = "incumbent"


def ensemble_tier(algorithm: str) -> str | None:
    """Return the tier that a name such as `stack:advanced` combines, or None for a plain algorithm."""
    method, _, tier = algorithm.partition(":")
    return tier if tier and method in ("average", "weighted", "stack") else None


@dataclass(frozen=True)
class Prices:
    """What acting earns and costs, as an amount or a column's name, or else what each unit of error costs.

    `known` has the columns for "benefit" and "cost" that are known before acting.
    """

    benefit: float | str | None = None
    cost: float | str | None = None
    over: float | None = None
    under: float | None = None
    known: Mapping[str, str] = field(default_factory=dict)

    @property
    def are_for_actions(self) -> bool:
        return self.benefit is not None


@dataclass(frozen=True)
class DatasetInfo:
    """A dataset's origin. `notes` say how it was read, and `cautions` what a reader should check.

    `dependence` names what ties its rows to each other, if anything does: "groups", "copies" or "time".
    `class_rows` counts the rows of each class, if that is known. `weight` and `incumbent` name columns.
    """

    name: str
    source: str
    credit: str
    description: str
    target: str
    classes: tuple[str, ...]
    rows: int
    notes: tuple[str, ...]
    cautions: tuple[str, ...] = ()
    dependence: str | None = None
    class_rows: tuple[int, ...] = ()
    weight: str | None = None
    incumbent: str | None = None


@dataclass(frozen=True)
class AlgorithmInfo:
    """An algorithm's pipeline, how many `settings` it tunes, and how many `candidates` it tries."""

    name: str
    tier: str
    pipeline: str
    settings: int
    candidates: int
    ignores_weights: bool = False


@dataclass(frozen=True)
class StudyContext:
    """The study behind a results table.

    `edges` holds (dataset, algorithm, parameter) wherever the full variant's tuned value is at the edge of its range.
    `unfinished` names the datasets whose full variant still has jobs to run on every split. `settings` is study.toml.
    """

    name: str
    datasets: tuple[DatasetInfo, ...]
    algorithms: tuple[AlgorithmInfo, ...]
    repeats: int
    seed: int
    edges: tuple[tuple[str, str, str], ...]
    versions: Mapping[str, str]
    command: str
    unfinished: tuple[str, ...]
    settings: Mapping[str, Any] = field(default_factory=dict)
