"""Types a table, a column at a time and each in pieces."""

import os
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets import limits
from tierbench.datasets.cards import Kind
from tierbench.datasets.columns.cells import Cells, cleaned
from tierbench.datasets.columns.convert import convert, convert_distinct, is_dated, is_numeric
from tierbench.datasets.columns.dates import order_of
from tierbench.datasets.columns.detect import ParseHints, detect_kind, spellings
from tierbench.datasets.columns.infer_large import type_large_column
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.errors import AmbiguousError
from tierbench.datasets.limits import EXACT_INTEGERS
from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.chunks import iter_chunks
from tierbench.datasets.storage.spool import Spool, unpacked_type

MAX_THREADS = 4
LEVELS_PER_DISTINCT = 25


@dataclass(frozen=True)
class TypedColumn:
    """A category with very many levels is mostly an identifier, so its `values` stay text until `with_levels`."""

    column: ColumnSchema
    values: pa.ChunkedArray

    @classmethod
    def of(cls, column: ColumnSchema, values: pa.ChunkedArray) -> Self:
        return cls(replace(column, missing=values.null_count), values)

    @property
    def lacks_levels(self) -> bool:
        return self.column.kind == "category" and not pa.types.is_dictionary(self.values.type)

    def with_levels(self, spool: Spool) -> "TypedColumn":
        return TypedColumn(*_converted(self.column, Cells.of(self.values), spool)) if self.lacks_levels else self


def type_columns(
    table: pa.Table, hints: ParseHints, kinds: dict[str, Kind], unused: Collection[str], spool: Spool
) -> list[TypedColumn]:
    """Every column, typed. One that is ambiguous follows the others' conventions, and failing that stops the run.

    An `unused` column changes no result, so it never does.
    """
    written = dict(zip(table.column_names, table.columns, strict=True))

    def if_clear(name: str) -> TypedColumn | None:
        try:
            return _typed(name, written[name], hints, kinds.get(name), spool)
        except AmbiguousError:
            return None

    with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as threads:
        typed = _reported(threads.map(if_clear, written), len(written))
    informed = _with_conventions(hints, [each.column for each in typed.values()])
    for name in [name for name in written if name not in typed]:
        try:
            typed[name] = _typed(name, written[name], informed, kinds.get(name), spool)
        except AmbiguousError:
            if name not in unused:
                raise
            typed[name] = _typed(name, written[name], informed, "category", spool)
    return [typed[name] for name in written]


def _reported(columns: Iterable[TypedColumn | None], count: int) -> dict[str, TypedColumn]:
    typed = {}
    for done, each in enumerate(columns, start=1):
        report_progress("typing", done, count)
        if each:
            typed[each.column.name] = each
    return typed


def _with_conventions(hints: ParseHints, columns: list[ColumnSchema]) -> ParseHints:
    marks = {column.decimal for column in columns if column.decimal}
    orders = {order for column in columns if (order := order_of(column.date_format))}
    return replace(
        hints,
        others_known=True,
        others_decimal=marks.pop() if len(marks) == 1 else None,
        others_date_order=orders.pop() if len(orders) == 1 else None,
    )


def _typed(name: str, written: pa.ChunkedArray, hints: ParseHints, kind: Kind | None, spool: Spool) -> TypedColumn:
    kind = kind or ("category" if pa.types.is_dictionary(unpacked_type(written.type)) else None)
    if native := _native_kind(written, kind):
        column = ColumnSchema(name, native, markers=hints.markers)
        return TypedColumn.of(
            column, spool.column(convert(column, pa.chunked_array([each])) for each in iter_chunks(written))
        )
    if cells := Cells.if_few(written, hints.markers, limits.MOST_DISTINCT):
        column = detect_kind(name, cells, hints, kind)
    else:
        column, values = type_large_column(name, written, hints, kind, spool)
        if values is not None:
            return TypedColumn.of(column, values)
        if column.kind == "category":
            cells = Cells.if_few(written, hints.markers, LEVELS_PER_DISTINCT * limits.MOST_DISTINCT)
    if cells and column.kind != "text":
        return TypedColumn.of(*_converted(column, cells, spool))
    return TypedColumn.of(column, spool.column(cleaned(each, hints.markers) for each in iter_chunks(written)))


def _converted(column: ColumnSchema, cells: Cells, spool: Spool) -> tuple[ColumnSchema, pa.ChunkedArray]:
    if column.kind == "category":
        column = replace(column, spellings=spellings(cells))
    return column, spool.column(map(convert_distinct(column, cells.values).take, cells.positions.chunks))


def _native_kind(written: pa.ChunkedArray, kind: Kind | None) -> Kind | None:
    """The kind of a column that its file already types. None if it must be read as its text would be."""
    if is_dated(written.type) and kind in (None, "date"):
        return "date"
    if not is_numeric(written.type) or kind not in (None, "number"):
        return None
    bounds = [bound.as_py() for chunk in iter_chunks(written) for bound in pc.min_max(chunk).values()]
    low, high = (bound.as_py() or 0 for bound in pc.min_max(pa.array(bounds, written.type)).values())
    long_codes = pa.types.is_integer(written.type) and max(-low, high) >= EXACT_INTEGERS
    may_be_dates = 1900_00_00 < low <= high < 2100_00_00
    return "number" if kind or not (long_codes or may_be_dates) else None
