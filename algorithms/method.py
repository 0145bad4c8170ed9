"""The choices that a study makes for all its algorithms alike. Nothing here imports a model library."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

TunerName = Literal["grid", "random", "bayes", "hyperband", "bohb", "evolution"]
ValidationName = Literal["holdout", "kfold", "repeated", "nested"]
FeaturesName = Literal["pca", "screen", "forward", "rfe", "lasso"]
EnsembleName = Literal["average", "weighted", "stack"]

REPETITIONS = 3


@dataclass(frozen=True)
class TrainingMethod:
    """How to tune, validate and choose features, and above how many rows to tune and to score on a sample."""

    tuner: TunerName = "grid"
    trials: int = 20
    validation: ValidationName = "kfold"
    folds: int = 3
    features: FeaturesName | None = None
    variance: float = 0.85
    tuning_rows: int = 100_000
    scored_rows: int = 500_000

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From a study's settings. One that has no effect keeps its default, so that it outdates no result."""
        method = cls(**{each.name: settings[each.name] for each in fields(cls) if each.name in settings})
        return replace(
            method,
            trials=cls.trials if method.tuner == "grid" else method.trials,
            variance=method.variance if method.features == "pca" else cls.variance,
        )

    @property
    def folds_held(self) -> int:
        """How many encoded folds are in memory during tuning."""
        return {"holdout": 1, "repeated": REPETITIONS * self.folds}.get(self.validation, self.folds)

    @property
    def work(self) -> float:
        """Roughly, the work of tuning as a multiple of the default's."""
        tunings = 1 + self.folds * (self.validation == "nested")
        # A grid shares work between its candidates, and the other tuners mostly cannot.
        return tunings * self.folds_held / TrainingMethod.folds * (1 if self.tuner == "grid" else self.trials / 4)
