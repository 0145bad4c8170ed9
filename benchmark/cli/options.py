"""What several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tierbench.analysis.wording import printable


def option(metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=text)


Names = list[str] | None
Folder = Annotated[Path, Argument(metavar="DIR", help="A study folder.")]
Plugins = Annotated[list[Path] | None, Option(metavar="FILE.py", help="Load the algorithms that a file registers.")]
Margin = Annotated[float | None, Option(metavar="GAIN", help="The least gain in Gini or R² that matters: 0.01.")]
TierScore = Annotated[str | None, Option(metavar="best|mean", help="Score a tier by its best algorithm, or the mean.")]
Format = Annotated[str, Option(metavar="html|markdown|latex", help="The form of the report.")]


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """A line a row, never wrapped or cut, so that it can be searched."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
