"""A column of text as its distinct values, so that each is examined and converted only once."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tierbench.datasets.storage.chunks import cells_at, iter_chunks
from tierbench.utils.arrays import Mask, Rows

# What people and programs write for "no value" where a number or a date belongs. In a category these are levels.
NO_VALUE = (
    r"(?i)^([-–—.?*]+|n\.?/?a\.?|n\.?d\.?|nan|nat|null|none|nil|missing|unknown|\\n|<na>|[-+]?inf(inity)?"
    r"|0+[-./]00[-./]0+( 00:00:00)?|#(n/a|div/0!|value!|ref!|num!|name\?|null!))$"
)
FORMULA = r'^="(.*)"$'  # how exports keep Excel from retyping a cell
NORMALISABLE = re.compile("[^²³¹¼-¾⁰-₉⅐-⅟]+")  # 10² is not 102


@dataclass(frozen=True)
class Cells:
    """Distinct non-blank `values`, how many rows have each, and each row's position among them, or null.

    If these are only some of a column's rows, `row_numbers` says which.
    """

    values: pa.Array
    counts: NDArray[np.intp]
    positions: pa.ChunkedArray
    row_numbers: Rows | None = None

    @classmethod
    def of(cls, column: pa.ChunkedArray, missing: Collection[str] = ()) -> Self:
        return cls._tallied(list(_tally(column)), missing)

    @classmethod
    def if_few(cls, column: pa.ChunkedArray, missing: Collection[str], most: int) -> Self | None:
        """None if more than `most` cells are written differently."""
        if len(column) > most and len(_encoded(column.slice(0, most + most // 4).combine_chunks()).dictionary) > most:
            return None
        tallied = []
        for new, codes in _tally(column):
            if (most := most - len(new)) < 0:
                return None
            tallied.append((new, codes))
        return cls._tallied(tallied, missing)

    @classmethod
    def at(cls, column: pa.ChunkedArray, rows: Rows, weights: Rows | None, missing: Collection[str]) -> Self:
        """The cells in `rows`, each of which stands for as many rows as its weight."""
        cells = cls.of(pa.chunked_array([cells_at(column, rows)]), missing)
        counts = np.bincount(cells.positions.fill_null(len(cells.values)), weights, len(cells.values))
        return cls(cells.values, counts[: len(cells.values)].astype(np.intp), cells.positions, rows)

    @classmethod
    def _tallied(cls, tallied: list[tuple[pa.Array, pa.ChunkedArray]], missing: Collection[str]) -> Self:
        distinct = cleaned(pa.concat_arrays([new for new, _ in tallied]), missing).dictionary_encode()
        positions = [distinct.indices.take(chunk) for _, codes in tallied for chunk in codes.chunks]
        counts = np.zeros(len(distinct.dictionary), dtype=np.intp)
        for chunk in positions:
            counts += np.bincount(chunk.drop_null().to_numpy(), minlength=len(counts))
        return cls(distinct.dictionary, counts, pa.chunked_array(positions))

    @cached_property
    def has_digits(self) -> bool:
        return bool(self.matching(r"\d").any())

    def rows(self, where: Mask) -> int:
        return int(self.counts[where].sum())

    def matching(self, pattern: str) -> Mask:
        return matches(self.values, pattern)

    def example(self, where: Mask) -> str:
        """The first of these values, and where it is, for a message."""
        first = int(where.argmax())
        position = pc.index(self.positions, first).as_py()
        row = position if self.row_numbers is None else self.row_numbers[position]
        return f"{self.values[first].as_py()[:40]!r} in data row {row + 1:,}"

    def spread(self, by_value: NDArray[Any] | pa.Array) -> pa.Array:
        """For each row, the entry that belongs to its value."""
        return pa.array(by_value).take(self.positions.combine_chunks())


def matches(values: pa.Array, pattern: str) -> Mask:
    if isinstance(values, pa.DictionaryArray):
        found = pc.match_substring_regex(values.dictionary, pattern).take(values.indices)
    else:
        found = pc.match_substring_regex(values, pattern)
    return np.array(found.fill_null(False), dtype=bool)


def cleaned(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    """The cells as text without outer spaces, and null where they are blank."""
    text = _normalised(cells.cast(pa.large_string()))
    if pc.any(pc.starts_with(text, "=")).as_py():
        text = pc.replace_substring_regex(text, FORMULA, r"\1")
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(["", *map(str.strip, missing)], pa.large_string())), None, text)


def fold(text: str) -> str:
    """What is left of a name or a label without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """What different spellings of one column's name have in common."""
    return re.sub(r"[\s_]", "", fold(name))


def label_key(label: str) -> str:
    """What different spellings of one label have in common."""
    return fold(label).removesuffix(".0").removesuffix(".")


def _tally(column: pa.ChunkedArray) -> Iterator[tuple[pa.Array, pa.ChunkedArray]]:
    """For each stretch of rows, the cells not seen before, and each row's position among all that have been seen."""
    known, pending, left = pa.array([], pa.large_string()), [], len(column)
    for chunk in iter_chunks(column):
        pending.append(_encoded(chunk))
        left -= len(chunk)
        # Merging goes over all that is known, so it waits until there is as much to add.
        if not left or sum(len(each.dictionary) for each in pending) >= len(known):
            merged = (
                pa.chunked_array([known, *(each.dictionary for each in pending)]).combine_chunks().dictionary_encode()
            )
            starts = np.cumsum([len(known), *(len(each.dictionary) for each in pending)])
            codes = [merged.indices[start:].take(each.indices) for start, each in zip(starts, pending, strict=False)]
            yield pa.concat_arrays([merged.dictionary[len(known) :]]), pa.chunked_array(codes)
            known, pending = merged.dictionary, []


def _encoded(cells: pa.Array) -> pa.DictionaryArray:
    """With a dictionary of just these cells, as text, in the order of their appearance."""
    if not isinstance(cells, pa.DictionaryArray):
        return cells.cast(pa.large_string()).dictionary_encode()
    used = cells.indices.dictionary_encode()
    levels = cells.dictionary.take(used.dictionary).cast(pa.large_string())
    return pa.DictionaryArray.from_arrays(used.indices, levels, safe=False)


def _normalised(values: pa.Array) -> pa.Array:
    """One spelling for accents, full-width digits and no-break spaces."""
    foreign = pc.invert(pc.string_is_ascii(values)).fill_null(False)
    normal = [
        NORMALISABLE.sub(lambda part: unicodedata.normalize("NFKC", part[0]), value)
        for value in values.filter(foreign).to_pylist()
    ]
    return pc.replace_with_mask(values, foreign, pa.array(normal, values.type)) if normal else values
