"""Dates and times in their usual spellings."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tierbench.datasets.columns.cells import matches, name_words
from tierbench.datasets.columns.months import in_english
from tierbench.utils.arrays import Mask

# Formats are matched after every separator has become a dash, and every month's name its first three letters.
FORMATS_BY_ORDER = {"dmy": ("%d-%m-%Y", "%d-%m-%y"), "mdy": ("%m-%d-%Y", "%m-%d-%y"), "ymd": ("%y-%m-%d",)}
UNAMBIGUOUS_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y-%m", "%m-%Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y", "%b-%d-%y", "%Y-%b-%d", "%b-%Y", "%b-%y", "%Y-%b"),
)
DIRECTIVE_PATTERNS = {"%Y": r"(1[6-9]|2\d|99)\d\d", "%y": r"\d\d", "%m": r"\d\d?", "%d": r"\d\d?", "%b": "[a-z]{3}"}
# The days since 1899, as a spreadsheet stores a date.
SERIAL, SERIAL_PATTERN, SERIAL_START = "serial", r"^\d{4,5}([.,]\d+)?$", np.datetime64("1899-12-30", "us")
DATE_WORDS = re.compile(r"dates?|datetime|timestamp|dt|dob|birthdate|birthday|\w*datum|fecha|дата|\w*(日期|日付)")
COMPACT = r"^(19|20)\d{6}$"
MONTH = (
    r"(?:(jan)(?:uary)?|(feb)(?:ruary)?|(mar)(?:ch)?|(apr)(?:il)?|(may)|(jun)e?|(jul)y?|(aug)(?:ust)?"
    r"|(sep|oct|nov|dec)(?:t|tember|ober|ember)?)"
)
WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? "
DATE_TIME_PARTS = (
    r"^(?P<day>.{5,40}?)(?:(?:t|,? +| at |:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|[a-z]{2,3}t)? ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
RESPELLINGS = {
    WEEKDAY: "",
    r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\S{6,} \d\d?)\.(\d\d)\.(\d\d)": r"\1:\2:\3",  # 25-mar-24 14.05.00
    r"^([a-z]{3} +\d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # mar 25 14:05:00 utc 2024
}


def date_order_of(date_format: str | None) -> str | None:
    """Return the order of a format's parts, such as "dmy", or None if it cannot be mistaken."""
    return next((order for order, formats in FORMATS_BY_ORDER.items() if date_format in formats), None)


def is_named_like_a_date(name: str) -> bool:
    """Return whether a name begins or ends with a word for a date, as in `order_date`, `Bestelldatum` or `paid_on`."""
    words = name_words(name)
    if not words or "to" in words:  # as in sales_to_date
        return False
    is_event = len(words) > 1 and words[-1] in ("at", "on") and words[-2].endswith(("ed", "id"))
    return is_event or any(map(DATE_WORDS.fullmatch, (words[0], words[-1])))


def serial_dates(values: pa.Array) -> NDArray[np.datetime64]:
    """Return the timestamps of serial numbers, to the second, with NaT for other values."""
    days = pc.replace_substring(pc.if_else(matches(values, SERIAL_PATTERN), values, None), ",", ".").cast(pa.float64())
    return np.asarray(SERIAL_START + (86_400 * days.to_numpy(zero_copy_only=False)).round().astype("timedelta64[s]"))


@dataclass(frozen=True)
class Dates:
    """Values taken apart into distinct `days`, each value's position among them, and its time of day in UTC."""

    days: pa.Array
    positions: NDArray[np.intp]
    time_of_day: NDArray[np.timedelta64]

    @classmethod
    def of(cls, values: pa.Array, translates: bool = True) -> Self:
        text = pc.utf8_lower(values)
        for pattern, usual in RESPELLINGS.items():
            text = pc.replace_substring_regex(text, pattern, usual)
        found = pc.extract_regex(text, DATE_TIME_PARTS)
        part = {name: array.fill_null("") for name, array in zip(found.type.names, found.flatten(), strict=True)}
        written = part["day"].dictionary_encode()
        days = pc.replace_substring_regex(written.dictionary, r"(\d)(st|nd|rd|th)\b", r"\1")
        if translates and matches(pc.replace_substring_regex(days, rf"\b{MONTH}\b|[年月日년월일]", ""), r"\pL").any():
            days = in_english(days)
        days = pc.replace_substring_regex(days, MONTH, r"-\1\2\3\4\5\6\7\8\9-")
        days = pc.utf8_trim(pc.replace_substring_regex(days, "[-/., 年月日년월일]+", "-"), "-")
        return cls(days, written.indices.to_numpy(), _time_of_day(part))

    def fits(self, date_format: str) -> Mask:
        return ~np.isnat(self.values(date_format))

    def years(self, date_format: str) -> NDArray[np.intp]:
        """Return the different years, in order."""
        return np.unique(pd.DatetimeIndex(self.values(date_format)).dropna().year)

    def last_year(self, date_format: str) -> int | None:
        """Return the latest year that two digits can mean here, or None if the usual 2068 will do.

        Two-digit years that run on from 68 to 69, as births do, are in one century, which ends in their widest gap.
        """
        years = self.years(date_format)
        if "%y" not in date_format or len(gaps := np.diff(years)) == 0:
            return None
        widest = gaps.argmax()
        middle = int(years[widest] + gaps[widest] // 2)
        return middle if gaps[widest] > years[0] + 100 - years[-1] else None

    def values(self, date_format: str, last_year: int | None = None) -> NDArray[np.datetime64]:
        """Return the timestamps, with NaT for whatever does not fit the format."""
        shape = date_format
        for directive, pattern in DIRECTIVE_PATTERNS.items():
            shape = shape.replace(directive, pattern)
        shaped = matches(self.days, COMPACT if date_format == "%Y%m%d" else f"^{shape}$")
        days = np.full(len(self.days), "NaT", dtype="datetime64[us]")
        if shaped.any():
            read = pd.to_datetime(self.days.filter(shaped).to_pandas(), format=date_format, errors="coerce")
            days[shaped] = read.mask(read.dt.year > last_year, read - pd.DateOffset(years=100)) if last_year else read
        return np.asarray(days[self.positions] + self.time_of_day)


def _time_of_day(part: dict[str, pa.Array]) -> NDArray[np.timedelta64]:
    def number(name: str) -> NDArray[np.float64]:
        return np.array(pc.utf8_lpad(part[name], 1, "0").cast(pa.float64()))

    hour = np.where(matches(part["half"], "m"), number("hour") % 12 + 12 * matches(part["half"], "p"), number("hour"))
    zone = np.where(matches(part["sign"], "-"), -1, 1) * (60 * number("zone_hour") + number("zone_minute"))
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    return np.asarray(np.round(seconds * 1e6), dtype="timedelta64[us]")
