"""How sure a finding is, what would settle it, and where it does not hold."""

import math
from collections.abc import Iterator

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.gains.tiers import Finding
from tierbench.analysis.inputs.context import INCUMBENT, DatasetInfo
from tierbench.analysis.scores.shortages import Shortage
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS
from tierbench.analysis.text.formatting import describe_gain, describe_size, the_tier
from tierbench.utils.formatting import count, listing, rounded

_MOST_GROWTH = 100
_SETTLED = {
    Finding.PAYS: "The gain is clear: even at its smallest, it is large enough to matter.",
    Finding.PROBABLY_PAYS: "Some gain is clear. It is probably large enough to matter, but it may fall short.",
    Finding.ENOUGH: "This is clear: even at its largest, no {rival}'s gain is large enough to matter.",
}


def certainty_sentence(findings: Findings, evidence: TierEvidence) -> str:
    """Return how sure the finding is and, if it is unclear, what more evidence would settle it."""
    overall = evidence.decisive
    rival = "new model" if overall.baseline == INCUMBENT else "higher tier"
    if overall.finding in _SETTLED:
        return _SETTLED[overall.finding].format(rival=rival)
    if overall.has_intervals:
        return f"The data cannot tell whether a {rival} gains enough to matter. {_to_settle(findings, evidence)}"
    if overall.datasets > 1:
        more = count(FEWEST_FOR_TESTS - overall.datasets, "more dataset")
        return f"These {overall.datasets} datasets are too few to speak for others: that takes {more}."
    if not evidence.intervals:
        return "The differences may be chance. Telling that takes the test predictions, which a study folder has."
    dataset = evidence.intervals[0]
    if dataset.shortage:
        return shortage_sentence(dataset.shortage, findings.dataset_infos.get(dataset.dataset))
    return "The differences may be chance: they come from a handful of test rows, and more rows would settle it."


def shortage_sentence(shortage: Shortage, info: DatasetInfo | None) -> str:
    """Return why no interval can be trusted, with the count."""
    found, start, end = shortage.found, "Any difference may be chance", f"and it takes {shortage.needed} to tell"
    if shortage.kind == "tail":
        decide = "row decides" if found == 1 else f"{found} rows decide"
        return f"{start}: the most extreme {decide} every score. More rows, or the target's logarithm, would settle it."
    what = count(found, shortage.kind)
    if shortage.kind == "class":
        noun = {"groups": "group", "copies": "different row"}.get(str(info and info.dependence), "row")
        named = f"in which “{info.target}” is “{info.classes[shortage.label]}”" if info else "of one class"
        what = f"{count(found, noun)} {named}"
        if info and info.class_rows and (rows := info.class_rows[shortage.label]) < shortage.needed:
            return f"{start}: the table has only {count(rows, 'row')} {named}, {end}."
    return f"{start}: only {what} could be tested, {end}."


def gain_sentence(evidence: TierEvidence) -> str:
    """Return the gain that the finding rests on, with its interval and the margin."""
    overall, tier = evidence.overall, str(evidence.overall.challenger)
    gain = describe_gain(overall.gain(tier), overall.scale)
    by_task = [describe_gain(task.gain(tier, overall.baseline), task.scale) for task in evidence.tasks]
    return (
        f"Against {the_tier(overall.baseline)}, the {tier} tier {gain}. "
        f"{f'By task, it {listing(by_task)}. ' if by_task else ''}"
        f"A gain matters from {describe_size(overall.margin, overall.scale)}."
    )


def exception_sentences(evidence: TierEvidence) -> Iterator[str]:
    """Yield the datasets on which the finding hangs, and the situations in which another is clear."""
    overall = evidence.overall
    if influence := evidence.influence:
        subject = "This" if influence.over == overall.baseline else f"Its lead over {the_tier(influence.over)}"
        yield (
            f"{subject} hangs on {listing(influence.datasets)}. On the other datasets, the {overall.challenger} tier "
            f"{describe_gain(influence.gain, overall.scale)}."
        )
    clear: dict[str, list[str]] = {}
    for each in evidence.situations:
        if each.finding in (Finding.PAYS, Finding.ENOUGH) and each.finding is not overall.finding:
            claim = f"{the_tier(each.choice)} {'pays' if each.finding is Finding.PAYS else 'is enough'}"
            clear.setdefault(claim, []).append(each.label)
    for claim, labels in clear.items():
        yield f"For {listing(labels)}, it is clear that {claim}."


def _to_settle(findings: Findings, evidence: TierEvidence) -> str:
    overall, tier = evidence.decisive, str(evidence.decisive.challenger)
    growth = overall.growth_to_settle(tier if overall.gain(tier).high > overall.margin else str(overall.most_promising))
    unit = "datasets" if overall.datasets > 1 else "rows"
    if growth > _MOST_GROWTH:
        return f"Settling it would take more than {_MOST_GROWTH} times the {unit}."
    job = findings.complete.main.iloc[0]
    info = findings.dataset_infos.get(job["dataset"])
    have = overall.datasets if overall.datasets > 1 else info.rows if info else job["n_train"] + job["n_test"]
    if math.isnan(have):
        return f"About {rounded(growth, 2)} times the rows would settle it."
    needed = max(math.ceil(have * growth), have + 1)
    shown = rounded(needed, 2) if needed > 1.1 * have and needed >= 100 else f"{needed:,.0f}"
    return f"About {shown} {unit}, in place of {have:,.0f}, would settle it."
