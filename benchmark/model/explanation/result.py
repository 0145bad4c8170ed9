"""The numbers of an explanation, and the sentences that the terminal and the page share."""

from dataclasses import dataclass
from functools import cached_property
from math import floor, log10

import pandas as pd

from tierbench.model.explanation.rows import Origin
from tierbench.utils.arrays import Array, Rows
from tierbench.utils.formatting import count, listing, number, shortened

MAX_NAMED = 3
LEADING_SHARE = 0.7
UNUSED_SHARE = 0.002
REASONS_SHOWN = 10


@dataclass(frozen=True)
class ShapValues:
    """SHAP `values` by row, column and output, which with `base` add up to `predicted`.

    `rows` are positions among those that were offered. The first is the one that is explained in full.
    `others` counts the columns that are not in `columns`, which share one last value.
    """

    rows: Rows
    columns: list[str]
    others: int
    values: Array
    base: Array
    predicted: Array
    background: int


@dataclass(frozen=True, repr=False, eq=False)
class ExplanationData:
    """An explanation's tables. `values` are for a sample of rows, with features `cells`; `reasons` for one row."""

    dataset: str
    algorithm: str
    model: str
    target: str
    classes: tuple[str, ...]
    quantity: str
    importance: pd.DataFrame
    values: pd.DataFrame
    reasons: pd.DataFrame
    redundant: pd.DataFrame
    calibration: pd.DataFrame
    cells: pd.DataFrame
    origin: Origin
    background: int
    identifier: tuple[str, str] | None
    is_row_given: bool
    is_training_row: bool
    is_reproduced: bool
    notes: tuple[str, ...]

    @cached_property
    def column_importance(self) -> pd.DataFrame:
        """`importance` without the line that the minor columns of a wide table share."""
        return self.importance[: self.cells.shape[1]]

    @property
    def used_columns(self) -> list[str]:
        return list(self.column_importance.query(f"share >= {UNUSED_SHARE}")["column"])

    @property
    def headline(self) -> str:
        if not self.used_columns:
            return "No single column moves the predictions."
        wanted = 1 + int((self.column_importance["share"].cumsum() < LEADING_SHARE).sum())
        leading = [shortened(name, 120) for name in self.used_columns[: min(wanted, MAX_NAMED)]]
        return f"The model relies most on {listing(leading)}."

    @property
    def scale_note(self) -> str:
        summed = ", summed over the classes" if len(self.classes) > 2 else ""
        return f"Importance is the mean change that a column makes to {self.quantity}{summed}."

    @property
    def redundancy_note(self) -> str:
        if self.origin == "made-up":
            return ""
        if self.redundant.empty:
            among = (
                f" of the {len(self.column_importance)} strongest"
                if len(self.column_importance) < len(self.importance)
                else ""
            )
            return f"No column{among} repeats another."
        pairs = [f"{pair.column} and {pair.other}" for pair in self.redundant[:MAX_NAMED].itertuples()]
        more = f"; and {count(rest, 'more pair')}" if (rest := len(self.redundant) - len(pairs)) else ""
        return f"These say nearly the same, so the model may credit either: {'; '.join(pairs)}{more}."

    @property
    def unused_note(self) -> str:
        unused = list(self.column_importance["column"][len(self.used_columns) :])
        if len(unused) > 2 * MAX_NAMED:
            unused[MAX_NAMED:] = [f"{len(unused) - MAX_NAMED} more"]
        return f"The model makes next to no use of {listing(unused)}." if unused else ""

    @cached_property
    def row_contributions(self) -> pd.DataFrame:
        """The row's reasons for its likeliest class, with the smallest of them added up in one line."""
        reasons = self.reasons
        if "class" in reasons:
            reasons = reasons[reasons["class"] == reasons["class"][reasons["prediction"].idxmax()]]
        is_single = reasons["column"].isin(self.column_importance["column"])
        shown = reasons[is_single][:REASONS_SHOWN]
        shown = shown.assign(value=[describe_cell(value) for value in shown["value"]])
        if (rest := reasons.drop(shown.index)).empty:
            return shown
        return pd.concat([shown, rest[:1].assign(column="all other columns", value="", shap=rest["shap"].sum())])

    @property
    def row_summary(self) -> str:
        first = self.row_contributions.iloc[0]
        quantity = f"the probability that {self.target} is {first['class']}" if "class" in first else self.quantity
        seen = ", which the model was fitted on" if self.is_training_row else ""
        name = f" ({self.identifier[0]} {shortened(self.identifier[1], 60)})" if self.identifier else ""
        return (
            f"For row {first['row']}{name}{seen}, {quantity} is {self.format_value(first['prediction'])}: "
            f"a base of {self.format_value(first['base'])}, plus what each column adds."
        )

    @property
    def row_note(self) -> str:
        """Where to find the row, and why it was chosen."""
        if self.origin == "made-up":
            return "It is the made-up row with the highest prediction."
        line = self.reasons["row"].iloc[0] + 2
        place = f"Rows count from 0, so it is line {line} of a spreadsheet whose header is line 1."
        if self.is_row_given:
            return place
        return f"{place} Of the explained rows it has the highest prediction. --row chooses another."

    def format_value(self, value: float, signed: bool = False) -> str:
        """Format a value with the decimals that give the strongest column's importance three digits."""
        largest = self.importance["importance"].max()
        decimals = 3 if self.classes or not largest else max(2 - floor(log10(largest)), 0)
        return number(value, decimals, signed=signed)


def describe_cell(value: object) -> str:
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, pd.Timestamp):
        return str(value.floor("s")).removesuffix(" 00:00:00")
    return f"{value:.10g}" if isinstance(value, float) else shortened(str(value), 60)
