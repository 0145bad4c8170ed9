"""The choices that a study makes for all its algorithms alike. Nothing here imports a model library."""

from dataclasses import fields
from typing import Literal

from tierbench.utils.options import Options, option

TunerName = Literal["grid", "random", "bayes", "hyperband", "bohb", "evolution"]
ValidationName = Literal["holdout", "kfold", "repeated", "nested"]
FeaturesName = Literal["pca", "screen", "forward", "rfe", "lasso"]
EnsembleName = Literal["average", "weighted", "stack"]

REPETITIONS = 3

# A job's key always holds these. Any later option counts only when it is set, so adding one outdates no stored result.
ALWAYS_IN_KEY = ("tuner", "trials", "validation", "folds", "features", "variance", "tuning_rows", "scored_rows")


class TrainingMethod(Options):
    """The options that change how every algorithm is tuned and scored."""

    tuner: TunerName = option(default="grid", help="How to choose the candidates.")
    trials: int = option(
        default=20, metavar="N", help="The candidates that a tuner other than grid may try.", ge=1, le=10_000
    )
    validation: ValidationName = option(default="kfold", help="How to score the candidates.")
    folds: int = option(default=3, metavar="N", help="The folds of the validation.", ge=2, le=20)
    features: FeaturesName | None = option(default=None, help="Reduce the features in this way.")
    variance: float = option(
        default=0.85, metavar="SHARE", help="The share of the variance that pca keeps.", gt=0, lt=1
    )
    tuning_rows: int = option(default=100_000, help="Above this many rows, tune on a sample.", flag=None, ge=100)
    scored_rows: int = option(default=500_000, help="Above this many test rows, score a sample.", flag=None, ge=100)

    def effective(self) -> TrainingMethod:
        """Return these options alone, with any that has no effect at its default, so that it outdates no result."""
        unused = {"trials": self.tuner == "grid", "variance": self.features != "pca"}
        used = (each.name for each in fields(TrainingMethod) if not unused.get(each.name))
        return TrainingMethod(**{name: getattr(self, name) for name in used})

    def key_parts(self) -> list[object]:
        """Return what a job's key holds of the method."""
        changed = [(each.name, value) for each in _LATER if (value := getattr(self, each.name)) != each.default]
        return [*(getattr(self, name) for name in ALWAYS_IN_KEY), *changed]

    @property
    def folds_held(self) -> int:
        """The number of encoded folds in memory during tuning."""
        return {"holdout": 1, "repeated": REPETITIONS * self.folds}.get(self.validation, self.folds)

    @property
    def work(self) -> float:
        """The rough work of tuning, as a multiple of the default's."""
        tunings = 1 + self.folds * (self.validation == "nested")
        # A grid shares work between its candidates, and the other tuners mostly cannot.
        return tunings * self.folds_held / TrainingMethod.folds * (1 if self.tuner == "grid" else self.trials / 4)


_LATER = [each for each in fields(TrainingMethod) if each.name not in ALWAYS_IN_KEY]
