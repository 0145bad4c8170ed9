"""A sentence for each test, shared by the terminal and the report."""

from tierbench.analysis.findings import Findings
from tierbench.analysis.gains.ensembles import Ensemble
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, Manova
from tierbench.analysis.text.formatting import RESPONSE_NAMES, change, p_clause, times_as_long
from tierbench.utils.formatting import number


def why_no_manova(findings: Findings) -> str:
    datasets = len(findings.sample.datasets)
    if findings.evidence is None:
        return "There is no MANOVA, because no dataset has results to compare."
    if len(findings.sample.tiers) < 2:
        return "There is no MANOVA, because it compares tiers and only one has results."
    reason = f"There is no MANOVA: it needs {FEWEST_FOR_TESTS} datasets, and this study has {datasets}."
    if findings.evidence.resampled:
        return f"{reason} The intervals come from a paired bootstrap of the test rows, and speak for these models only."
    return reason


def ensemble_sentence(ensemble: Ensemble) -> str:
    step = ensemble.change
    rival = ensemble.rivals[0] if len(ensemble.rivals) == 1 else "its best member"
    return f"Against {rival}, {ensemble.name} {change(step.gain, step.metric)} and {times_as_long(step.time_ratio)}."


def model_sentence(manova: Manova) -> str:
    model = "1 (no factors)" if manova.model == "1" else manova.model
    return (
        f"Model between the {manova.datasets} datasets: {model}, because {manova.model_reason}. "
        f"{manova.decision_reason}"
    )


def tier_sentence(manova: Manova) -> str:
    """The omnibus test of tier, and if it is significant, which response is behind it."""
    effect = manova.effect("tier")
    if effect is None:
        return "Tier cannot be tested, because its differences are the same on every dataset."
    if not effect.significant:
        return f"The tiers are not shown to differ in goodness and time taken together ({p_clause(effect.p)})."
    parts = [
        f"{name} {'differs' if manova.shows('tier', response) else 'is not shown to differ'} "
        f"({p_clause(row.corrected_p)}, partial η² {number(row.partial_eta2, 2)})"
        for response, name in RESPONSE_NAMES.items()
        if (row := manova.follow_up("tier", response))
    ]
    return f"The tiers differ ({p_clause(effect.p)}). Taken alone, {', and '.join(parts)}."
