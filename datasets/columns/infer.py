"""Types a table, a column at a time and each in chunks."""

import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets import limits
from tierbench.datasets.cards import Kind
from tierbench.datasets.columns.cells import Cells, clean_cells
from tierbench.datasets.columns.convert import convert, convert_distinct, is_dated, is_numeric
from tierbench.datasets.columns.dates import date_order_of
from tierbench.datasets.columns.detect import ParseHints, detect_kind, usual_spellings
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
    """A column's schema and values. A likely identifier, with very many levels, stays text until `with_levels`."""

    column: ColumnSchema
    values: pa.ChunkedArray

    @classmethod
    def of(cls, column: ColumnSchema, values: pa.ChunkedArray) -> Self:
        return cls(replace(column, missing=values.null_count), values)

    @property
    def lacks_levels(self) -> bool:
        return self.column.kind == "category" and not pa.types.is_dictionary(self.values.type)

    def with_levels(self, spool: Spool) -> "TypedColumn":
        """Return the column with its values as a dictionary of levels, if it is a category that lacks one."""
        return TypedColumn(*_converted(self.column, Cells.of(self.values), spool)) if self.lacks_levels else self


def type_columns(
    table: pa.Table, hints: ParseHints, kinds: dict[str, Kind], unused: Collection[str], spool: Spool
) -> list[TypedColumn]:
    """Type every column. One that is ambiguous follows the others' conventions, and failing that stops the run.

    An `unused` column changes no result, so it never does.
    """
    written = dict(zip(table.column_names, table.columns, strict=True))

    def type_if_clear(name: str) -> TypedColumn | None:
        try:
            return _infer(name, written[name], hints, kinds.get(name), spool)
        except AmbiguousError:
            return None

    typed: dict[str, TypedColumn] = {}
    with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as threads:
        for done, column in enumerate(threads.map(type_if_clear, written), start=1):
            report_progress("typing", done, len(written))
            if column:
                typed[column.column.name] = column
    with_conventions = _with_conventions(hints, [each.column for each in typed.values()])
    for name in [name for name in written if name not in typed]:
        try:
            typed[name] = _infer(name, written[name], with_conventions, kinds.get(name), spool)
        except AmbiguousError:
            if name not in unused:
                raise
            typed[name] = _infer(name, written[name], with_conventions, "category", spool)
    return [typed[name] for name in written]


def _with_conventions(hints: ParseHints, columns: list[ColumnSchema]) -> ParseHints:
    marks = {column.decimal for column in columns if column.decimal}
    orders = {order for column in columns if (order := date_order_of(column.date_format))}
    return replace(
        hints,
        others_known=True,
        others_decimal=marks.pop() if len(marks) == 1 else None,
        others_date_order=orders.pop() if len(orders) == 1 else None,
    )


def _infer(name: str, written: pa.ChunkedArray, hints: ParseHints, kind: Kind | None, spool: Spool) -> TypedColumn:
    kind = kind or ("category" if pa.types.is_dictionary(unpacked_type(written.type)) else None)
    if native := _native_kind(written, kind):
        column = ColumnSchema(name, native, markers=hints.markers)
        chunks = (convert(column, pa.chunked_array([each])) for each in iter_chunks(written))
        return TypedColumn.of(column, spool.column(chunks))
    if cells := Cells.of_few_distinct(written, hints.markers, limits.MAX_DISTINCT):
        column = detect_kind(name, cells, hints, kind)
    else:
        column, values = type_large_column(name, written, hints, kind, spool)
        if values is not None:
            return TypedColumn.of(column, values)
        if column.kind == "category":
            cells = Cells.of_few_distinct(written, hints.markers, LEVELS_PER_DISTINCT * limits.MAX_DISTINCT)
    if cells and column.kind != "text":
        return TypedColumn.of(*_converted(column, cells, spool))
    return TypedColumn.of(column, spool.column(clean_cells(each, hints.markers) for each in iter_chunks(written)))


def _converted(column: ColumnSchema, cells: Cells, spool: Spool) -> tuple[ColumnSchema, pa.ChunkedArray]:
    if column.kind == "category":
        column = replace(column, spellings=usual_spellings(cells))
    return column, spool.column(map(convert_distinct(column, cells.values).take, cells.positions.chunks))


def _native_kind(written: pa.ChunkedArray, kind: Kind | None) -> Kind | None:
    """Return the kind of a column that its file already types, or None if it must be read as its text would be."""
    if is_dated(written.type) and kind in (None, "date"):
        return "date"
    if not is_numeric(written.type) or kind not in (None, "number"):
        return None
    bounds = [bound.as_py() for chunk in iter_chunks(written) for bound in pc.min_max(chunk).values()]
    low, high = (bound.as_py() or 0 for bound in pc.min_max(pa.array(bounds, written.type)).values())
    long_codes = pa.types.is_integer(written.type) and max(-low, high) >= EXACT_INTEGERS
    may_be_dates = 1900_00_00 < low <= high < 2100_00_00
    return "number" if kind or not (long_codes or may_be_dates) else None
