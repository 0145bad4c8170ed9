"""Sentences for a researcher: what the nets add, from how many rows a tier pays, and the result in APA style."""

from tierbench.analysis.gains.breakdown import PartGain
from tierbench.analysis.gains.learning import FEWEST_DRAWS, LearningCurve
from tierbench.analysis.stats.power import MOST_DATASETS, POWER, SampleSize
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, Manova
from tierbench.analysis.text.formatting import describe_gain, the_tier
from tierbench.utils.formatting import rounded


def part_sentence(part: PartGain, baseline: str) -> str:
    gain = describe_gain(part.change.gain, part.change.scale)
    if part.tier is None:
        return f"Against the best model that is no net, the best net {gain}."
    return f"Without {part.without}, {the_tier(part.tier)} {gain} against {the_tier(baseline)}."


def curve_sentence(curve: LearningCurve, datasets: int) -> str:
    """Return from about how many training rows a tier pays, or that the data do not tell."""
    tier, points, first = the_tier(curve.tier), curve.points, curve.pays_from
    rows, starts = [rounded(each.rows, 2) for each in points], f"{tier[0].upper()}{tier[1:]}"
    if curve.break_even and first and (last := curve.short_until) is not None:
        ends = f"it falls short at {rows[last]}, and is shown to pay at {rows[first]}"
        return f"{starts} pays from about {rounded(curve.break_even, 2)} training rows: {ends}."
    if first == 0:
        return f"{starts} pays already at about {rows[0]} training rows, the fewest that were tried."
    if all(each.gain.high <= curve.margin for each in points):
        return f"{starts} does not pay at any size up to about {rows[-1]} training rows."
    needs = (
        f" That takes {FEWEST_FOR_TESTS} datasets."
        if datasets > 1
        else f" That takes {FEWEST_DRAWS} repeats and the test predictions."
    )
    needs = "" if points[0].gain.has_interval else needs
    if first is None:
        return f"The data do not tell from how many rows {tier} pays, if it does.{needs}"
    return (
        f"{starts} pays at about {rows[first]} training rows. The data do not tell whether it does with fewer.{needs}"
    )


def sample_size_sentence(size: SampleSize) -> str:
    needed = f"over {MOST_DATASETS:,}" if size.needed >= MOST_DATASETS else f"about {size.needed:,}"
    return (
        f"For {the_tier(size.tier)}, it takes {needed} datasets to detect a gain of the margin with {POWER:.0%} power, "
        f"and this study has {size.datasets}."
    )


def apa_sentence(manova: Manova) -> str | None:
    """Return the test of tier as a paper would report it."""
    if (effect := manova.effect("tier")) is None:
        return None
    responses = [
        name
        for key, name in (("goodness", "goodness"), ("log_seconds", "log running time"))
        if "tier" not in manova.dropped[key]
    ]
    parts = []
    if (row := manova.pillai("tier")) and effect.effect_size is not None:
        parts += [
            f"Pillai's trace = {_bounded(row.statistic, 2)}",
            f"F({row.num_df:g}, {row.den_df:g}) = {row.approx_f:,.2f}",
        ]
    p = "p < .001" if effect.p < 0.001 else f"p = {_bounded(effect.p, 3)}"
    parts.append(p if effect.decided_by == "Pillai" else f"{p} (sign-flip test)")
    if effect.effect_size is not None:
        parts.append(f"partial η² = {_bounded(effect.effect_size, 2)}")
    return (
        f"A repeated-measures MANOVA of {manova.datasets} datasets showed {'a' if effect.significant else 'no'} "
        f"significant effect of tier on {' and '.join(responses)}, {', '.join(parts)}."
    )


def _bounded(value: float, decimals: int) -> str:
    """APA writes a number that cannot exceed 1 without its leading zero."""
    return f"{value:.{decimals}f}".removeprefix("0")
