"""A study's settings, as `study.toml` records them."""

import re
from typing import Any, Literal, get_args

from pydantic import BaseModel, ByteSize, Field, NonNegativeInt, field_validator

from tierbench.algorithms.method import EnsembleName, FeaturesName, TrainingMethod, TunerName, ValidationName
from tierbench.datasets.cards import SIZE_BOUNDS, SIZES, Card, Task

MOST_REPEATS, MOST_SPLITS, MOST_TRIALS, MOST_FOLDS = 1000, 100, 10_000, 20
FEWEST_SAMPLED_ROWS = 100
SMALLEST_MEMORY_LIMIT = 10**6
LONGEST_NAME = 60
TASKS = get_args(Task)


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Enough to run a study again."""

    name: str
    seed: int = 0
    repeats: int = Field(default=1, ge=0, le=MOST_REPEATS)
    repeat_limits: dict[str, NonNegativeInt] = Field(default_factory=dict)
    splits: int = Field(default=1, ge=1, le=MOST_SPLITS)
    tuner: TunerName = TrainingMethod.tuner
    trials: int = Field(default=TrainingMethod.trials, ge=1, le=MOST_TRIALS)
    validation: ValidationName = TrainingMethod.validation
    folds: int = Field(default=TrainingMethod.folds, ge=2, le=MOST_FOLDS)
    features: FeaturesName | None = TrainingMethod.features
    variance: float = Field(default=TrainingMethod.variance, gt=0, lt=1)
    ensemble: tuple[EnsembleName, ...] = ()
    tuning_rows: int = Field(default=TrainingMethod.tuning_rows, ge=FEWEST_SAMPLED_ROWS)
    scored_rows: int = Field(default=TrainingMethod.scored_rows, ge=FEWEST_SAMPLED_ROWS)
    algorithms: tuple[str, ...]
    plugins: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    size_bounds: tuple[ByteSize, ByteSize] = (ByteSize(SIZE_BOUNDS[0]), ByteSize(SIZE_BOUNDS[1]))
    time_limit: float | None = Field(default=None, gt=0)
    memory_limit: ByteSize | None = None
    margin: float = Field(default=0.01, ge=0, lt=1)
    tier_score: Literal["best", "mean"] = "best"
    datasets: tuple[Card, ...]

    @field_validator("memory_limit")
    @classmethod
    def _has_a_unit(cls, limit: ByteSize | None) -> ByteSize | None:
        if limit is not None and limit < SMALLEST_MEMORY_LIMIT:
            raise ValueError("give at least 1MB, with a unit, as in 4GB")
        return limit

    @field_validator("size_bounds")
    @classmethod
    def _rises(cls, bounds: tuple[ByteSize, ByteSize]) -> tuple[ByteSize, ByteSize]:
        if bounds[0] >= bounds[1]:
            raise ValueError("the first bound must be the smaller")
        return bounds

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w+ -]+", "_", self.name)[:LONGEST_NAME] or "study"

    def wants(self, task: str | None, size: str | None) -> bool:
        """Whether `only` admits a dataset. What is not yet known of it is None."""
        facts = ((task, TASKS), (size, SIZES))
        return all(fact is None or fact in self.only or set(kinds).isdisjoint(self.only) for fact, kinds in facts)

    @property
    def wanted_cards(self) -> list[Card]:
        """Those that `only` admits, as far as their cards tell."""
        return [card for card in self.datasets if self.wants(card.task, card.size)]

    def fields(self) -> dict[str, Any]:
        """The tables of study.toml."""
        datasets = [card.model_dump(mode="json", exclude_defaults=True) for card in self.datasets]
        return self.model_dump(mode="json", exclude_none=True, exclude={"only", "datasets"}) | {"datasets": datasets}
