"""The options of `train`, `explain` and `predict`."""

from pathlib import Path
from typing import Any

from tierbench.datasets.cards import FileOptions
from tierbench.study.settings import PluginOptions
from tierbench.utils.options import Names, option


class ModelOptions(PluginOptions):
    """Which of a study's models to refit, and from what."""

    dataset: str | None = option(default=None, metavar="NAME", help="The dataset, if the study has several.")
    algorithm: str | None = option(
        default=None,
        metavar="NAME",
        help="An algorithm, or an ensemble such as stack:advanced. By default, the recommended one.",
    )
    data: Any = option(
        default=None,
        metavar="FILE",
        help="The study's own data, if it has moved or is not local. To explain a model file: any rows.",
    )
    quiet: bool = option(default=False, help="Print nothing.", flag=None)


class TrainOptions(ModelOptions):
    out: str | Path | None = option(default=None, metavar="FILE", help="The model file to write.")


class ExplainOptions(ModelOptions):
    row: int | None = option(default=None, metavar="N", help="The data row to give reasons for, counted from 0.")
    out: str | Path | None = option(default=None, metavar="DIR", help="Write the page and the tables there.")


class PredictOptions(FileOptions, ModelOptions):
    id: str | None = option(default=None, metavar="COL", help="The identifier column, if the wrong one is found.")
    keep: Names = option(default=(), metavar="COL", help="Score a column although its unit, scale or levels differ.")
