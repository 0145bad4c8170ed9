"""What several commands share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tierbench.utils.formatting import printable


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


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each parameter that is a dataclass, and give the command the dataclass."""

    @wraps(command)
    def flat(**arguments: Any) -> None:
        _call(command, arguments)

    parameters = list(_parameters(command))
    flat.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    return flat


def _parameters(taker: Callable[..., Any]) -> Iterator[Parameter]:
    for each in signature(taker).parameters.values():
        if _is_group(each):
            yield from _parameters(each.annotation)
        else:
            yield each.replace(kind=Parameter.KEYWORD_ONLY)


def _call(taker: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    return taker(
        **{
            name: _call(each.annotation, arguments) if _is_group(each) else arguments[name]
            for name, each in signature(taker).parameters.items()
        }
    )


def _is_group(parameter: Parameter) -> bool:
    return is_dataclass(parameter.annotation)


Target = Annotated[str | None, option("COL", "The column to predict.")]
Drop = Annotated[list[str] | None, option("COL", "Leave a column out.")]
Keep = Annotated[list[str] | None, option("COL", "Keep a column that would be left out, or taken for a leak.")]
Task = Annotated[str | None, option("classification|regression", "Inferred by default.")]
Positive = Annotated[str | None, option("LABEL", "The class that counts as 1.")]
TimeColumn = Annotated[str | None, option("COL", "Test on the latest 30% of rows, with forward folds.")]
GroupColumn = Annotated[str | None, option("COL", "Keep each group on one side of every split.")]
File = Annotated[str | None, option("NAME", "The table's file, in a folder or an archive.")]
Sheet = Annotated[str | None, option("NAME", "The table's sheet, in a workbook.")]
Header = Annotated[int | None, option("LINE", "The line of the column names, or 0 for none.")]
Encoding = Annotated[str | None, option("NAME", "The text's encoding, such as cp1250.")]
Delimiter = Annotated[str | None, option("CHAR", "What separates the cells.")]
Decimal = Annotated[str | None, option(".|,", "The decimal mark.")]
DateOrder = Annotated[str | None, option("dmy|mdy|ymd", "How to read a date such as 01/02/03.")]
Missing = Annotated[list[str] | None, option("TEXT", "A cell that means no value, in any column.")]
Kind = Annotated[list[str] | None, option("COL=KIND", "Read a column as number, category, date or text.")]


@dataclass(frozen=True)
class ReadingOptions:
    target: Target = None
    drop: Drop = None
    keep: Keep = None
    task: Task = None
    positive: Positive = None
    time_column: TimeColumn = None
    group_column: GroupColumn = None
    file: File = None
    sheet: Sheet = None
    header: Header = None
    encoding: Encoding = None
    delimiter: Delimiter = None
    decimal: Decimal = None
    date_order: DateOrder = None
    missing: Missing = None
    kind: Kind = None

    def card_fields(self) -> dict[str, Any]:
        return card_fields(vars(self))


def card_fields(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The card fields that a command's arguments set."""
    from tierbench.datasets.cards import Card, column_kinds

    fields = {name: value for name, value in arguments.items() if name in Card.model_fields and value is not None}
    if assignments := arguments["kind"]:
        fields["kinds"] = column_kinds(assignments)
    return fields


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
