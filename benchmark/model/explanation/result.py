"""The numbers of an explanation, and the sentences that the terminal and the page share."""

from dataclasses import dataclass
from functools import cached_property
from math import floor, log10

import pandas as pd

from tierbench.utils.arrays import Array, Rows
from tierbench.utils.formatting import count, listing, number, shortened

MOST_NAMED = 3
LEADING_SHARE = 0.7
UNUSED_SHARE = 0.002
REASONS_SHOWN = 10


@dataclass(frozen=True)
class ShapValues:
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


@dataclass(frozen=True, repr=False, eq=False)
class ExplanationData:
    """`values` are of a sample of the test rows, whose features are `cells`, and `reasons` of one row."""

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
    cells: pd.DataFrame
    background: int
    is_training_row: bool
    is_revised: bool
    notes: tuple[str, ...]

    @cached_property
    def single(self) -> pd.DataFrame:
        """`importance` without the line that the minor columns of a wide table share."""
        return self.importance[: self.cells.shape[1]]

    @property
    def used(self) -> list[str]:
        return list(self.single.query(f"share >= {UNUSED_SHARE}")["column"])

    @property
    def headline(self) -> str:
        if not self.used:
            return "No single column moves the predictions."
        wanted = 1 + int((self.single["share"].cumsum() < LEADING_SHARE).sum())
        leading = [shortened(name, 40) for name in self.used[: min(wanted, MOST_NAMED)]]
        return f"The model relies most on {listing(leading)}."

    @property
    def scale(self) -> str:
        summed = ", summed over the classes" if len(self.classes) > 2 else ""
        return f"Importance is the mean change that a column makes to {self.quantity}{summed}."

    @property
    def redundancy(self) -> str:
        if self.redundant.empty:
            among = f" of the {len(self.single)} strongest" if len(self.single) < len(self.importance) else ""
            return f"No column{among} repeats another."
        pairs = [f"{pair.column} and {pair.other}" for pair in self.redundant[:MOST_NAMED].itertuples()]
        more = f"; and {count(rest, 'more pair')}" if (rest := len(self.redundant) - len(pairs)) else ""
        return f"These say nearly the same, so the model may credit either: {'; '.join(pairs)}{more}."

    @property
    def disuse(self) -> str:
        unused = list(self.single["column"][len(self.used) :])
        if len(unused) > 2 * MOST_NAMED:
            unused[MOST_NAMED:] = [f"{len(unused) - MOST_NAMED} more"]
        return f"The model makes next to no use of {listing(unused)}." if unused else ""

    @cached_property
    def row_contributions(self) -> pd.DataFrame:
        """The row's reasons for its likeliest class, with the smallest of them added up in one line."""
        reasons = self.reasons
        if "class" in reasons:
            reasons = reasons[reasons["class"] == reasons["class"][reasons["prediction"].idxmax()]]
        is_single = reasons["column"].isin(self.single["column"])
        shown = reasons[is_single][:REASONS_SHOWN]
        shown = shown.assign(value=[describe_cell(value) for value in shown["value"]])
        if (rest := reasons.drop(shown.index)).empty:
            return shown
        return pd.concat([shown, rest[:1].assign(column="all other columns", value="", shap=rest["shap"].sum())])

    @property
    def story(self) -> str:
        first = self.row_contributions.iloc[0]
        quantity = f"the probability that {self.target} is {first['class']}" if "class" in first else self.quantity
        seen = ", which the model was fitted on" if self.is_training_row else ""
        return (
            f"For row {first['row']}{seen}, {quantity} is {self.amount(first['prediction'])}: "
            f"a base of {self.amount(first['base'])}, plus what each column adds."
        )

    def amount(self, value: float, signed: bool = False) -> str:
        """With three digits for the strongest column, and as many decimals for everything else."""
        largest = self.importance["importance"].max()
        decimals = 3 if self.classes or not largest else max(2 - floor(log10(largest)), 0)
        return number(value, decimals, signed=signed)


def describe_cell(value: object) -> str:
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, pd.Timestamp):
        return str(value.floor("s")).removesuffix(" 00:00:00")
    return f"{value:.10g}" if isinstance(value, float) else shortened(str(value), 60)
