"""Table cells for the kinds of value that recur."""

import math
from collections.abc import Callable
from functools import partial

from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.report.document import Cell
from tierbench.analysis.stats.results import ALPHA, Estimate
from tierbench.analysis.text.formatting import format_gain, p_value
from tierbench.utils.formatting import BLANK, duration, number, rounded


def numeric(value: float | None, decimals: int = 3) -> Cell:
    return Cell(BLANK) if value is None or math.isnan(value) else Cell(number(value, decimals), value)


def formatted(value: float, text: Callable[[float], str]) -> Cell:
    return Cell(BLANK) if math.isnan(value) else Cell(text(value), value)


def share(value: float) -> Cell:
    return formatted(value, "{:.1%}".format)


def probability(p: float | None, *, decisive: bool = False) -> Cell:
    return Cell(p_value(p), p, strong=decisive and p is not None and p < ALPHA)


def time(seconds: float) -> Cell:
    return Cell(duration(seconds, short=True), seconds)


def ratio(value: float) -> str:
    return f"×{rounded(value, 2)}"


def multiple(value: float) -> Cell:
    return formatted(value, ratio)


def gain(goodness: Estimate, scale: ScoreScale) -> Cell:
    """Return a gain in the units of `scale`, so that it is negative where lower is better."""
    return with_interval(goodness.scaled(scale.span), partial(format_gain, signed=True), scale.label)


def degrees(numerator: float, denominator: float) -> Cell:
    return Cell(f"{round(numerator, 1):g}, {round(denominator, 1):g}", numerator)


def with_interval(estimate: Estimate, text: Callable[[float], str], unit: str = "") -> Cell:
    interval = f"{text(estimate.low)} to {text(estimate.high)}" if estimate.has_interval else ""
    return Cell(f"{text(estimate.value)} {unit}".strip(), estimate.value, interval)
