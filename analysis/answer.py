"""The answer for programs, as `answer.json` holds it."""

from typing import TypedDict

from tierbench.analysis.findings import Findings
from tierbench.analysis.gains.tiers import Finding


class Answer(TypedDict):
    """The report's first screen. What does not apply is None.

    Attributes:
        recommended: The algorithm to use. A table of tiers names none.
        tier: Its tier.
        baseline: The winner of the simplest tier, or in a table of tiers that tier.
        finding: "pays", "probably_pays", "unclear", "enough", or "none" where there is nothing to compare.
        gain: The gain in goodness over the baseline that the finding rests on.
        low, high: Its 95% interval.
        headline: The sentence that the report opens with.
    """

    recommended: str | None
    tier: str | None
    baseline: str | None
    finding: str
    gain: float | None
    low: float | None
    high: float | None
    headline: str


def make_answer(findings: Findings, headline: str) -> Answer:
    overall = findings.evidence.overall if findings.evidence else None
    gain = overall.gain(overall.challenger) if overall and overall.challenger else None
    return Answer(
        recommended=overall.recommended if overall and not findings.jobs.tier_level else None,
        tier=overall.choice if overall else None,
        baseline=overall.winners[overall.baseline] if overall and gain else None,
        finding=str(overall.finding if overall else Finding.NONE),
        gain=gain.value if gain else None,
        low=gain.low if gain and gain.has_interval else None,
        high=gain.high if gain and gain.has_interval else None,
        headline=headline,
    )
