"""Which columns are left out because they cannot generalise."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cards import Kind
from tierbench.datasets.columns.schema import DropReason
from tierbench.datasets.storage.chunks import by_row, pieces
from tierbench.datasets.table.duplicates import count_repeats, keys_of
from tierbench.utils.arrays import Mask

DISTINCT_SHARE = 0.99
ID_WORDS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "no", "nr", "num", "number", "code", "ref", "row"}
ID_WORDS |= {"rownames", "unnamed", "serial"}
COUNT = re.compile(r"(?i)(no|nr|num|number)[\W_]*(of|.*s$)")  # as in number_of_views and num_views


def why_useless(name: str, kind: Kind, values: pa.ChunkedArray, among: Mask | None) -> DropReason | None:
    """The reason for leaving a column out, if there is one. An identifier is judged on the rows `among`."""
    if values.null_count == len(values):
        return DropReason.EMPTY
    if not values.null_count and _is_constant(values):
        return DropReason.CONSTANT
    if kind not in ("category", "number") or (kind == "number" and any(map(_has_fractions, pieces(values)))):
        return None
    counted = by_row(pa.Array.is_valid, values) & (True if among is None else among)
    filled, rows = int(counted.sum()), len(values) if among is None else int(among.sum())
    if 2 * filled < rows or not _may_be_distinct(values, filled):
        return None
    if (distinct := filled - count_repeats(keys_of(values)[counted])) < DISTINCT_SHARE * filled:
        return None
    if kind == "category":
        return DropReason.IDENTIFIER
    steps = np.diff(numbers := keys_of(values).view(np.float64)[counted])
    if (steps == 1).all():
        return DropReason.ROW_NUMBER
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    is_named = (_words(name) & ID_WORDS and not COUNT.match(name)) or _ends_in_id(name)
    return DropReason.IDENTIFIER if is_named or is_sorted or 2 * distinct >= np.ptp(numbers) else None


def is_repeating_id(name: str, kind: Kind, values: pa.ChunkedArray) -> bool:
    """Whether a column seems to name a subject that has several rows."""
    named = _words(name) & {"id", "uid", "uuid", "guid"} or _ends_in_id(name)
    return bool(named) and kind != "date" and 10 <= count_distinct(values) < len(values) - values.null_count


def count_distinct(values: pa.ChunkedArray) -> int:
    """Missing is not a value."""
    return len(values) - count_repeats(keys_of(values)) - bool(values.null_count)


def _is_constant(values: pa.ChunkedArray) -> bool:
    if len(values) > 1 and not values[0].equals(values[1]):
        return False
    return all(len(piece.unique()) == 1 and piece[0].equals(values[0]) for piece in pieces(values))


def _has_fractions(numbers: pa.Array) -> bool:
    return bool(pc.any(pc.not_equal(pc.floor(numbers), numbers)).as_py())


def _may_be_distinct(values: pa.ChunkedArray, filled: int) -> bool:
    """A short cut for a category with few levels."""
    return not pa.types.is_dictionary(values.type) or len(values.chunk(0).dictionary) >= DISTINCT_SHARE * filled


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _ends_in_id(name: str) -> bool:
    return bool(
        re.search(
            r"(?i)(cust|customer|client|user|member|account|order|loan|patient|person|emp|employee)(id|no|num)$", name
        )
    )
