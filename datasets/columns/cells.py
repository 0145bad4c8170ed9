"""A column of text as its distinct values, so that each is examined and converted only once."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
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
YES = {"yes", "y", "true", "t", "1", "ja", "wahr", "oui", "vrai", "si", "sí", "sì", "sim", "да", "是", "はい"}
NO = {"no", "n", "false", "f", "0", "nein", "nee", "nej", "falsch", "non", "faux", "não", "нет", "否", "いいえ"}
# A letter of Thai, Japanese or Chinese, which have no spaces, and the invisible mark that is put after each.
UNSPACED, WORD_BREAK_MARK = "[\u0e00-\u0e7f\u3040-\u9fff]", "\u200b"
NORMALISABLE = re.compile("[^²³¹¼-¾⁰-₉⅐-⅟]+")  # 10² is not 102


@dataclass(frozen=True)
class Cells:
    """A column's distinct cells, and which of them each row has."""

    values: pa.Array  # none is blank
    counts: NDArray[np.intp]  # of the rows that have each value
    positions: pa.ChunkedArray  # of each row's cell among the values, or null
    row_numbers: Rows | None = None  # if these are only some of a column's rows

    @classmethod
    def of(cls, column: pa.ChunkedArray, missing: Collection[str] = ()) -> Self:
        return cls._from_encoded(list(_encode_incrementally(column)), missing)

    @classmethod
    def of_few_distinct(cls, column: pa.ChunkedArray, missing: Collection[str], limit: int) -> Self | None:
        """Return the column's cells, or None if more than `limit` are written differently."""
        head = column.slice(0, limit + limit // 4)
        if len(column) > limit and len(_dictionary_encoded(head.combine_chunks()).dictionary) > limit:
            return None
        parts = []
        for new, codes in _encode_incrementally(column):
            if (limit := limit - len(new)) < 0:
                return None
            parts.append((new, codes))
        return cls._from_encoded(parts, missing)

    @classmethod
    def at(cls, column: pa.ChunkedArray, rows: Rows, weights: Rows | None, missing: Collection[str]) -> Self:
        """Return the cells in `rows`, each of which stands for as many rows as its weight."""
        cells = cls.of(pa.chunked_array([cells_at(column, rows)]), missing)
        counts = np.bincount(cells.positions.fill_null(len(cells.values)), weights, len(cells.values))
        return cls(cells.values, counts[: len(cells.values)].astype(np.intp), cells.positions, rows)

    @classmethod
    def _from_encoded(cls, parts: list[tuple[pa.Array, pa.ChunkedArray]], missing: Collection[str]) -> Self:
        distinct = clean_cells(pa.concat_arrays([new for new, _ in parts]), missing).dictionary_encode()
        positions = [distinct.indices.take(chunk) for _, codes in parts for chunk in codes.chunks]
        counts = np.zeros(len(distinct.dictionary), dtype=np.intp)
        for chunk in positions:
            counts += np.bincount(chunk.drop_null().to_numpy(), minlength=len(counts))
        return cls(distinct.dictionary, counts, pa.chunked_array(positions))

    @cached_property
    def has_digits(self) -> bool:
        return bool(self.matching(r"\d").any())

    def rows(self, where: Mask) -> int:
        """Count the rows that have any of these values."""
        return int(self.counts[where].sum())

    def matching(self, pattern: str) -> Mask:
        return matches(self.values, pattern)

    def example(self, where: Mask, rows_before: int = 0) -> str:
        """Return the first of these values and its row, for a message. A batch says how many rows came before it."""
        first = int(where.argmax())
        position = pc.index(self.positions, first).as_py()
        row = position if self.row_numbers is None else self.row_numbers[position]
        return f"{self.values[first].as_py()[:40]!r} in data row {rows_before + row + 1:,}"

    def expand(self, by_value: NDArray[Any] | pa.Array) -> pa.Array:
        """Turn an entry for each distinct value into an entry for each row."""
        return pa.array(by_value).take(self.positions.combine_chunks())


def matches(values: pa.Array, pattern: str) -> Mask:
    """Return which values contain the pattern. A null does not."""
    if isinstance(values, pa.DictionaryArray):
        found = pc.match_substring_regex(values.dictionary, pattern).take(values.indices)
    else:
        found = pc.match_substring_regex(values, pattern)
    return np.array(found.fill_null(False), dtype=bool)


def clean_cells(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    """Return the cells as text without outer spaces, and null where they are blank."""
    text = _normalised(cells.cast(pa.large_string()))
    if pc.any(pc.starts_with(text, "=")).as_py():
        text = pc.replace_substring_regex(text, FORMULA, r"\1")
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(["", *map(str.strip, missing)], pa.large_string())), None, text)


def fold(text: str) -> str:
    """Return what is left of a name or a label without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """Return what different spellings of one column's name have in common."""
    return re.sub(r"[\s_]", "", fold(name))


def label_key(label: str) -> str:
    """Return what different spellings of one label have in common."""
    return fold(label).removesuffix(".0").removesuffix(".")


def truth_of(label: str) -> bool | None:
    """Return whether a label says yes or no, or None if it says neither."""
    key = label_key(label)
    return key in YES if key in YES or key in NO else None


def name_words(name: str) -> list[str]:
    """Return the words of a name such as `orderDate_2`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name)]


def markers_for(name: str, missing: Iterable[str], names: Collection[str]) -> tuple[str, ...]:
    """Return the cells that mean no value in one of a table's columns. COL=TEXT is only for the column COL."""
    keys = set(map(name_key, names)) if any("=" in each for each in missing) else set()
    split = ((each, *each.rpartition("=")[::2]) for each in missing)
    own = ((whole, None) if name_key(column) not in keys else (text, column) for whole, column, text in split)
    return tuple(text for text, column in own if column is None or name_key(column) == name_key(name))


def with_word_breaks(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"({UNSPACED}){WORD_BREAK_MARK}?", rf"\1{WORD_BREAK_MARK}")


def _encode_incrementally(column: pa.ChunkedArray) -> Iterator[tuple[pa.Array, pa.ChunkedArray]]:
    """Yield, for each run of rows, the cells not seen before, and each row's position among all seen so far."""
    known, pending, left = pa.array([], pa.large_string()), [], len(column)
    for chunk in iter_chunks(column):
        pending.append(_dictionary_encoded(chunk))
        left -= len(chunk)
        # Merging goes over all that is known, so it waits until there is as much to add.
        if not left or sum(len(each.dictionary) for each in pending) >= len(known):
            dictionaries = [known, *(each.dictionary for each in pending)]
            merged = pa.chunked_array(dictionaries).combine_chunks().dictionary_encode()
            starts = np.cumsum(list(map(len, dictionaries)))
            codes = [merged.indices[start:].take(each.indices) for start, each in zip(starts, pending, strict=False)]
            yield pa.concat_arrays([merged.dictionary[len(known) :]]), pa.chunked_array(codes)
            known, pending = merged.dictionary, []


def _dictionary_encoded(cells: pa.Array) -> pa.DictionaryArray:
    """Encode with a dictionary of just these cells, as text, in the order of their appearance."""
    if not isinstance(cells, pa.DictionaryArray):
        return cells.cast(pa.large_string()).dictionary_encode()
    used = cells.indices.dictionary_encode()
    levels = cells.dictionary.take(used.dictionary).cast(pa.large_string())
    return pa.DictionaryArray.from_arrays(used.indices, levels, safe=False)


def _normalised(values: pa.Array) -> pa.Array:
    """Give accents, full-width digits and no-break spaces one spelling each."""
    non_ascii = pc.invert(pc.string_is_ascii(values)).fill_null(False)
    normal = [
        NORMALISABLE.sub(lambda part: unicodedata.normalize("NFKC", part[0]), value)
        for value in values.filter(non_ascii).to_pylist()
    ]
    return pc.replace_with_mask(values, non_ascii, pa.array(normal, values.type)) if normal else values
