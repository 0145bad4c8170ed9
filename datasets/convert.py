"""Applies a schema: from columns as they were written to typed ones. Nothing is decided here."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cells import Cells, label_key
from tierbench.datasets.dates import Dates
from tierbench.datasets.errors import DataError, listed
from tierbench.datasets.numerals import Numerals, clock_hours
from tierbench.datasets.schema import Column

INSTANT = pa.timestamp("us")


def replay(columns: Iterable[Column], rows: pa.Table) -> pa.Table:
    """The features of new rows, typed as the dataset's own were. A cell that does not fit becomes missing."""
    features = [column for column in columns if column.role == "feature"]
    if absent := [column.name for column in features if column.name not in rows.schema.names]:
        raise DataError(f"The rows lack the columns {listed(absent)}.")
    return pa.table({column.name: convert(column, rows[column.name]) for column in features})


def convert(column: Column, written: pa.ChunkedArray) -> pa.Array:
    """Finite floats or null, timestamps in UTC, a dictionary of sorted levels, or strings."""
    if column.kind == "number" and is_numeric(written.type):
        return _finite(written.cast(pa.float64(), safe=False).combine_chunks(), column.markers)
    if column.kind == "date" and is_dated(written.type):
        return written.cast(INSTANT, safe=False).combine_chunks()
    return convert_cells(column, Cells.of(written, column.markers))


def convert_cells(column: Column, cells: Cells) -> pa.Array:
    if column.clock:
        return _finite(cells.spread(clock_hours(cells.values, column.clock)), ())
    if column.kind == "number":
        return _finite(cells.spread(Numerals.of(cells.values).values(column.decimal or ".")), column.markers)
    if column.kind == "date":
        return cells.spread(Dates.of(cells.values).values(column.date_format or "%Y-%m-%d", column.last_year))
    if column.kind == "text":
        return cells.spread(cells.values)
    labels = cells.values
    if column.spellings:
        labels = pa.array([column.spellings.get(label_key(label), label) for label in labels.to_pylist()], labels.type)
    levels = labels.unique().sort()
    return pa.DictionaryArray.from_arrays(cells.spread(pc.index_in(labels, levels)), levels)


def is_numeric(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type))


def is_dated(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type))


def _finite(numbers: pa.Array, markers: tuple[str, ...]) -> pa.Array:
    values = numbers.to_numpy(zero_copy_only=False) + 0.0  # which makes -0.0 zero
    absent = ~np.isfinite(values)
    if markers:
        absent |= np.isin(values, Numerals.of(pa.array(markers)).values("."))
    return pa.array(values, mask=absent)
