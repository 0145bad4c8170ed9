"""The commands that use a dataset's winning model: `explain` and `predict`."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tierbench.cli import options
from tierbench.cli.options import Folder, Plugins
from tierbench.runner.progress import Display
from tierbench.utils.output_folder import OutputFolder

EXPLANATIONS = "explanations"
LONGEST_NAME = 60

Dataset = Annotated[str | None, Option(metavar="NAME", help="The dataset, if the study has several.")]
Algorithm = Annotated[str | None, Option(metavar="NAME", help="By default, the best by cross-validation.")]
Data = Annotated[str | None, Option(metavar="FILE", help="The study's own data, if it has moved or is not local.")]


def explain(
    folder: Folder,
    dataset: Dataset = None,
    algorithm: Algorithm = None,
    row: Annotated[int | None, Option(metavar="N", help="The data row to give reasons for, counted from 0.")] = None,
    plugin: Plugins = None,
    data: Data = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write: by default, in the study.")] = None,
) -> None:
    """Show which columns a dataset's winner relies on, and why it scores one row as it does."""
    from tierbench.model import api
    from tierbench.model.explanation.terminal import summary

    found = api.explain(folder, dataset=dataset, algorithm=algorithm, row=row, plugin=plugin, data=data)
    display = Display()
    display.results.print(summary(found))
    display.say(f"Page and tables: {found.write(out or _within(folder, found.dataset, found.algorithm))}")


def predict(
    folder: Folder,
    new: Annotated[str, Argument(metavar="NEW", help="The rows to score, in any format that `run` reads.")],
    dataset: Dataset = None,
    algorithm: Algorithm = None,
    id: Annotated[str | None, Option(metavar="COL", help="The identifier column, if the wrong one is found.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write here, and not to standard output.")] = None,
    plugin: Plugins = None,
    data: Data = None,
    file: options.File = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    missing: options.Missing = None,
) -> None:
    """Score new rows with a dataset's winner, as a CSV submission, and name the columns that have drifted."""
    reading = options.card_fields(locals() | {"kind": None})
    from tierbench.model.api import write_submission

    which = {"dataset": dataset, "algorithm": algorithm, "plugin": plugin, "data": data}
    write_submission(folder, new, out or sys.stdout, id, reading, **which)


def _within(folder: Path, dataset: str, algorithm: str) -> Path:
    """The names are a stranger's text, and the folder may hold a stranger's links."""
    name = re.sub(r"[^\w-]+", "_", f"{dataset[:LONGEST_NAME]}-{algorithm}")
    study = OutputFolder(folder)
    study.refuse_links([f"{EXPLANATIONS}/{name}"])
    return study.path / EXPLANATIONS / name
