"""Decides each column's kind, and how its cells are written."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cards import Kind
from tierbench.datasets.cells import Cells, label_key
from tierbench.datasets.convert import convert, convert_cells, is_dated, is_numeric
from tierbench.datasets.dates import BY_ORDER
from tierbench.datasets.errors import AmbiguousError
from tierbench.datasets.recognise import Hints, as_date, as_number
from tierbench.datasets.schema import Column

EXACT_INTEGERS = 10**15  # a float holds any smaller one, and a larger one is a code
FEWEST_TEXTS = 20
PROSE_WORDS = 3.5


@dataclass(frozen=True)
class TypedColumn:
    column: Column
    values: pa.Array


def type_columns(table: pa.Table, hints: Hints, kinds: dict[str, Kind], unused: Collection[str]) -> list[TypedColumn]:
    """Every column, typed. One that is ambiguous follows the others' conventions, and failing that stops the run.

    An `unused` column changes no result, so it never does.
    """
    written = dict(zip(table.column_names, table.columns, strict=True))
    typed: dict[str, TypedColumn] = {}
    for name, values in written.items():
        try:
            typed[name] = _typed(name, values, hints, kinds.get(name))
        except AmbiguousError:
            continue
    hints = _with_conventions(hints, [each.column for each in typed.values()])
    for name in [name for name in written if name not in typed]:
        try:
            typed[name] = _typed(name, written[name], hints, kinds.get(name))
        except AmbiguousError:
            if name not in unused:
                raise
            typed[name] = _typed(name, written[name], hints, "category")
    return [typed[name] for name in written]


def _with_conventions(hints: Hints, columns: list[Column]) -> Hints:
    marks = {column.decimal for column in columns if column.decimal}
    orders = {order for order, formats in BY_ORDER.items() for column in columns if column.date_format in formats}
    return replace(
        hints,
        others_known=True,
        others_decimal=marks.pop() if len(marks) == 1 else None,
        others_date_order=orders.pop() if len(orders) == 1 else None,
    )


def _typed(name: str, written: pa.ChunkedArray, hints: Hints, kind: Kind | None) -> TypedColumn:
    kind = kind or ("category" if pa.types.is_dictionary(written.type) else None)
    if native := _native_kind(written, kind):
        column = Column(name, native, markers=hints.markers)
        values = convert(column, written)
    else:
        cells = Cells.of(written, hints.markers)
        column = replace(_infer(name, cells, hints, kind), markers=hints.markers)
        values = convert_cells(column, cells)
    return TypedColumn(replace(column, missing=values.null_count), values)


def _native_kind(written: pa.ChunkedArray, kind: Kind | None) -> Kind | None:
    """The kind of a column that its file already types. None if it must be read as its text would be."""
    if is_dated(written.type) and kind in (None, "date"):
        return "date"
    if not is_numeric(written.type) or kind not in (None, "number"):
        return None
    low, high = (bound.as_py() or 0 for bound in pc.min_max(written).values())
    long_codes = pa.types.is_integer(written.type) and max(-low, high) >= EXACT_INTEGERS
    may_be_dates = 1900_00_00 < low <= high < 2100_00_00
    return "number" if kind or not (long_codes or may_be_dates) else None


def _infer(name: str, cells: Cells, hints: Hints, kind: Kind | None) -> Column:
    if kind in (None, "date") and (column := as_date(name, cells, hints, forced=kind is not None)):
        return column
    if kind in (None, "number") and (column := as_number(name, cells, hints, forced=kind is not None)):
        return column
    if kind == "text" or (kind is None and _is_prose(cells)):
        return Column(name, "text")
    return Column(name, "category", spellings=_spellings(cells))


def _is_prose(cells: Cells) -> bool:
    """Many values of several words each, which seldom repeat or are long."""
    if len(cells.values) < FEWEST_TEXTS:
        return False
    # In Chinese, Japanese and Thai, which have no spaces, a word is about two characters.
    words = (
        1 + pc.mean(pc.count_substring_regex(cells.values[:2000], r"\s+|[\x{e00}-\x{e7f}\x{3040}-\x{9fff}]{2}")).as_py()
    )
    seldom_repeat = 2 * len(cells.values) > cells.counts.sum()
    return bool(words >= (PROSE_WORDS if seldom_repeat else 2 * PROSE_WORDS))


def _spellings(cells: Cells) -> dict[str, str]:
    """The usual form of each word that is written in several ways. In codes, such as 'a' or 'x7Q', case may matter."""
    is_word = cells.matching(r"^\D{2,}$")
    forms = Counter(dict(zip(cells.values.filter(is_word).to_pylist(), cells.counts[is_word], strict=True)))
    by_folded: dict[str, list[str]] = {}
    for form, _ in forms.most_common():
        by_folded.setdefault(label_key(form), []).append(form)
    usual = {folded: each[0] for folded, each in by_folded.items() if len(each) > 1}
    return usual | {folded: folded.title() for folded in by_folded if re.fullmatch("true|false", folded)}
