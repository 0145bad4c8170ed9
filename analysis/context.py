"""What a study knows that its results table does not hold."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class DatasetInfo:
    """Where a dataset came from. `notes` are whole sentences, such as which columns were dropped."""

    name: str
    source: str
    credit: str
    description: str
    target: str
    classes: tuple[str, ...]
    rows: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class AlgorithmInfo:
    """What an algorithm does around its fit, how many `settings` it tunes, and how many `candidates` it tries."""

    name: str
    tier: str
    pipeline: str
    settings: int
    candidates: int


@dataclass(frozen=True)
class StudyContext:
    """The study behind a results table.

    `edges` holds (dataset, algorithm, parameter) wherever the full variant's tuned value is at the edge of its range.
    `unfinished` names the datasets whose full variant still has jobs to run.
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
