"""Numbers and names as a reader wants to see them."""

from tierbench.analysis.metrics import Metric
from tierbench.analysis.stats.results import Estimate
from tierbench.utils.formatting import number, rounded

RESPONSE_NAMES = {"goodness": "goodness", "log_seconds": "time"}


def difference(value: float, *, signed: bool = False) -> str:
    """Three decimals, or four where three would show a real difference as zero."""
    return number(value, 4 if 5e-5 <= abs(value) < 5e-4 else 3, signed=signed)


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
