"""Sentences on the tests and on what is left out, shared by the terminal and the report."""

from collections.abc import Iterable

from tierbench.analysis.findings import Findings
from tierbench.analysis.gains.paired import EnsembleGain
from tierbench.analysis.inputs.complete_jobs import Omission
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, Manova
from tierbench.analysis.text.formatting import RESPONSE_NAMES, describe_gain, p_clause, times_as_long
from tierbench.utils.formatting import listing, number

_OMISSIONS = {
    "unscored_tier": "The {what} tier is left out: none of its jobs has a score.",
    "ungrouped": "Left out because the chosen tiers do not name them: {what}.",
    "not_run": "Left out because some jobs have not run: {what}.",
    "no_score": "Left out because a whole tier has no score there: {what}.",
    "draws_only": "The mean of the draws stands in for a run on all the data: {what}.",
    "skipped": "Left out of the tier scores: {what} skipped or without a score.",
    "other_test_rows": "{what}: its test rows differ, as they do with another seed or scored_rows.",
    "other_data": "{what}: the name is the same, but the rows, columns or target differ.",
    "unpaired_dataset": "{what}: only {study} has these data.",
    "unpaired_datasets": "{what}: only {study} has them.",
    "unpaired_results": "{what}: only {study} has results.",
    "unpaired_jobs": "{what} of {study}: the other study skipped them, or has not run them.",
}


def omission_sentences(omissions: Iterable[Omission]) -> tuple[str, ...]:
    return tuple(_OMISSIONS[each.cause].format(what=each.what, study=each.study) for each in omissions)


def why_no_manova(findings: Findings) -> str:
    datasets = len(findings.complete.datasets)
    if findings.evidence is None:
        return "There is no MANOVA, because no dataset has results to compare."
    if len(findings.complete.tiers) < 2:
        return "There is no MANOVA, because it compares tiers and only one has results."
    reason = f"There is no MANOVA: it needs {FEWEST_FOR_TESTS} datasets, and this study has {datasets}."
    if any(each.has_intervals for each in findings.evidence.each_dataset):
        return f"{reason} The intervals come from the test rows, and speak for these data only."
    return reason


def ensemble_sentence(ensemble: EnsembleGain) -> str:
    gain = describe_gain(ensemble.change.gain, ensemble.change.scale)
    rival = ensemble.rivals[0] if len(ensemble.rivals) == 1 else "its best member"
    return f"Against {rival}, {ensemble.name} {gain} and {times_as_long(ensemble.change.time_ratio)}."


def model_sentence(manova: Manova) -> str:
    """Return the MANOVA's model, the test that decides, and what could not be tested."""
    model, doubt = "1 (no factors)" if manova.model == "1" else manova.model, manova.pillai_doubt
    parts = [
        f"Model between the {manova.datasets} datasets: {model}, because {manova.model_reason}.",
        f"The sign-flip test decides, because {doubt}." if doubt else "Pillai's trace decides.",
    ]
    for response, name in RESPONSE_NAMES.items():
        if dropped := manova.dropped[response]:
            everywhere = all(effect.effect in dropped for effect in manova.effects)
            where = "every test" if everywhere else f"the tests of {listing(dropped)}"
            parts.append(f"{name.capitalize()} is dropped from {where}: it is constant across datasets.")
    if singular := listing(manova.singular):
        parts.append(f"The error matrix is singular or nearly so, leaving only the sign-flip test for {singular}.")
    return " ".join(parts)


def tier_sentence(manova: Manova) -> str:
    """Describe the omnibus test of tier, and if it is significant, which response is behind it."""
    effect = manova.effect("tier")
    if effect is None:
        return "Tier cannot be tested, because its differences are the same on every dataset."
    if not effect.significant:
        return f"The tiers are not shown to differ in goodness and time taken together ({p_clause(effect.p)})."
    parts = [
        f"{name} {'differs' if manova.is_significant('tier', response) else 'is not shown to differ'} "
        f"({p_clause(row.corrected_p)}, partial η² {number(row.partial_eta2, 2)})"
        for response, name in RESPONSE_NAMES.items()
        if (row := manova.follow_up("tier", response))
    ]
    return f"The tiers differ ({p_clause(effect.p)}). Taken alone, {', and '.join(parts)}."
