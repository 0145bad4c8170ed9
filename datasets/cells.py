"""A column of text as its distinct values, so that each is examined and converted only once."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

# What people and programs write for "no value" where a number or a date belongs. In a category these are levels.
NO_VALUE = (
    r"(?i)^([-–—.?*]+|n\.?/?a\.?|n\.?d\.?|nan|nat|null|none|nil|missing|unknown|\\n|<na>|[-+]?inf(inity)?"
    r"|0+[-./]00[-./]0+( 00:00:00)?|#(n/a|div/0!|value!|ref!|num!|name\?|null!))$"
)
FORMULA = r'^="(.*)"$'  # how exports keep Excel from retyping a cell
NORMALISABLE = re.compile("[^²³¹¼-¾⁰-₉⅐-⅟]+")  # 10² is not 102


@dataclass(frozen=True)
class Cells:
    """Distinct non-blank `values`, how many rows have each, and each row's position among them, or null."""

    values: pa.Array
    counts: NDArray[np.intp]
    positions: pa.Array

    @classmethod
    def of(cls, column: pa.ChunkedArray, missing: Collection[str] = ()) -> Self:
        written = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
        cleaned = pc.utf8_trim_whitespace(pc.replace_substring_regex(_normalised(written.dictionary), FORMULA, r"\1"))
        blank = pc.is_in(cleaned, pa.array(["", *map(str.strip, missing)], pa.large_string()))
        distinct = pc.if_else(blank, None, cleaned).dictionary_encode()
        positions = distinct.indices.take(written.indices)
        counts = np.bincount(positions.drop_null().to_numpy(), minlength=len(distinct.dictionary))
        return cls(distinct.dictionary, counts, positions)

    def rows(self, where: Mask) -> int:
        return int(self.counts[where].sum())

    def matching(self, pattern: str) -> Mask:
        return matches(self.values, pattern)

    def example(self, where: Mask) -> str:
        """The first of these values, and where it is, for a message."""
        first = int(where.argmax())
        return f"{self.values[first].as_py()[:40]!r} in data row {pc.index(self.positions, first).as_py() + 1:,}"

    def spread(self, by_value: NDArray[Any] | pa.Array) -> pa.Array:
        """For each row, the entry that belongs to its value."""
        return pa.array(by_value).take(self.positions)


def matches(values: pa.Array, pattern: str) -> Mask:
    return np.array(pc.match_substring_regex(values, pattern).fill_null(False), dtype=bool)


def fold(text: str) -> str:
    """What is left of a name or a label without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def label_key(label: str) -> str:
    """What different spellings of one label have in common."""
    return fold(label).removesuffix(".0").removesuffix(".")


def _normalised(values: pa.Array) -> pa.Array:
    """One spelling for accents, full-width digits and no-break spaces."""
    foreign = pc.invert(pc.string_is_ascii(values))
    normal = [
        NORMALISABLE.sub(lambda part: unicodedata.normalize("NFKC", part[0]), value)
        for value in values.filter(foreign).to_pylist()
    ]
    return pc.replace_with_mask(values, foreign, pa.array(normal, values.type)) if normal else values
