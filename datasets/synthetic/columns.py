"""The kinds of column in a synthetic table. Each gives its cells, and a signal of about unit variance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from tierbench.utils.arrays import Floats

Drawn = tuple[pa.Array, Floats]

PLACES = ("Northern", "Southern", "Eastern", "Western", "Central", "Coastal", "Highland", "Overseas")
TRADES = ("Wholesale", "Manufacturing", "Hospitality", "Construction", "Agriculture", "Healthcare", "Logistics")
FIRST_DAY, DAYS = np.datetime64("2019-01-01"), 6 * 365


@dataclass(frozen=True)
class ColumnGenerator:
    """`draw` takes a generator for the rows, one for what is fixed about the column, and the number of rows."""

    name: str
    draw: Callable[[Generator, Generator, int], Drawn]
    missing: float = 0.0


def _money(random: Generator, fixed: Generator, rows: int) -> Drawn:
    size = random.standard_normal(rows)
    return pa.array(np.exp(fixed.uniform(6, 10) + size).round(2)), size


def _ratio(random: Generator, fixed: Generator, rows: int) -> Drawn:
    share = random.random(rows).round(4)
    return pa.array(share), (share - 0.5) * 12**0.5


def _count(random: Generator, fixed: Generator, rows: int) -> Drawn:
    counts = random.poisson(mean := fixed.uniform(2, 30), rows)
    return pa.array(counts), (counts - mean) / mean**0.5


def _flag(random: Generator, fixed: Generator, rows: int) -> Drawn:
    raised = random.random(rows) < (share := fixed.uniform(0.15, 0.5))
    return pa.array(["No", "Yes"]).take(raised.astype(np.int8)), (raised - share) / (share * (1 - share)) ** 0.5


def _segment(random: Generator, fixed: Generator, rows: int) -> Drawn:
    return _level(random, fixed, rows, _segments().take(fixed.permutation(len(_segments()))[: fixed.integers(4, 10)]))


def _branch(random: Generator, fixed: Generator, rows: int) -> Drawn:
    return _level(random, fixed, rows, _branches())


def _date(random: Generator, fixed: Generator, rows: int) -> Drawn:
    days = random.integers(0, DAYS, rows)
    return pa.array(FIRST_DAY + days), (days / DAYS - 0.5) * 12**0.5


def _level(random: Generator, fixed: Generator, rows: int, labels: pa.Array) -> Drawn:
    """A few levels are common, and most are rare."""
    codes = (len(labels) * random.random(rows) ** 2).astype(np.intp)
    return labels.take(codes), fixed.standard_normal(len(labels))[codes]


@cache
def _segments() -> pa.Array:
    return pa.array(
        [f"{place} {trade} {what}" for place, trade, what in product(PLACES, TRADES, ("Customers", "Partnerships"))]
    )


@cache
def _branches() -> pa.Array:
    return pa.array([f"{PLACES[code % 8]}-{TRADES[code % 7]} Branch-{code:04}" for code in range(1000)])


MONEY, RATIO, COUNT = (
    ColumnGenerator("amount", _money),
    ColumnGenerator("ratio", _ratio),
    ColumnGenerator("count", _count),
)
FLAG, SEGMENT = ColumnGenerator("flag", _flag), ColumnGenerator("segment", _segment)
GAPPED_MONEY, GAPPED_SEGMENT = (
    ColumnGenerator("balance", _money, missing=0.1),
    ColumnGenerator("channel", _segment, missing=0.05),
)
FIRST_KINDS = (
    MONEY,
    SEGMENT,
    RATIO,
    COUNT,
    FLAG,
    GAPPED_MONEY,
    ColumnGenerator("branch", _branch),
    ColumnGenerator("opened", _date),
)
FURTHER_KINDS = (GAPPED_SEGMENT, MONEY, SEGMENT, RATIO, COUNT, SEGMENT, GAPPED_MONEY, FLAG)


def kind_at(position: int) -> ColumnGenerator:
    return FIRST_KINDS[position] if position < len(FIRST_KINDS) else FURTHER_KINDS[position % len(FURTHER_KINDS)]
