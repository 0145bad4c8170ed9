"""Numbers and names as a reader wants to see them."""

import math
import re
from collections.abc import Sequence

from tierbench.analysis.estimate import Estimate
from tierbench.analysis.metrics import Metric

BLANK = "–"
RESPONSE_NAMES = {"goodness": "goodness", "log_seconds": "time"}

# Control characters drive terminals and break XML; the others reverse the text that follows them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def shortened(text: str, length: int) -> str:
    """Cut from the middle, since similar names tend to differ at their ends."""
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[-tail:]}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(names: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def number(value: float | None, decimals: int = 3, *, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return BLANK
    style = ".2e" if abs(value) >= 1e9 else f",.{decimals}f"
    return f"{value:{'+' if signed else ''}z{style}}".replace("-", "−").replace("inf", "∞")


def rounded(value: float, digits: int = 3) -> str:
    """To so many significant digits, without an exponent."""
    if value == 0 or not math.isfinite(value):
        return number(value, 0)
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return number(round(value, decimals), max(decimals, 0))


def difference(value: float, *, signed: bool = False) -> str:
    """Three decimals, or four where three would show a real difference as zero."""
    return number(value, 4 if 5e-5 <= abs(value) < 5e-4 else 3, signed=signed)


def duration(seconds: float, *, short: bool = False) -> str:
    """In the unit that reads best."""
    if seconds < 100:
        amount, unit, symbol = seconds, "second", "s"
    elif seconds < 6000:
        amount, unit, symbol = seconds / 60, "minute", "min"
    else:
        amount, unit, symbol = seconds / 3600, "hour", "h"
    shown = rounded(amount, 2 if amount < 100 else 3)
    shown = shown.rstrip("0").rstrip(".") if "." in shown else shown
    return f"{shown} {symbol}" if short else f"{shown} {unit}{'' if shown == '1' else 's'}"


def times_as_long(ratio: float) -> str:
    if ratio < 0.95:
        return f"is {rounded(1 / ratio, 2)} times as fast"
    return "takes about as long" if ratio < 1.05 else f"takes {rounded(ratio, 2)} times as long"


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else number(p)


def p_clause(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def measure_name(metric: Metric | None) -> str:
    """Goodness is the only scale on which classification and regression can be pooled."""
    return metric.name.upper() if metric else "goodness"


def unit_of(metric: Metric | None) -> float:
    """The change in the measure for one unit of goodness: a half for AUC, and minus one for NMSE."""
    return metric.perfect - metric.chance if metric else 1.0


def amount(goodness: float, metric: Metric | None) -> str:
    return f"{difference(abs(goodness * unit_of(metric)))} in {measure_name(metric)}"


def change(gain: Estimate, metric: Metric | None) -> str:
    """A gain in goodness as a phrase in the measure's own terms: "raises AUC by 0.012 (95% interval …)"."""
    size = gain.scaled(abs(unit_of(metric)))
    verb = "raises" if gain.value * unit_of(metric) >= 0 else "lowers"
    phrase = f"{verb} {measure_name(metric)} by {difference(abs(size.value))}"
    if gain.value == 0:
        phrase = f"leaves {measure_name(metric)} unchanged"
    if not gain.has_interval or gain.low == gain.high:
        return phrase
    low, high = difference(abs(size.low)), difference(abs(size.high))
    if gain.low < 0 < gain.high:
        return f"{phrase} (95% interval: {low} worse to {high} better)"
    return f"{phrase} (95% interval: {f'{low} to {high} better' if gain.low >= 0 else f'{high} to {low} worse'})"
