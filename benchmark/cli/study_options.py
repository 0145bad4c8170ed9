"""The arguments that describe a study, for `run`, `plan` and `ec2 launch`. Each goes to the API under its name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tierbench.cli.data_options import ReadingOptions
from tierbench.cli.options import Margin, Names, Plugins, TierScore, option


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    data: Annotated[Names, Argument(help="Files, dataset cards or built-in names. None means --suite quick.")] = None
    suite: Annotated[str | None, option("NAME", "Run a suite: quick, builtin or kaggle.")] = None
    only: Annotated[Names, option("TASK_OR_SIZE", "Keep the datasets of this task or size.")] = None
    tier: Annotated[Names, option("NAME", "Run a tier, or all of them (the default).")] = None
    algorithm: Annotated[Names, option("NAME", "Run an algorithm, besides any --tier.")] = None
    plugin: Plugins = None
    study: Annotated[Path | None, option("FILE.toml", "Take the settings from a study file.")] = None
    reading: ReadingOptions
    repeats: Annotated[int | None, option("N", "Rounds of draws: 1 by default, 0 for none.")] = None
    splits: Annotated[int | None, option("N", "Splits into training and test rows, 1 by default.")] = None
    seed: Annotated[int | None, option("N", "The study's seed, 0 by default.")] = None
    tuner: Annotated[str | None, option("NAME", "grid (default), random, bayes, hyperband, bohb or evolution.")] = None
    trials: Annotated[int | None, option("N", "The candidates that a tuner other than grid may try.")] = None
    validation: Annotated[str | None, option("NAME", "holdout, kfold (the default), repeated or nested.")] = None
    folds: Annotated[int | None, option("N", "The folds of the validation, 3 by default.")] = None
    features: Annotated[str | None, option("NAME", "Reduce the features: pca, screen, forward, rfe or lasso.")] = None
    variance: Annotated[float | None, option("SHARE", "The share of the variance that pca keeps.")] = None
    ensemble: Annotated[Names, option("NAME", "Also combine each tier's models: average, weighted or stack.")] = None
    time_limit: Annotated[float | None, option("SECONDS", "For each job. By default it grows with the data.")] = None
    memory_limit: Annotated[str | None, option("SIZE", "For each job, such as 4GB.")] = None
    margin: Margin = None
    tier_score: TierScore = None
    jobs: Annotated[int | None, option("N", "Jobs at a time: by default, one a physical core.")] = None
    out: Annotated[Path | None, option("DIR", "The study folder, results/NAME by default.")] = None
    retry_failed: Annotated[bool, Option("--retry-failed", help="Run the failed jobs again.")] = False
    replace: Annotated[bool, Option("--replace", help="Redo the jobs whose data, seed or code changed.")] = False
    mix_machines: Annotated[bool, Option("--mix-machines", help="Allow machines of several types.")] = False

    def keywords(self) -> dict[str, Any]:
        """All but `data`, as the API takes them."""
        own = {name: value for name, value in vars(self).items() if name not in ("data", "reading")}
        return own | self.reading.card_fields()
