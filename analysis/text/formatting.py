"""Format gains, scores and p-values for a reader."""

from collections.abc import Sequence

from tierbench.analysis.inputs.context import INCUMBENT, DatasetInfo
from tierbench.analysis.metrics import GOODNESS, Metric, ScoreScale
from tierbench.analysis.stats.results import Estimate
from tierbench.utils.formatting import listing, number, rounded

RESPONSE_NAMES = {"goodness": "goodness", "log_seconds": "time"}


def format_gain(value: float, *, signed: bool = False) -> str:
    """Format with three decimals, or four where three would show a real difference as zero."""
    return number(value, 4 if 5e-5 <= abs(value) < 5e-4 else 3, signed=signed)


def times_as_long(ratio: float) -> str:
    if ratio < 0.95:
        return f"is {rounded(1 / ratio, 2)} times as fast"
    return "takes about as long" if ratio < 1.05 else f"takes {rounded(ratio, 2)} times as long"


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else number(p)


def p_clause(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def goodness_definition(metrics: Sequence[Metric]) -> str:
    return f"Goodness is {listing([metric.skill_formula for metric in metrics], 'or')}"


def direction_sentence(metrics: Sequence[Metric]) -> str:
    """Return the sentence that says for which scores higher is better."""
    higher = listing([scale.label for scale in (*metrics, GOODNESS) if scale.higher_is_better])
    lower = listing([metric.label for metric in metrics if not metric.higher_is_better])
    return f"Higher is better for {higher}{f', and lower for {lower}' if lower else ''}."


def the_tier(tier: str) -> str:
    return f"the {tier}" if tier == INCUMBENT else f"the {tier} tier"


def the_model(name: str | None) -> str:
    return f"the {name}" if name == INCUMBENT else str(name)


def positive_cases(info: DatasetInfo | None) -> str:
    return f"cases in which “{info.target}” is “{info.classes[-1]}”" if info and info.classes else "positive cases"


def describe_size(goodness: float, scale: ScoreScale) -> str:
    return f"{format_gain(abs(goodness * scale.span))} in {scale.label}"


def describe_gain(gain: Estimate, scale: ScoreScale) -> str:
    """Describe a gain in goodness in the units of `scale`, as in "lowers the error by 0.012 (95% interval …)"."""
    size = gain.scaled(abs(scale.span))
    verb = "raises" if gain.value * scale.span >= 0 else "lowers"
    phrase = f"{verb} {scale.label} by {format_gain(abs(size.value))}"
    if gain.value == 0:
        phrase = f"leaves {scale.label} unchanged"
    if not gain.has_interval or gain.low == gain.high:
        return phrase
    low, high = format_gain(abs(size.low)), format_gain(abs(size.high))
    if gain.low < 0 < gain.high:
        return f"{phrase} (95% interval: {low} worse to {high} better)"
    return f"{phrase} (95% interval: {f'{low} to {high} better' if gain.low >= 0 else f'{high} to {low} worse'})"
