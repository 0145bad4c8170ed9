"""The kinds of column in a synthetic table. Each gives its cells, and a signal of about unit variance."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from tierbench.utils.arrays import Floats

DrawnColumn = tuple[pa.Array, Floats]

PLACES = ("Northern", "Southern", "Eastern", "Western", "Central", "Coastal", "Highland", "Overseas")
TRADES = ("Wholesale", "Manufacturing", "Hospitality", "Construction", "Agriculture", "Healthcare", "Logistics")
SEGMENTS = pa.array(map(" ".join, product(PLACES, TRADES, ("Customers", "Partnerships"))))
BRANCHES = pa.array(f"{PLACES[code % 8]}-{TRADES[code % 7]} Branch-{code:04}" for code in range(1000))
FIRST_DAY, DAYS = np.datetime64("2019-01-01"), 6 * 365


@dataclass(frozen=True)
class ColumnGenerator:
    """A kind of column. `draw` takes a generator for the rows, one for the column's constants, and a row count."""

    name: str
    draw: Callable[[Generator, Generator, int], DrawnColumn]
    missing: float = 0.0


def _money(random: Generator, fixed: Generator, rows: int) -> DrawnColumn:
    size = random.standard_normal(rows)
    return pa.array(np.exp(fixed.uniform(6, 10) + size).round(2)), size


def _ratio(random: Generator, fixed: Generator, rows: int) -> DrawnColumn:
    share = random.random(rows).round(4)
    return pa.array(share), (share - 0.5) * 12**0.5


def _count(random: Generator, fixed: Generator, rows: int) -> DrawnColumn:
    counts = random.poisson(mean := fixed.uniform(2, 30), rows)
    return pa.array(counts), (counts - mean) / mean**0.5


def _flag(random: Generator, fixed: Generator, rows: int) -> DrawnColumn:
    is_set = random.random(rows) < (share := fixed.uniform(0.15, 0.5))
    return pa.array(["No", "Yes"]).take(is_set.astype(np.int8)), (is_set - share) / (share * (1 - share)) ** 0.5


def _segment(random: Generator, fixed: Generator, rows: int) -> DrawnColumn:
    chosen = fixed.permutation(len(SEGMENTS))[: fixed.integers(4, 10)]
    return _draw_levels(random, fixed, rows, SEGMENTS.take(chosen))


def _branch(random: Generator, fixed: Generator, rows: int) -> DrawnColumn:
    return _draw_levels(random, fixed, rows, BRANCHES)


def _date(random: Generator, fixed: Generator, rows: int) -> DrawnColumn:
    days = random.integers(0, DAYS, rows)
    return pa.array(FIRST_DAY + days), (days / DAYS - 0.5) * 12**0.5


def _draw_levels(random: Generator, fixed: Generator, rows: int, labels: pa.Array) -> DrawnColumn:
    """Draw labels, of which a few are common and most are rare."""
    codes = (len(labels) * random.random(rows) ** 2).astype(np.intp)
    return labels.take(codes), fixed.standard_normal(len(labels))[codes]


MONEY = ColumnGenerator("amount", _money)
RATIO = ColumnGenerator("ratio", _ratio)
COUNT = ColumnGenerator("count", _count)
FLAG = ColumnGenerator("flag", _flag)
SEGMENT = ColumnGenerator("segment", _segment)
BRANCH = ColumnGenerator("branch", _branch)
DATE = ColumnGenerator("opened", _date)
GAPPED_MONEY = ColumnGenerator("balance", _money, missing=0.1)
GAPPED_SEGMENT = ColumnGenerator("channel", _segment, missing=0.05)
FIRST_COLUMNS = (MONEY, SEGMENT, RATIO, COUNT, FLAG, GAPPED_MONEY, BRANCH, DATE)
LATER_COLUMNS = (GAPPED_SEGMENT, MONEY, SEGMENT, RATIO, COUNT, SEGMENT, GAPPED_MONEY, FLAG)


def generator_at(position: int) -> ColumnGenerator:
    return FIRST_COLUMNS[position] if position < len(FIRST_COLUMNS) else LATER_COLUMNS[position % len(LATER_COLUMNS)]
