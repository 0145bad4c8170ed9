"""Numbers as people write them: with currency signs, separators, percent signs, brackets and units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tierbench.datasets.columns.cells import matches
from tierbench.utils.arrays import Mask

DecimalMark = Literal[".", ","]
DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")

CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿¢]|(?:USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|CNY|R[sp]\.?|kr\.?) "
LETTER = r"[^\x00-@\[-`{-~\p{No}]"
UNIT = rf"%|\$|/?{LETTER}(?:{LETTER}|[/.$]){{0,11}}[23²³]?(?: {LETTER}{{1,5}}\.?)?"
NUMBER_PARTS = (
    rf"^(?P<lead>[-+−–(]?) ?(?P<currency>{CURRENCY})? ?(?P<inner>[-−–(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    rf"(?:(?P<trail>-)|(?P<shut>\)?) ?(?P<unit>{UNIT})?(?P<close>\)?))$"
)
ACCOUNTING_ZERO = rf"^({CURRENCY}) *-$"
NO_CENTS = r"(\d)[.,][-–]{1,2}( \D+)?$"  # 5.- is five, and not minus five
CLOCKS = (r"^\d+:[0-5]\d$", r"^\d+:[0-5]\d:[0-5]\d(\.\d+)?$")


@dataclass(frozen=True)
class Numerals:
    """Values taken apart. `digits` is null where a value is no numeral, and `units` is empty where it has none."""

    digits: pa.Array
    exponents: pa.Array
    negative: Mask
    units: pa.Array

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        values = values.cast(pa.string())
        if matches(values, r"^-?\d+([.,]\d+)?$").all():
            nothing = pa.repeat("", len(values))
            return cls(pc.utf8_ltrim(values, "-"), nothing, matches(values, "^-"), nothing)
        values = pc.replace_substring_regex(values, NO_CENTS, r"\1\2")
        found = pc.extract_regex(pc.replace_substring_regex(values, ACCOUNTING_ZERO, r"\10"), NUMBER_PARTS)
        part = dict(zip(found.type.names, found.flatten(), strict=True))
        signs = _concatenate(part["lead"], part["inner"], part["trail"], part["shut"], part["close"])
        digits = pc.if_else(matches(signs, r"^([-+−–]?|\(\))$"), part["digits"], None)
        units = pc.utf8_lower(pc.utf8_trim_whitespace(_concatenate(part["currency"], part["unit"])))
        singular = pc.replace_substring_regex(units, r"(..)s$", r"\1").fill_null("")
        return cls(digits, part["exponent"], matches(signs, r"[-−–(]"), singular)

    @cached_property
    def fits(self) -> dict[DecimalMark, Mask]:
        """The values that are well formed under each decimal mark."""
        return {".": matches(self.digits, _well_formed(".", ",")), ",": matches(self.digits, _well_formed(",", "."))}

    def values(self, decimal: DecimalMark) -> NDArray[np.float64]:
        """Return the numbers, with NaN for whatever is not well formed."""
        digits = pc.if_else(self.fits[decimal], self.digits, None)
        bare = pc.replace_substring(pc.replace_substring_regex(digits, rf"[^\d{decimal}]", ""), ",", ".")
        sizes = _concatenate(bare, self.exponents).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return np.asarray(np.where(self.negative, -sizes, sizes))


def clock_hours(values: pa.Array, clock: str) -> NDArray[np.float64]:
    """Return the hours of times or durations that match one of `CLOCKS`, so that 8:30 is 8.5, and NaN for others."""
    fit, hours = matches(values, clock), np.full(len(values), np.nan)
    if fit.any():
        parts = np.array(pc.split_pattern(values.filter(fit), ":").flatten().cast(pa.float64())).reshape(fit.sum(), -1)
        hours[fit] = (parts / 60 ** np.arange(parts.shape[1])).sum(axis=1)
    return hours


def _well_formed(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{thousands}'’ ]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?([{thousands}]\d\d)+[{thousands}]\d{{3}}" if thousands == "," else grouped
    return rf"^(\d*|{grouped}|{in_lakhs})([{decimal}]\d*)?$"


def _concatenate(*parts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
