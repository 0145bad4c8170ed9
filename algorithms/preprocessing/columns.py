"""From a typed table to plain arrays, once a job. Nothing here learns from the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from tierbench.algorithms.warmup import imported
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, Rows

CALENDAR_NAME = re.compile(r"(?<![a-z])(hour|hr|weekday|wday|dow|day.?of.?week|month|mnth|mo|season|quarter)(?![a-z])")
LAST_CALENDAR_VALUE = 24
MICROSECONDS_A_DAY = 86_400e6
WORD_BUCKETS = 2**16
WORD = re.compile(r"\b\w\w+\b")
# The reader puts a zero-width space after each letter of Thai, Japanese and Chinese.
MARKED_LETTER = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]\u200b")
MARKED_PAIR = re.compile(f"(?=((?:{MARKED_LETTER.pattern}){{2}}))")


@dataclass(frozen=True)
class FeatureSources:
    """For each array of `FeatureArrays`, the table's column behind each of its columns or texts."""

    numbers: Array
    codes: Array
    calendar: Array
    words: Array


@dataclass(frozen=True)
class FeatureArrays:
    """A table's features, a row for each of its rows.

    `numbers` are NaN where missing. `codes` number each category's levels from 1, with 0 for missing. `calendar`
    repeats as codes those numbers that are hours, weekdays or months. `words` marks the hashed words of any text.
    """

    numbers: Array
    codes: Array
    calendar: Array
    words: sparse.csr_array | None

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows) -> FeatureArrays:
        words = None if self.words is None else self.words[rows]
        return FeatureArrays(self.numbers[rows], self.codes[rows], self.calendar[rows], words)

    def select(self, sources: FeatureSources, names: Sequence[str]) -> FeatureArrays:
        """Return only the features that come from the table's columns of these names."""
        numbers, codes, calendar, texts = (pd.Index(each).isin(names) for each in vars(sources).values())
        words = self.words[:, np.repeat(texts, WORD_BUCKETS)] if self.words is not None and texts.any() else None
        return FeatureArrays(self.numbers[:, numbers], self.codes[:, codes], self.calendar[:, calendar], words)


@dataclass(frozen=True)
class ColumnKinds:
    """Which columns are of which kind, so that new rows are laid out like the training rows."""

    numbers: list[str]
    calendar: list[str]
    dates: list[str]
    texts: list[str]
    levels: dict[str, pd.Index]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        dtypes = dict(table.dtypes)
        levels = {name: dtype.categories for name, dtype in dtypes.items() if isinstance(dtype, pd.CategoricalDtype)}
        numbers = [name for name, dtype in dtypes.items() if dtype.kind == "f"]
        dates = [name for name, dtype in dtypes.items() if dtype.kind == "M"]
        texts = [name for name, dtype in dtypes.items() if isinstance(dtype, pd.StringDtype)]
        return cls(numbers, [name for name in numbers if _is_calendar(name, table)], dates, texts, levels)

    def with_all_levels(self, data: DataView) -> Self:
        """Take the levels of the whole table, for rows in parts. One that no training row has stays unseen."""
        levels = {name: pd.Index(data.features[name].chunk(0).dictionary.to_pandas()) for name in self.levels}
        return replace(self, levels=levels)

    def sources(self) -> FeatureSources:
        cycles = [name for name in self.dates for _ in range(3)]
        numbers = [*self.numbers, *cycles, *self.dates, *self.dates, *self.texts]
        names = (numbers, list(self.levels), [*cycles, *self.calendar], self.texts)
        return FeatureSources(*(np.array(each, dtype=object) for each in names))

    def read(self, table: pa.Table) -> FeatureArrays:
        dates = [table[name] for name in self.dates]
        cycles = [part(date) for date in dates for part in (pc.hour, pc.day_of_week, pc.month)]
        derived = [
            *cycles,
            *map(pc.day, dates),
            *(date.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() / MICROSECONDS_A_DAY for date in dates),
            *(pc.utf8_length(table[name]) for name in self.texts),
        ]
        numbers = _stack([*(table[name] for name in self.numbers), *derived], len(table), float)
        calendar = _stack([*cycles, *(table[name] for name in self.calendar)], len(table), float)
        return FeatureArrays(
            numbers=np.where(np.isfinite(numbers), numbers, np.nan),
            codes=_stack([_codes(table[name], levels) for name, levels in self.levels.items()], len(table), np.intp),
            calendar=np.where((calendar >= 0) & (calendar <= LAST_CALENDAR_VALUE), calendar + 1, 0).astype(np.intp),
            words=_words([table[name] for name in self.texts]) if self.texts else None,
        )


def _is_calendar(name: str, table: pd.DataFrame) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(CALENDAR_NAME.search(spaced)) and bool(table[name].dropna().between(0, LAST_CALENDAR_VALUE).all())


def _codes(column: pa.ChunkedArray, levels: pd.Index) -> Array:
    cells = column.combine_chunks()
    known = pc.index_in(cells.dictionary, pa.array(levels.array)).to_numpy(zero_copy_only=False)
    # A level that training never saw gets a code of its own, and a gap picks the last entry.
    codes = np.append(np.fmin(known, len(levels)) + 1, 0).astype(np.intp)
    return np.asarray(codes[(cells.indices.fill_null(len(known)) if cells.null_count else cells.indices).to_numpy()])


def _words(texts: list[pa.ChunkedArray]) -> sparse.csr_array:
    kind = imported("sklearn.feature_extraction.text").HashingVectorizer
    hasher = kind(n_features=WORD_BUCKETS, binary=True, norm=None, alternate_sign=False, analyzer=_tokens)
    return sparse.csr_array(sparse.hstack([hasher.transform(text.fill_null("").to_pylist()) for text in texts]))


def _tokens(text: str) -> list[str]:
    """Return the words of a text. In a script without spaces, those are its letters and their pairs."""
    words = WORD.findall(text.lower())
    return [*words, *MARKED_LETTER.findall(text), *MARKED_PAIR.findall(text)] if "\u200b" in text else words


def _stack(columns: list[Any], rows: int, dtype: type) -> Array:
    return np.array(columns, dtype=dtype).reshape(len(columns), rows).T
