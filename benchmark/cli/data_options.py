"""The options that say how to read a table. Each overrides the card field of its name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from tierbench.cli.options import option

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
