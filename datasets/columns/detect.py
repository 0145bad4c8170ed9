"""Decides a column's kind from its cells, and how they are written."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pyarrow.compute as pc

from tierbench.datasets.cards import FileOptions, Kind
from tierbench.datasets.columns.cells import NO_VALUE, Cells, label_key, matches
from tierbench.datasets.columns.dates import FORMATS_BY_ORDER, MONTH, UNAMBIGUOUS_FORMATS, Dates
from tierbench.datasets.columns.numbers import CLOCKS, CURRENCY, DecimalMark, Numerals
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.errors import AmbiguousError, DataError
from tierbench.utils.arrays import Mask
from tierbench.utils.formatting import quoted_list

MIN_TEXTS = 20
PROSE_WORDS = 3.5
WORD_PATTERN = r"^\D{2,}$"
# In Chinese, Japanese and Thai, which have no spaces, a word is about two characters.
WORD_BREAK = r"\s+|[\x{e00}-\x{e7f}\x{3040}-\x{9fff}]{2}"

NEARLY_ALL = 0.9
ALL_BUT_TYPOS = 0.99
FEW_LEVELS = 20
FEW_WORDS = 3
FEW_UNITS = 4
MIN_GROUPED_VALUES = 10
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

    @classmethod
    def of(cls, options: FileOptions, delimiter: str | None) -> Self:
        return cls(tuple(options.missing), options.decimal, options.date_order, delimiter)


def detect_kind(name: str, cells: Cells, hints: ParseHints, kind: Kind | None) -> ColumnSchema:
    """Return how to read a column: as the `kind` that the user gave, or else as the first that its cells fit."""
    for candidate, detect in (("date", detect_date), ("number", detect_number)):
        if kind in (None, candidate) and (column := detect(name, cells, hints, forced=kind is not None)):
            return replace(column, markers=hints.markers)
    is_text = kind == "text" or (kind is None and _is_prose(cells))
    return ColumnSchema(name, "text" if is_text else "category", markers=hints.markers)


def usual_spellings(cells: Cells) -> dict[str, str]:
    """Return the usual form of each word that is written in several ways. In codes like 'x7Q', case may matter."""
    is_word = cells.matching(WORD_PATTERN)
    forms = Counter(dict(zip(cells.values.filter(is_word).to_pylist(), cells.counts[is_word], strict=True)))
    by_folded: dict[str, list[str]] = {}
    for form, _ in forms.most_common():
        by_folded.setdefault(label_key(form), []).append(form)
    usual = {folded: each[0] for folded, each in by_folded.items() if len(each) > 1}
    return usual | {folded: folded.title() for folded in by_folded if re.fullmatch("true|false", folded)}


def detect_number(name: str, cells: Cells, hints: ParseHints, forced: bool) -> ColumnSchema | None:
    """Return how to read the cells as numbers, or None if they are not numbers and that is not `forced`."""
    if not forced and not cells.has_digits:
        return None
    if (forced or len(cells.values) > MAX_TIME_SLOTS) and pc.any(pc.match_substring(cells.values, ":")).as_py():
        for clock in CLOCKS:
            if _mostly_fits(cells, fit := cells.matching(clock)):
                reason = _check_unparsed(name, cells, fit, "number", forced)
                return ColumnSchema(name, "number", clock=clock, reason=reason)
    numerals = Numerals.of(cells.values)
    fit = numerals.fits["."] | numerals.fits[","]
    if not forced and (_are_codes(cells, fit) or not _mostly_fits(cells, fit) or not _one_unit(name, cells, numerals)):
        return None
    decimal = _decimal_mark(name, cells, numerals, hints)
    reason = _check_unparsed(name, cells, numerals.fits[decimal or "."], "number", forced)
    return ColumnSchema(name, "number", decimal=decimal, reason=reason)


def detect_date(name: str, cells: Cells, hints: ParseHints, forced: bool) -> ColumnSchema | None:
    """Return how to read the cells as dates, or None if they are not dates and that is not `forced`."""
    if not forced and not (cells.has_digits and _mostly_fits(cells, cells.matching(DATE_LIKE))):
        return None
    dates = Dates.of(cells.values)
    orders = [hints.date_order] if hints.date_order else ["dmy", "mdy"]
    formats = [*UNAMBIGUOUS_FORMATS, *(each for order in orders for each in FORMATS_BY_ORDER[order])]
    fits = {each: dates.fits(each) for each in formats}
    any_fit = np.any(list(fits.values()), axis=0)
    # What could be numbers are dates only if all of them are, and 1.2.10 is a version.
    numeric = cells.matching(r"^-?\d+(\.\d+)?$")
    partly = (numeric & any_fit).any() and (numeric & ~any_fit).any()
    is_doubtful = partly or cells.matching(r"^(\d\.\d+|\d+\.\d)\.\d\d?$").any()
    if not forced and (is_doubtful or not _mostly_fits(cells, any_fit)):
        return None
    best_rows = max(map(cells.rows, fits.values()))
    if not best_rows:
        raise DataError(f"Column {name!r} has no dates in a known spelling. Write them as 2024-12-31.")
    best = [each for each, fit in fits.items() if cells.rows(fit) == best_rows]
    date_format = best[0] if len(best) == 1 else _resolve_date_order(name, cells, dates, best, hints)
    if not hints.date_order and _has_year_first(dates, date_format):
        (date_format,) = FORMATS_BY_ORDER["ymd"]
    reason = _check_unparsed(name, cells, dates.fits(date_format), "date", forced)
    return ColumnSchema(name, "date", date_format=date_format, last_year=dates.last_year(date_format), reason=reason)


def _is_prose(cells: Cells) -> bool:
    """Return whether there are many values of several words each, which seldom repeat or are long."""
    if len(cells.values) < MIN_TEXTS:
        return False
    words = 1 + pc.mean(pc.count_substring_regex(cells.values[:2000], WORD_BREAK)).as_py()
    seldom_repeat = 2 * len(cells.values) > cells.counts.sum()
    return bool(words >= (PROSE_WORDS if seldom_repeat else 2 * PROSE_WORDS))


def _has_year_first(dates: Dates, date_format: str) -> bool:
    """Return whether 24/03/25 ends in its day: the supposed years take most values up to 31, and no other."""
    (year_first,) = FORMATS_BY_ORDER["ymd"]
    both_fit = date_format.endswith("%y") and np.array_equal(dates.fits(year_first), dates.fits(date_format))
    return both_fit and len(dates.years(date_format)) >= DAYS_IN_ANY_MONTH


def _mostly_fits(cells: Cells, fit: Mask) -> bool:
    """Return whether the values that do not fit are exceptions among measurements, and not levels of a category."""
    if not fit.any() or not (others := _unparsed(cells, fit)).any():
        return bool(fit.any())
    share = cells.rows(fit) / cells.rows(fit | others)
    if fit.sum() <= FEW_LEVELS:
        return share >= ALL_BUT_TYPOS
    return share >= NEARLY_ALL or bool(others.sum() <= FEW_WORDS and not (others & cells.matching(r"\d")).any())


def _unparsed(cells: Cells, fit: Mask) -> Mask:
    """Return the values that neither fit nor say that there is none."""
    return ~fit if fit.all() else ~fit & ~cells.matching(NO_VALUE)


def _are_codes(cells: Cells, fit: Mask) -> bool:
    """Return whether whole numbers have leading zeros, are too long for amounts, or mix with codes like C536379."""
    if cells.matching(r"^\d*[.,]\d").any():
        return False
    lettered = cells.matching(r"^[A-Za-z]+[-_]?\d[\w-]*$|^\d{5}-\d+$|^\d{4,}[A-Z]$")
    return bool(cells.matching(r"^0\d+$|^-?\d{16,}$").any() or lettered.sum() > 1 or (lettered & fit).any())


def _one_unit(name: str, cells: Cells, numerals: Numerals) -> bool:
    """Return whether the numbers share a unit, unlike 1st and 2nd. Measurements in several units stop the run."""
    if not matches(numerals.units, ".").any():
        return True
    nonzero = matches(numerals.digits, "[1-9]")
    units = pc.unique(numerals.units.filter(nonzero))
    signs = matches(units, f"(?i)^({CURRENCY}|)$")
    if len(units) <= 1 or (len(units) == 2 and signs.all() and "" in units.to_pylist()):
        return True
    suffixes = matches(units, "^[a-z]?$").all() and not matches(units, "^[kmb]?$").all()  # as in 12A and 14C
    are_labels = nonzero.sum() <= FEW_LEVELS and not _mostly_fits(cells, matches(numerals.units, "^$"))
    if len(units) > FEW_UNITS or suffixes or are_labels:
        return False
    raise AmbiguousError(
        f"Column {name!r} has numbers in different units: {quoted_list(unit or 'none' for unit in units.to_pylist())}. "
        f"Convert them, or pass --kind {name + '=number'!r} to ignore the units or {name + '=category'!r}."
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
    if marked.sum() >= MIN_GROUPED_VALUES and matches(numerals.digits, r"^\d{2,3}$").any():
        return "." if has_commas else ","
    return None


def _resolve_date_order(name: str, cells: Cells, dates: Dates, formats: list[str], hints: ParseHints) -> str:
    first, second = dates.values(formats[0]), dates.values(formats[1])
    differ = (first != second) & ~np.isnat(first) & ~np.isnat(second)
    order = hints.others_date_order or ("dmy" if cells.matching(r"^\d+\.\d+\.").any() else "")
    if not differ.any() or order:
        return next((each for each in formats if each in FORMATS_BY_ORDER.get(order, ())), formats[0])
    raise AmbiguousError(
        f"Column {name!r} has {cells.example(differ)}, which could have the day or the month first. "
        "Say which with --date-order dmy or --date-order mdy.",
        "date",
    )


def _check_unparsed(name: str, cells: Cells, fit: Mask, kind: Literal["number", "date"], forced: bool) -> str:
    """Return a remark on the cells that do not fit, which count as missing. Stop if one has digits to lose."""
    unparsed = _unparsed(cells, fit)
    if not unparsed.any():
        return ""
    if not forced and (lost := unparsed & cells.matching(r"\d")).any():
        raise AmbiguousError(
            f"Column {name!r} holds {kind}s, but {cells.example(lost)} is not written as the others are. Correct it, "
            f"or pass --kind {name + '=' + kind!r} to read such cells as missing, or {name + '=category'!r}.",
            kind,
        )
    example = cells.example(unparsed)
    return f"{cells.rows(unparsed):,} of its cells are not {kind}s and count as missing, such as {example}"
