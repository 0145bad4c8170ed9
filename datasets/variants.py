"""The rules that name a dataset's variants."""

from dataclasses import dataclass
from enum import StrEnum


class Axis(StrEnum):
    FULL = "full"
    ROWS = "rows"
    COLUMNS = "columns"


SMALL_DRAW, LARGE_DRAW = 0.2, 0.8


@dataclass(frozen=True)
class Variant:
    """The full training set, or the `repeat`-th draw of a fraction of its rows or columns."""

    axis: Axis = Axis.FULL
    fraction: float = 1.0
    repeat: int = 0

    def __str__(self) -> str:
        return "full" if self.axis is Axis.FULL else f"{self.fraction:.0%} of {self.axis}, repeat {self.repeat}"


def rounds(repeats: int) -> list[list[Variant]]:
    """The full variant, then the four draws of each repeat."""
    conditions = [(axis, fraction) for axis in (Axis.ROWS, Axis.COLUMNS) for fraction in (SMALL_DRAW, LARGE_DRAW)]
    return [[Variant()], *([Variant(*condition, repeat) for condition in conditions] for repeat in range(repeats))]
