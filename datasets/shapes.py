"""A cell's shape is the cell with its digits made alike. Millions of numbers have few shapes, and most are plain."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cells import Mask, matches
from tierbench.datasets.convert import INSTANT, convert
from tierbench.datasets.schema import Column

# What Arrow's own parsers read just as `convert` does.
PLAIN_NUMBER = {".": r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$", ",": r"^-?\d+$"}
PLAIN_DATE = r"^1111-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$"
PLAIN_YEARS = (1600, 2999)
ZERO, ONE = b"01"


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


def convert_shaped(column: Column, text: pa.Array, shapes: pa.DictionaryArray) -> pa.Array:
    """What `convert` makes of a number or date column, with a short cut for the plain cells."""
    values = _plain_values(column, text, shapes)
    if values.null_count == text.null_count:
        return values
    rest = pc.and_(values.is_null(), text.is_valid())
    return pc.replace_with_mask(values, rest, convert(column, pa.chunked_array([text.filter(rest)])))


def _plain_values(column: Column, text: pa.Array, shapes: pa.DictionaryArray) -> pa.Array:
    if column.kind == "number":
        plain = _only(text, matches(shapes, PLAIN_NUMBER[column.decimal or "."]) & (not column.clock), column)
        return convert(column, pa.chunked_array([plain.cast(pa.float64())]))
    if column.date_format == "%Y-%m-%d":
        with suppress(pa.ArrowInvalid):  # a day that does not exist
            instants = _only(text, matches(shapes, PLAIN_DATE), column).cast(INSTANT)
            earliest, latest = (pa.scalar(np.datetime64(str(year), "us")) for year in PLAIN_YEARS)
            return pc.if_else(pc.and_(pc.greater(instants, earliest), pc.less(instants, latest)), instants, None)
    return pa.nulls(len(text), INSTANT)


def _only(text: pa.Array, plain: Mask, column: Column) -> pa.Array:
    if column.markers:
        plain &= ~np.array(pc.is_in(text, pa.array(map(str.strip, column.markers), text.type)))
    return text if np.count_nonzero(plain) == len(text) - text.null_count else pc.if_else(plain, text, None)
