"""How much of a table a job holds at once. It follows from the table's size, and never from the machine's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from tierbench.algorithms.method import TrainingMethod

if TYPE_CHECKING:
    import pyarrow as pa

MAX_LEVELS = 32
MAX_ONE_HOT = 2048
MAX_WORDS = 64
RAMPS_PER_NUMBER, MAX_RAMPS = 8, 256
NUMBER_WIDTH, DATE_WIDTH = 2, 48

CELLS_PER_TUNING_ROW = 500
MAX_ROW_REDUCTION = 50


def width_of(features: "pa.Table") -> int:
    """Estimate the most columns that encoding these features gives."""
    from pyarrow import types

    def width(kind: "pa.DataType") -> int:
        if types.is_dictionary(kind):
            return 1
        return NUMBER_WIDTH if types.is_floating(kind) else DATE_WIDTH if types.is_timestamp(kind) else MAX_WORDS + 1

    categories = (column.chunk(0) for column in features.columns if types.is_dictionary(column.type))
    one_hot = sum(min(len(category.dictionary), MAX_LEVELS) for category in categories)
    return sum(map(width, features.schema.types)) + min(one_hot, MAX_ONE_HOT)


@dataclass(frozen=True)
class DataScale:
    """The full variant's training rows and encoded width, and the most of those rows that tuning uses.

    Every bound is the full variant's. A draw of rows gets its own share of it, so that 20% stays a quarter of 80%.
    """

    rows: int
    width: int
    tuning_rows: int

    @classmethod
    def of(cls, rows: int, width: int, method: TrainingMethod) -> Self:
        reduction = min(max(width / CELLS_PER_TUNING_ROW, 1), MAX_ROW_REDUCTION)
        return cls(rows, width, max(round(method.tuning_rows / reduction), 1))

    @property
    def held_rows(self) -> int:
        """The most rows that a refit holds at once. More than this come in parts."""
        return 2 * self.tuning_rows

    @property
    def part_rows(self) -> int:
        """The rows in each part, when a refit uses all of them."""
        return self.rows // self.parts(self.rows)

    def bounded(self, drawn: int, bound: float) -> int:
        """Return how many of a variant's `drawn` rows are left under the full variant's `bound`."""
        return drawn if bound >= self.rows else max(round(drawn * bound / self.rows), 1)

    def parts(self, bound: float) -> int:
        """Return the number of parts in which a refit gets its rows, when it uses up to `bound`."""
        rows = min(self.rows, bound)
        return 1 if rows <= self.held_rows else int(rows // self.tuning_rows)
