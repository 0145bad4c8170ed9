"""The variants of a dataset, and the seeds that draw them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256

LEAST_FRACTION = 0.0001


class Axis(StrEnum):
    """What a variant draws a fraction of."""

    FULL = "full"
    ROWS = "rows"
    COLUMNS = "columns"


@dataclass(frozen=True)
class Variant:
    """The full training set, or the `repeat`-th draw of a fraction of its rows or columns."""

    axis: Axis = Axis.FULL
    fraction: float = 1.0
    repeat: int = 0

    def __str__(self) -> str:
        return "full" if self.axis is Axis.FULL else f"{100 * self.fraction:g}% of {self.axis}, repeat {self.repeat}"


def rounds(repeats: int, fractions: Sequence[float]) -> list[list[Variant]]:
    """Return the full variant, and then each repeat's draws: every fraction of the rows, and of the columns."""
    conditions = [(axis, fraction) for axis in (Axis.ROWS, Axis.COLUMNS) for fraction in fractions]
    return [[Variant()], *([Variant(*condition, repeat) for condition in conditions] for repeat in range(repeats))]


def derive_seed(study_seed: int, *purpose: str | int) -> int:
    """Return a seed for one purpose. It has 31 bits, which every library accepts."""
    digest = sha256("/".join(map(str, (study_seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1
