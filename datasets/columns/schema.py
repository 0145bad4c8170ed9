"""What was decided about each column, in a form that can be stored and replayed on new rows."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from tierbench.datasets.cards import Kind

Role = Literal["feature", "target", "dropped"]


class DropReason(StrEnum):
    """Why a column is no feature."""

    ASKED = "as asked"
    GROUP = "group column"
    EMPTY = "empty"
    CONSTANT = "constant"
    IDENTIFIER = "identifier"
    ROW_NUMBER = "row number"


@dataclass(frozen=True)
class ColumnSchema:
    """How to read a column, and what it is for. `missing` counts the source's rows that have no value in it.

    `decimal` is set where the cells show their decimal mark, and `spellings` maps a folded level to its usual form.
    `clock` is the pattern of numbers written as times, and `last_year` the latest that a two-digit year can mean.
    """

    name: str
    kind: Kind
    role: Role = "feature"
    missing: int = 0
    reason: str = ""
    decimal: Literal[".", ","] | None = None
    clock: str | None = None
    date_format: str | None = None
    last_year: int | None = None
    markers: tuple[str, ...] = ()
    spellings: dict[str, str] = field(default_factory=dict)
