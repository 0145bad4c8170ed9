"""Which columns are left out because they cannot generalise."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cards import Card, Kind
from tierbench.datasets.columns.cells import name_words, with_word_breaks
from tierbench.datasets.columns.schema import DropReason
from tierbench.datasets.storage.chunks import cells_at, iter_chunks, map_to_numpy
from tierbench.datasets.table.duplicates import count_repeats, row_keys
from tierbench.utils.arrays import Mask

DISTINCT_SHARE = 0.99
ID_WORDS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "no", "nr", "num", "number", "code", "ref", "row"}
ID_WORDS |= {"rownames", "unnamed", "serial"}
MEASURE_WORDS = {"index", "num", "number"}
ID_SUFFIX = re.compile(
    r"(?i)(cust|customer|client|user|member|account|order|loan|patient|person|emp|employee)(id|no|num)$"
)
FOREIGN_ID = re.compile(r"(?i)nummer$|n[uú]m[eé]ro|c[oó]digo|номер|编号|番号")
PERSONAL_WORDS = {"name", "fullname", "surname", "email", "mail", "phone", "address", "street", "id", "key", "code"}
# What pandas, R, Spark and the reader itself call a first column that has no name.
INDEX_NAME = re.compile(r"(?i)column1|unnamed:? ?0(\.\d)?|index|level_0|row_?names?|\.\.\.1|_c0")
MIN_INDEX_RUN = 10
TEXT_SAMPLE, MIN_WORD_USES = 1000, 5
COUNT_NAME = re.compile(r"(?i)(no|nr|num|number)[\W_]*(of|.*s$)")  # as in number_of_views and num_views


def drop_reason(
    name: str, kind: Kind, values: pa.ChunkedArray, unique_rows: Mask | None, card: Card
) -> DropReason | None:
    """Return the reason to leave a column out, if any. Only `unique_rows` count in the test for an identifier."""
    if values.null_count == len(values):
        return DropReason.EMPTY
    if not values.null_count and _is_constant(values):
        return DropReason.CONSTANT
    if kind not in ("category", "number") or (kind == "number" and any(map(has_fractions, iter_chunks(values)))):
        return None
    if kind == "number" and INDEX_NAME.fullmatch(name) and not card.is_first_revision and _is_row_index(values):
        return DropReason.ROW_INDEX
    counted = map_to_numpy(pa.Array.is_valid, values) & (True if unique_rows is None else unique_rows)
    filled, rows = int(counted.sum()), len(values) if unique_rows is None else int(unique_rows.sum())
    has_few_levels = pa.types.is_dictionary(values.type) and len(values.chunk(0).dictionary) < DISTINCT_SHARE * filled
    if 2 * filled < rows or has_few_levels:
        return None
    if (distinct := filled - count_repeats(row_keys(values)[counted])) < DISTINCT_SHARE * filled:
        return None
    if kind == "category":
        return DropReason.IDENTIFIER
    steps = np.diff(numbers := row_keys(values).view(np.float64)[counted])
    if (steps == 1).all():
        return DropReason.ROW_NUMBER
    is_named = bool((set(name_words(name)) & ID_WORDS and not COUNT_NAME.match(name)) or ID_SUFFIX.search(name))
    if card.is_first_revision:
        is_identifier = is_named or (steps >= 0).all() or (steps <= 0).all()
    else:
        # A price index and a number of steps have such words too, but their numbers vary in length.
        is_one_length = len(f"{numbers.min():.0f}") == len(f"{numbers.max():.0f}")
        is_identifier = bool(is_named or FOREIGN_ID.search(name)) and (is_one_length or _is_surely_an_id(name))
    return DropReason.IDENTIFIER if is_identifier or 2 * distinct >= np.ptp(numbers) else None


def _is_surely_an_id(name: str) -> bool:
    words = name_words(name)
    is_of_a_subject = ID_SUFFIX.search("".join(words).removesuffix("ber"))
    return bool(
        is_of_a_subject
        or set(words) <= ID_WORDS
        or set(words) & ID_WORDS - MEASURE_WORDS
        or re.search("(?i)nummer$", name)
    )


def are_short_texts(name: str, values: pa.ChunkedArray) -> bool:
    """Return whether labels that all differ share their words, as product titles do, and so can tell something."""
    if PERSONAL_WORDS.intersection(name_words(name)[-1:]) and "product" not in name_words(name):
        return False
    sample = cells_at(values, np.arange(0, len(values), len(values) // TEXT_SAMPLE + 1)).cast(pa.large_string())
    texts = [re.split("[\\s\u200b]+", text) for text in with_word_breaks(pc.utf8_lower(sample.drop_null())).to_pylist()]
    uses = Counter(word for words in texts for word in set(words) if word.isalpha())
    shared = {word for word, count in uses.items() if MIN_WORD_USES <= count < DISTINCT_SHARE * len(texts)}
    return 2 * sum(not shared.isdisjoint(words) for words in texts) > len(texts)


def is_repeating_id(name: str, kind: Kind, values: pa.ChunkedArray) -> bool:
    """Return whether a column seems to name a subject that has several rows."""
    named = set(name_words(name)) & {"id", "uid", "uuid", "guid"} or ID_SUFFIX.search(name)
    return bool(named) and kind != "date" and 10 <= count_distinct(values) < len(values) - values.null_count


def count_distinct(values: pa.ChunkedArray) -> int:
    """Return the number of distinct values, not counting missing ones."""
    return len(values) - count_repeats(row_keys(values)) - bool(values.null_count)


def _is_row_index(values: pa.ChunkedArray) -> bool:
    """Return whether whole numbers count rows from the start again, as the index of several joined tables does."""
    if values.null_count or not count_repeats(keys := row_keys(values)):
        return False
    numbers = keys.view(np.float64)
    if MIN_INDEX_RUN * np.count_nonzero(np.diff(numbers) <= 0) <= len(numbers):
        return True
    # Once the rows are shuffled, it shows in that each number from the start is there no more often than the last.
    counts = np.unique(numbers, return_counts=True)[1]
    is_full = numbers.min() in (0, 1) and np.ptp(numbers) == len(counts) - 1
    return bool(is_full and len(counts) >= 2 * MIN_INDEX_RUN and (np.diff(counts) <= 0).all())


def _is_constant(values: pa.ChunkedArray) -> bool:
    if len(values) > 1 and not values[0].equals(values[1]):
        return False
    return all(len(chunk.unique()) == 1 and chunk[0].equals(values[0]) for chunk in iter_chunks(values))


def has_fractions(numbers: pa.Array) -> bool:
    return bool(pc.any(pc.not_equal(pc.floor(numbers), numbers)).as_py())
