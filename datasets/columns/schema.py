"""What was decided about each column, in a form that can be stored and replayed on new rows."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from tierbench.datasets.cards import Kind

Role = Literal["feature", "target", "dropped"]


class DropReason(StrEnum):
    """Why a column is not a feature."""

    ASKED = "as asked"
    GROUP = "group column"
    WEIGHT = "the weights"
    INCUMBENT = "the incumbent's scores"
    OUTCOME = "known only for true cases"
    EMPTY = "empty"
    CONSTANT = "constant"
    IDENTIFIER = "identifier"
    ROW_NUMBER = "row number"
    ROW_INDEX = "row index of joined tables"


@dataclass(frozen=True)
class ColumnSchema:
    """How to read a column, and what it is for."""

    name: str
    kind: Kind
    role: Role = "feature"
    missing: int = 0  # the source's rows that have no value in it
    reason: str = ""  # why it is dropped, or else a remark on cells that did not parse
    decimal: Literal[".", ","] | None = None  # set where the cells show their decimal mark
    unit: str | None = None  # that all its numbers are written in. With %, they are read as fractions.
    has_bounds: bool = False  # whether cells such as <5 and 10-20 are read as numbers
    is_unspaced: bool = False  # whether its text is in a script without spaces, and so gets word breaks
    clock: str | None = None  # the pattern of numbers that are written as times
    date_format: str | None = None
    last_year: int | None = None  # the latest that a two-digit year can mean
    markers: tuple[str, ...] = ()  # cells that the user said mean no value
    spellings: dict[str, str] = field(default_factory=dict)  # from a folded level to its usual form
