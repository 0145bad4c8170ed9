"""Types a column that has too many different cells to examine each.

The evidence is a sample of its rows, and a witness for everything that could change the verdict: each shape, each
year, and the cells that do not fit. Witnesses turn up as the column is converted, and it is converted anew if they
overturn the verdict. They are chosen by their rows, so that batches have no say.
"""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets import limits
from tierbench.datasets.cards import Kind
from tierbench.datasets.columns.cells import NO_VALUE, Cells, matches
from tierbench.datasets.columns.convert import INSTANT, convert
from tierbench.datasets.columns.detect import ParseHints, detect_kind
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.errors import AmbiguousError
from tierbench.datasets.storage.chunks import cells_at, iter_chunks
from tierbench.datasets.storage.spool import Spool
from tierbench.utils.arrays import Mask, Rows

MAX_STRAYS = 100  # different ones with digits, and as many without
LAST_MONTH = 12

# What Arrow's own parsers read just as `convert` does.
PLAIN_NUMBER = {".": r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$", ",": r"^-?\d+$"}
PLAIN_DATE = r"^1111-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$"
PLAIN_YEARS = (1600, 2999)
ZERO, ONE = b"01"


def type_large_column(
    name: str, written: pa.ChunkedArray, hints: ParseHints, kind: Kind | None, spool: Spool
) -> tuple[ColumnSchema, pa.ChunkedArray | None]:
    """The column, and its values if they are numbers or dates."""
    sample, cells = _sample(written, hints.markers)
    try:
        column = detect_kind(name, cells, hints, kind)
    except AmbiguousError as doubt:  # which the other rows may settle
        lenient = replace(hints, others_known=True, others_decimal=".", others_date_order="dmy")
        column = detect_kind(name, cells, lenient, doubt.kind)
    rows = sample
    while column.kind in ("number", "date"):
        scan = _Scan(column)
        values = spool.column(map(scan.convert, iter_chunks(written)))
        rows = np.union1d(rows, scan.witnesses())
        weights = np.where(np.isin(rows, sample), len(written) // len(sample), 1)
        if scan.strays:  # which were all counted
            is_stray = np.array(scan.stray_cells(cells_at(written, rows), cells_at(values, rows)))
            weights[is_stray] = 1
            weights[is_stray.argmax()] += scan.strays - is_stray.sum()
        column = detect_kind(name, Cells.at(written, rows, weights, hints.markers), hints, kind)
        if _way_of_reading(column) == _way_of_reading(scan.column):
            return column, values
    return column, None


def _sample(written: pa.ChunkedArray, markers: tuple[str, ...]) -> tuple[Rows, Cells]:
    """Rows from all over the column, and more of them if most are blank or alike."""
    size = limits.MOST_DISTINCT
    while True:
        rows = np.sort(np.random.default_rng(0).choice(len(written), min(size, len(written)), replace=False))
        cells = Cells.at(written, rows, None, markers)
        if 2 * len(cells.values) >= limits.MOST_DISTINCT or len(rows) == len(written):
            return rows, cells
        size *= 4


def _way_of_reading(column: ColumnSchema) -> ColumnSchema:
    return replace(column, reason="", decimal=column.decimal or ".")


class _Scan:
    """Converts a column's pieces in order, counts its strays, and notes the first row of each sort of cell."""

    def __init__(self, column: ColumnSchema) -> None:
        self.column, self.rows, self.strays = column, 0, 0
        self.first_rows: dict[Hashable, int] = {}
        self.first_strays: dict[bool, dict[str, int]] = {True: {}, False: {}}

    def witnesses(self) -> Rows:
        strays = (row for each in self.first_strays.values() for row in each.values())
        return np.array([*self.first_rows.values(), *strays], dtype=np.intp)

    def convert(self, chunk: pa.Array) -> pa.Array:
        text = chunk.cast(pa.large_string())
        values = convert_shaped(self.column, text, shapes := shapes_of(text))
        for sort, row in self._sorts(values, shapes):
            self.first_rows.setdefault(sort, self.rows + row)
        if values.null_count > text.null_count:
            self._note_strays(pc.if_else(self.stray_cells(text, values), text, None))
        self.rows += len(chunk)
        return values

    def stray_cells(self, text: pa.Array, values: pa.Array) -> pa.Array:
        """Whether each cell says something, and has no value all the same."""
        lost = pc.if_else(values.is_null(), text.cast(pa.large_string()), None)
        cells = Cells.of(pa.chunked_array([lost]), self.column.markers)
        unread = convert(replace(self.column, markers=()), pa.chunked_array([cells.values])).is_null()
        return cells.spread(np.array(unread) & ~cells.matching(NO_VALUE)).fill_null(False)

    def _note_strays(self, strays: pa.Array) -> None:
        self.strays += len(strays) - strays.null_count
        has_digits = pc.match_substring_regex(strays, r"\d")
        for with_digits, known in self.first_strays.items():
            for cell, row in islice(_firsts(pc.if_else(pc.equal(has_digits, with_digits), strays, None)), MAX_STRAYS):
                if len(known) < MAX_STRAYS:
                    known.setdefault(cell, self.rows + row)

    def _sorts(self, values: pa.Array, shapes: pa.DictionaryArray) -> Iterator[tuple[Hashable, int]]:
        if self.column.kind == "date":
            yield from _firsts(pc.multiply(pc.year(values), pc.if_else(pc.greater(pc.day(values), LAST_MONTH), -1, 1)))
        # The unit of a zero does not count, so a zero is no witness for its shape.
        is_zero = pc.equal(values, pa.scalar(0, values.type)).cast(pa.int32())
        for code, row in _firsts(pc.add(pc.add(shapes.indices, shapes.indices), is_zero)):
            yield (shapes.dictionary[code // 2].as_py(), code % 2), row


def _firsts(cells: pa.Array) -> Iterator[tuple[Any, int]]:
    """Each different cell in order, with the position of its first."""
    encoded = cells.dictionary_encode()
    highest = np.maximum.accumulate(encoded.indices.fill_null(-1).to_numpy())
    positions = highest.searchsorted(np.arange(len(encoded.dictionary), dtype=highest.dtype))
    return zip(encoded.dictionary.to_pylist(), positions.tolist(), strict=True)


def shapes_of(text: pa.Array) -> pa.DictionaryArray:
    """Every digit becomes 1, except a 0 that starts a run of digits. So 0.75 is 0.11, and $1,200 is $1,111."""
    text = pa.concat_arrays([text])
    valid, starts, content = text.buffers()
    characters = np.frombuffer(content, np.uint8)
    is_digit = characters - np.uint8(ZERO) < 10
    follows_digit = np.append(False, is_digit)
    follows_digit[np.frombuffer(starts, np.int64, len(text))] = False
    changes = is_digit & (follows_digit[:-1] | (characters != ZERO))
    shaped = characters - (characters - np.uint8(ONE)) * changes.view(np.uint8)
    return pa.Array.from_buffers(text.type, len(text), [valid, starts, pa.py_buffer(shaped)]).dictionary_encode()


def convert_shaped(column: ColumnSchema, text: pa.Array, shapes: pa.DictionaryArray) -> pa.Array:
    """What `convert` makes of a number or date column, with a short cut for the plain cells."""
    values = _plain_values(column, text, shapes)
    if values.null_count == text.null_count:
        return values
    rest = pc.and_(values.is_null(), text.is_valid())
    return pc.replace_with_mask(values, rest, convert(column, pa.chunked_array([text.filter(rest)])))


def _plain_values(column: ColumnSchema, text: pa.Array, shapes: pa.DictionaryArray) -> pa.Array:
    if column.kind == "number":
        plain = _only(text, matches(shapes, PLAIN_NUMBER[column.decimal or "."]) & (not column.clock), column)
        return convert(column, pa.chunked_array([plain.cast(pa.float64())]))
    if column.date_format == "%Y-%m-%d":
        with suppress(pa.ArrowInvalid):  # a day that does not exist
            instants = _only(text, matches(shapes, PLAIN_DATE), column).cast(INSTANT)
            earliest, latest = (pa.scalar(np.datetime64(str(year), "us")) for year in PLAIN_YEARS)
            return pc.if_else(pc.and_(pc.greater(instants, earliest), pc.less(instants, latest)), instants, None)
    return pa.nulls(len(text), INSTANT)


def _only(text: pa.Array, plain: Mask, column: ColumnSchema) -> pa.Array:
    if column.markers:
        plain &= ~np.array(pc.is_in(text, pa.array(map(str.strip, column.markers), text.type)))
    return text if np.count_nonzero(plain) == len(text) - text.null_count else pc.if_else(plain, text, None)
