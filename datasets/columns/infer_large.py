"""Types a column that has too many different cells to examine each.

The kind is detected from a sample of its rows, plus an example of everything that could change the result: each
shape, each year, and the cells that do not fit. Examples are found while the column is converted, and it is converted
again if they change how it is read. Each is the first of its kind, so that the size of a batch has no effect.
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

MAX_UNPARSED_EXAMPLES = 100  # different ones with digits, and as many without
LAST_MONTH = 12

# What Arrow's own parsers read just as `convert` does.
PLAIN_NUMBER = {".": r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$", ",": r"^-?\d+$"}
PLAIN_DATE = r"^1111-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$"
PLAIN_YEARS = (1600, 2999)
ZERO, ONE = b"01"


def type_large_column(
    name: str, written: pa.ChunkedArray, hints: ParseHints, kind: Kind | None, spool: Spool
) -> tuple[ColumnSchema, pa.ChunkedArray | None]:
    """Return the column, and its values if they are numbers or dates."""
    sampled, cells = _sample_cells(written, hints.markers)
    try:
        column = detect_kind(name, cells, hints, kind)
    except AmbiguousError as error:  # which the other rows may settle
        lenient = replace(hints, others_known=True, others_decimal=".", others_date_order="dmy")
        column = detect_kind(name, cells, lenient, error.kind)
    rows = sampled
    while column.kind in ("number", "date"):
        scan = _ColumnScan(column)
        values = spool.column(map(scan.convert, iter_chunks(written)))
        rows = np.union1d(rows, scan.example_rows())
        weights = np.where(np.isin(rows, sampled), len(written) // len(sampled), 1)
        if scan.unparsed:  # which were all counted
            is_unparsed = np.array(scan.is_unparsed(cells_at(written, rows), cells_at(values, rows)))
            weights[is_unparsed] = 1
            weights[is_unparsed.argmax()] += scan.unparsed - is_unparsed.sum()
        column = detect_kind(name, Cells.at(written, rows, weights, hints.markers), hints, kind)
        if _parsing_rules(column) == _parsing_rules(scan.column):
            return column, values
    return column, None


def _sample_cells(written: pa.ChunkedArray, markers: tuple[str, ...]) -> tuple[Rows, Cells]:
    """Draw rows from all over the column, and more of them if most are blank or alike."""
    size = limits.MAX_DISTINCT
    while True:
        rows = np.sort(np.random.default_rng(0).choice(len(written), min(size, len(written)), replace=False))
        cells = Cells.at(written, rows, None, markers)
        if 2 * len(cells.values) >= limits.MAX_DISTINCT or len(rows) == len(written):
            return rows, cells
        size *= 4


def _parsing_rules(column: ColumnSchema) -> ColumnSchema:
    return replace(column, reason="", decimal=column.decimal or ".")


class _ColumnScan:
    """One pass over a column, which counts the cells that do not parse and notes the first row of each pattern."""

    def __init__(self, column: ColumnSchema) -> None:
        self.column, self.rows, self.unparsed = column, 0, 0
        self.first_rows: dict[Hashable, int] = {}
        self.first_unparsed: dict[bool, dict[str, int]] = {True: {}, False: {}}

    def example_rows(self) -> Rows:
        unparsed = (row for each in self.first_unparsed.values() for row in each.values())
        return np.array([*self.first_rows.values(), *unparsed], dtype=np.intp)

    def convert(self, chunk: pa.Array) -> pa.Array:
        text = chunk.cast(pa.large_string())
        values = _convert_shaped(self.column, text, shapes := _shapes(text))
        for pattern, row in self._patterns(values, shapes):
            self.first_rows.setdefault(pattern, self.rows + row)
        if values.null_count > text.null_count:
            self._note_unparsed(pc.if_else(self.is_unparsed(text, values), text, None))
        self.rows += len(chunk)
        return values

    def is_unparsed(self, text: pa.Array, values: pa.Array) -> pa.Array:
        """Return whether each cell holds something other than a missing marker, and yet got no value."""
        lost = pc.if_else(values.is_null(), text.cast(pa.large_string()), None)
        cells = Cells.of(pa.chunked_array([lost]), self.column.markers)
        unread = convert(replace(self.column, markers=()), pa.chunked_array([cells.values])).is_null()
        return cells.expand(np.array(unread) & ~cells.matching(NO_VALUE)).fill_null(False)

    def _note_unparsed(self, unparsed: pa.Array) -> None:
        self.unparsed += len(unparsed) - unparsed.null_count
        has_digits = pc.match_substring_regex(unparsed, r"\d")
        for with_digits, known in self.first_unparsed.items():
            wanted = pc.if_else(pc.equal(has_digits, with_digits), unparsed, None)
            for cell, row in islice(_first_positions(wanted), MAX_UNPARSED_EXAMPLES):
                if len(known) < MAX_UNPARSED_EXAMPLES:
                    known.setdefault(cell, self.rows + row)

    def _patterns(self, values: pa.Array, shapes: pa.DictionaryArray) -> Iterator[tuple[Hashable, int]]:
        if self.column.kind == "date":
            sign = pc.if_else(pc.greater(pc.day(values), LAST_MONTH), -1, 1)  # whether the day could be a month
            yield from _first_positions(pc.multiply(pc.year(values), sign))
        # The unit of a zero does not count, so a zero cannot be the example of its shape.
        is_zero = pc.equal(values, pa.scalar(0, values.type)).cast(pa.int32())
        for code, row in _first_positions(pc.add(pc.add(shapes.indices, shapes.indices), is_zero)):
            yield (shapes.dictionary[code // 2].as_py(), code % 2), row


def _first_positions(cells: pa.Array) -> Iterator[tuple[Any, int]]:
    """Yield each different cell in order, with the position where it first appears."""
    encoded = cells.dictionary_encode()
    highest = np.maximum.accumulate(encoded.indices.fill_null(-1).to_numpy())
    positions = highest.searchsorted(np.arange(len(encoded.dictionary), dtype=highest.dtype))
    return zip(encoded.dictionary.to_pylist(), positions.tolist(), strict=True)


def _shapes(text: pa.Array) -> pa.DictionaryArray:
    """Turn every digit into 1, except a 0 that starts a run of digits. So 0.75 is 0.11, and $1,200 is $1,111."""
    text = pa.concat_arrays([text])
    valid, starts, content = text.buffers()
    characters = np.frombuffer(content, np.uint8)
    is_digit = characters - np.uint8(ZERO) < 10
    follows_digit = np.append(False, is_digit)
    follows_digit[np.frombuffer(starts, np.int64, len(text))] = False
    changes = is_digit & (follows_digit[:-1] | (characters != ZERO))
    shaped = characters - (characters - np.uint8(ONE)) * changes.view(np.uint8)
    return pa.Array.from_buffers(text.type, len(text), [valid, starts, pa.py_buffer(shaped)]).dictionary_encode()


def _convert_shaped(column: ColumnSchema, text: pa.Array, shapes: pa.DictionaryArray) -> pa.Array:
    """Return what `convert` makes of a number or date column, with a short cut for the plain cells."""
    values = _plain_values(column, text, shapes)
    if values.null_count == text.null_count:
        return values
    rest = pc.and_(values.is_null(), text.is_valid())
    return pc.replace_with_mask(values, rest, convert(column, pa.chunked_array([text.filter(rest)])))


def _plain_values(column: ColumnSchema, text: pa.Array, shapes: pa.DictionaryArray) -> pa.Array:
    if column.kind == "number":
        plain = _keep_plain(text, matches(shapes, PLAIN_NUMBER[column.decimal or "."]) & (not column.clock), column)
        return convert(column, pa.chunked_array([plain.cast(pa.float64())]))
    if column.date_format == "%Y-%m-%d":
        with suppress(pa.ArrowInvalid):  # a day that does not exist
            instants = _keep_plain(text, matches(shapes, PLAIN_DATE), column).cast(INSTANT)
            earliest, latest = (pa.scalar(np.datetime64(str(year), "us")) for year in PLAIN_YEARS)
            return pc.if_else(pc.and_(pc.greater(instants, earliest), pc.less(instants, latest)), instants, None)
    return pa.nulls(len(text), INSTANT)


def _keep_plain(text: pa.Array, plain: Mask, column: ColumnSchema) -> pa.Array:
    if column.markers:
        plain &= ~np.array(pc.is_in(text, pa.array(map(str.strip, column.markers), text.type)))
    return text if np.count_nonzero(plain) == len(text) - text.null_count else pc.if_else(plain, text, None)
