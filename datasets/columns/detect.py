"""Decides a column's kind from its cells, and how they are written."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from tierbench.datasets.cards import Kind
from tierbench.datasets.columns.cells import NO_VALUE, Cells, label_key, matches
from tierbench.datasets.columns.dates import BY_ORDER, MONTH, UNMISTAKABLE, Dates
from tierbench.datasets.columns.numbers import CLOCKS, CURRENCY, DecimalMark, Numerals
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.errors import AmbiguousError, DataError
from tierbench.utils.arrays import Mask
from tierbench.utils.formatting import quoted_list

MIN_TEXTS = 20
PROSE_WORDS = 3.5
WORD = r"^\D{2,}$"

NEARLY_ALL = 0.9
ALL_BUT_SLIPS = 0.99
FEW_LEVELS = 20
FEW_WORDS = 3
FEW_UNITS = 4
ENOUGH_GROUPED = 10
MAX_TIME_SLOTS = 48
DAYS_IN_ANY_MONTH = 28
DATE_LIKE = rf"(?i)\d[-/. ]\d+[-/. ]+\d|^(19|20)\d{{6}}|^\d{{4}}[-/年]|^(\d\d?[-/]|\d\d\.)\d{{4}}$|{MONTH}"


@dataclass(frozen=True)
class ParseHints:
    """What the user said about the table, its delimiter, and then the conventions that its other columns show."""

    markers: tuple[str, ...] = ()
    decimal: DecimalMark | None = None
    date_order: str | None = None
    delimiter: str | None = None
    others_known: bool = False
    others_decimal: DecimalMark | None = None
    others_date_order: str | None = None


def detect_kind(name: str, cells: Cells, hints: ParseHints, kind: Kind | None) -> ColumnSchema:
    return replace(_detect_kind(name, cells, hints, kind), markers=hints.markers)


def _detect_kind(name: str, cells: Cells, hints: ParseHints, kind: Kind | None) -> ColumnSchema:
    if kind in (None, "date") and (column := as_date(name, cells, hints, forced=kind is not None)):
        return column
    if kind in (None, "number") and (column := as_number(name, cells, hints, forced=kind is not None)):
        return column
    if kind == "text" or (kind is None and _is_prose(cells)):
        return ColumnSchema(name, "text")
    return ColumnSchema(name, "category")


def _is_prose(cells: Cells) -> bool:
    """Many values of several words each, which seldom repeat or are long."""
    if len(cells.values) < MIN_TEXTS:
        return False
    # In Chinese, Japanese and Thai, which have no spaces, a word is about two characters.
    words = (
        1 + pc.mean(pc.count_substring_regex(cells.values[:2000], r"\s+|[\x{e00}-\x{e7f}\x{3040}-\x{9fff}]{2}")).as_py()
    )
    seldom_repeat = 2 * len(cells.values) > cells.counts.sum()
    return bool(words >= (PROSE_WORDS if seldom_repeat else 2 * PROSE_WORDS))


def spellings(cells: Cells) -> dict[str, str]:
    """The usual form of each word that is written in several ways. In codes, such as 'a' or 'x7Q', case may matter."""
    is_word = cells.matching(WORD)
    forms = Counter(dict(zip(cells.values.filter(is_word).to_pylist(), cells.counts[is_word], strict=True)))
    by_folded: dict[str, list[str]] = {}
    for form, _ in forms.most_common():
        by_folded.setdefault(label_key(form), []).append(form)
    usual = {folded: each[0] for folded, each in by_folded.items() if len(each) > 1}
    return usual | {folded: folded.title() for folded in by_folded if re.fullmatch("true|false", folded)}


def as_number(name: str, cells: Cells, hints: ParseHints, forced: bool) -> ColumnSchema | None:
    if not forced and not cells.has_digits:
        return None
    if (forced or len(cells.values) > MAX_TIME_SLOTS) and pc.any(pc.match_substring(cells.values, ":")).as_py():
        for clock in CLOCKS:
            if _is_most(cells, fit := cells.matching(clock)):
                return ColumnSchema(name, "number", clock=clock, reason=_strays(name, cells, fit, "number", forced))
    numerals = Numerals.of(cells.values)
    fit = numerals.fits["."] | numerals.fits[","]
    if not forced and (_are_codes(cells, fit) or not _is_most(cells, fit) or not _is_one_unit(name, cells, numerals)):
        return None
    decimal = _decimal_mark(name, cells, numerals, hints)
    reason = _strays(name, cells, numerals.fits[decimal or "."], "number", forced)
    return ColumnSchema(name, "number", decimal=decimal, reason=reason)


def as_date(name: str, cells: Cells, hints: ParseHints, forced: bool) -> ColumnSchema | None:
    if not forced and not (cells.has_digits and _is_most(cells, cells.matching(DATE_LIKE))):
        return None
    dates = Dates.of(cells.values)
    orders = [hints.date_order] if hints.date_order else ["dmy", "mdy"]
    fits = {each: dates.fits(each) for each in (*UNMISTAKABLE, *(each for order in orders for each in BY_ORDER[order]))}
    any_fit = np.any(list(fits.values()), axis=0)
    # What could be numbers are dates only if all of them are, and 1.2.10 is a version.
    numeric = cells.matching(r"^-?\d+(\.\d+)?$")
    partly = (numeric & any_fit).any() and (numeric & ~any_fit).any()
    doubtful = partly or cells.matching(r"^(\d\.\d+|\d+\.\d)\.\d\d?$").any()
    if not forced and (doubtful or not _is_most(cells, any_fit)):
        return None
    most = max(map(cells.rows, fits.values()))
    if not most:
        raise DataError(f"Column {name!r} has no dates in a known spelling. Write them as 2024-12-31.")
    best = [each for each, fit in fits.items() if cells.rows(fit) == most]
    date_format = best[0] if len(best) == 1 else _by_order(name, cells, dates, best, hints)
    if not hints.date_order and _has_year_first(dates, date_format):
        (date_format,) = BY_ORDER["ymd"]
    reason = _strays(name, cells, dates.fits(date_format), "date", forced)
    return ColumnSchema(name, "date", date_format=date_format, last_year=dates.last_year(date_format), reason=reason)


def _has_year_first(dates: Dates, date_format: str) -> bool:
    """Whether 24/03/25 ends in its day: the supposed years take most values up to 31, and no other."""
    (year_first,) = BY_ORDER["ymd"]
    both_fit = date_format.endswith("%y") and np.array_equal(dates.fits(year_first), dates.fits(date_format))
    return both_fit and len(dates.years(date_format)) >= DAYS_IN_ANY_MONTH


def _is_most(cells: Cells, fit: Mask) -> bool:
    """Whether the values that do not fit are strays among measurements, and not levels of a category."""
    if not fit.any() or not (others := _unfit(cells, fit)).any():
        return bool(fit.any())
    share = cells.rows(fit) / cells.rows(fit | others)
    if fit.sum() <= FEW_LEVELS:
        return share >= ALL_BUT_SLIPS
    return share >= NEARLY_ALL or bool(others.sum() <= FEW_WORDS and not (others & cells.matching(r"\d")).any())


def _unfit(cells: Cells, fit: Mask) -> Mask:
    """The values that neither fit nor say that there is none."""
    return ~fit if fit.all() else ~fit & ~cells.matching(NO_VALUE)


def _are_codes(cells: Cells, fit: Mask) -> bool:
    """Whole numbers with leading zeros, too long to be amounts, or mixed with the likes of C536379."""
    if cells.matching(r"^\d*[.,]\d").any():
        return False
    lettered = cells.matching(r"^[A-Za-z]+[-_]?\d[\w-]*$|^\d{5}-\d+$|^\d{4,}[A-Z]$")
    return bool(cells.matching(r"^0\d+$|^-?\d{16,}$").any() or lettered.sum() > 1 or (lettered & fit).any())


def _is_one_unit(name: str, cells: Cells, numerals: Numerals) -> bool:
    """False for labels such as 1st and 2nd. Measurements in several units stop the run."""
    if not matches(numerals.units, ".").any():
        return True
    sized = matches(numerals.digits, "[1-9]")
    units = pc.unique(numerals.units.filter(sized))
    signs = matches(units, f"(?i)^({CURRENCY}|)$")
    if len(units) <= 1 or (len(units) == 2 and signs.all() and "" in units.to_pylist()):
        return True
    suffixes = matches(units, "^[a-z]?$").all() and not matches(units, "^[kmb]?$").all()  # as in 12A and 14C
    if (
        len(units) > FEW_UNITS
        or suffixes
        or (sized.sum() <= FEW_LEVELS and not _is_most(cells, matches(numerals.units, "^$")))
    ):
        return False
    raise AmbiguousError(
        f"Column {name!r} has numbers in different units: {quoted_list(unit or 'none' for unit in units.to_pylist())}. "
        f"Convert them, or pass --kind {_option(name, 'number')} to ignore the units or {_option(name, 'category')}."
    )


def _decimal_mark(name: str, cells: Cells, numerals: Numerals, hints: ParseHints) -> DecimalMark | None:
    point, comma = numerals.fits["."], numerals.fits[","]
    if hints.decimal:
        return hints.decimal
    if (point != comma).any():
        return "." if cells.rows(point) >= cells.rows(comma) else ","
    marked = point & matches(numerals.digits, "[.,]")
    if not marked.any():
        return None
    # Every mark is followed by three digits, as in 1,234.
    if hints.others_known and (decimal := hints.others_decimal or _likely_mark(numerals, marked, hints.delimiter)):
        return decimal
    raise AmbiguousError(
        f"Column {name!r} has {cells.example(marked)}, whose mark could be a decimal mark or separate thousands. "
        "Give the decimal mark with --decimal . or --decimal ,"
    )


def _likely_mark(numerals: Numerals, marked: Mask, delimiter: str | None) -> DecimalMark | None:
    has_commas = matches(numerals.digits, ",").any()
    may_group_with_points = not has_commas and matches(numerals.units, r"^(€|eur|rp|r\$|kr)").any()
    if not may_group_with_points and (delimiter == "," or (delimiter != ";" and not has_commas)):
        return "."
    # Decimals that are sometimes absent, but never one or two digits long, are thousands.
    if marked.sum() >= ENOUGH_GROUPED and matches(numerals.digits, r"^\d{2,3}$").any():
        return "." if has_commas else ","
    return None


def _by_order(name: str, cells: Cells, dates: Dates, formats: list[str], hints: ParseHints) -> str:
    first, second = dates.values(formats[0]), dates.values(formats[1])
    differ = (first != second) & ~np.isnat(first) & ~np.isnat(second)
    order = hints.others_date_order or ("dmy" if cells.matching(r"^\d+\.\d+\.").any() else "")
    if not differ.any() or order:
        return next((each for each in formats if each in BY_ORDER.get(order, ())), formats[0])
    raise AmbiguousError(
        f"Column {name!r} has {cells.example(differ)}, which could have the day or the month first. "
        "Say which with --date-order dmy or --date-order mdy.",
        "date",
    )


def _strays(name: str, cells: Cells, fit: Mask, kind: Literal["number", "date"], forced: bool) -> str:
    """Words among the values mean that there is none. A stray with digits says something that would be lost."""
    strays = _unfit(cells, fit)
    if not strays.any():
        return ""
    if not forced and (lost := strays & cells.matching(r"\d")).any():
        raise AmbiguousError(
            f"Column {name!r} holds {kind}s, but {cells.example(lost)} is not written as the others are. Correct it, "
            f"or pass --kind {_option(name, kind)} to read such cells as missing, or {_option(name, 'category')}.",
            kind,
        )
    return f"{cells.rows(strays):,} of its cells are not {kind}s and count as missing, such as {cells.example(strays)}"


def _option(name: str, kind: str) -> str:
    return repr(f"{name}={kind}")
