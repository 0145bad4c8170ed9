"""What the model's worker reports of an explanation."""

from dataclasses import dataclass

from tierbench.analysis.metrics import Array
from tierbench.datasets.view import Rows


@dataclass(frozen=True)
class Shares:
    """SHAP `values` by row, column and output, which with `base` add up to `predicted`.

    The first of the table's `rows` is the one that is told in full, and the rest are a sample of the test rows. If
    there are `others` than `columns`, they share one last value.
    """

    rows: Rows
    columns: list[str]
    others: int
    values: Array
    base: Array
    predicted: Array
    background: int
    is_training_row: bool
