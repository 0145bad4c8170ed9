"""`bench train`, `bench explain` and `bench predict`, which use a dataset's best model."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tierbench import api
from tierbench.cli.options import Folder, with_options
from tierbench.model.options import ExplainOptions, PredictOptions, TrainOptions
from tierbench.utils.output_folder import OutputFolder

EXPLANATIONS = "explanations"
MAX_NAME_LENGTH = 60
Source = Annotated[Path, Argument(metavar="DIR_OR_FILE", help="A study folder, or a model file.")]


@with_options(TrainOptions)
def train(folder: Folder, **options: Any) -> None:
    """Fit a dataset's winner on all its rows, and write it to one file that `predict` and `explain` can use."""
    from tierbench.model.shipping import train_to_file

    train_to_file(folder, TrainOptions.from_keywords(options))


@with_options(ExplainOptions)
def explain(folder: Source, **options: Any) -> None:
    """Show which columns a dataset's winner relies on, and why it scores one row as it does."""
    from tierbench.model.explanation.terminal import summary
    from tierbench.utils.terminal import Terminal

    out = options.pop("out", None)
    explanation, terminal = api.explain(folder, **options), Terminal()
    terminal.results.print(summary(explanation))
    page = explanation.write(out or _explanation_folder(folder, explanation.dataset, explanation.algorithm))
    terminal.say(f"Page and tables: {page}")


@with_options(PredictOptions)
def predict(
    folder: Source,
    new: Annotated[str, Argument(metavar="NEW", help="The rows to score, in any format that `run` reads.")],
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write here, and not to standard output.")] = None,
    **options: Any,
) -> None:
    """Score new rows with a dataset's winner, as a CSV submission, and name the columns that have drifted."""
    from tierbench.model.prediction.score import predict_csv

    predict_csv(folder, new, out or sys.stdout, PredictOptions.from_keywords(options))


def _explanation_folder(folder: Path, dataset: str, algorithm: str) -> Path:
    """Return the explanation's folder in the study, or beside a model file.

    A study from someone else may have any names and links.
    """
    name = re.sub(r"[^\w-]+", "_", f"{dataset[:MAX_NAME_LENGTH]}-{algorithm}")
    study = OutputFolder(folder.parent if folder.expanduser().is_file() else folder)
    study.refuse_links([f"{EXPLANATIONS}/{name}"])
    return study.path / EXPLANATIONS / name
