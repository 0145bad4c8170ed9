"""The answer for programs, as `answer.json` holds it."""

from typing import TypedDict

from tierbench.analysis.findings import Findings
from tierbench.analysis.gains.money import MoneyComparison
from tierbench.analysis.gains.tiers import Finding
from tierbench.analysis.stats.results import Estimate


class Money(TypedDict):
    """Amounts for each 1,000 rows. What does not apply is None.

    Attributes:
        model: The model whose gain this is: the recommended one, or else the baseline's challenger.
        gain, low, high: What it earns more than the baseline, and the 95% interval of that.
        profit: What the recommended model earns. With costs of errors, that is negative.
        threshold, share: The probability above which it acts, and the share of the rows that it acts on.
        offset: What it adds to its predictions of a number.
    """

    model: str | None
    gain: float | None
    low: float | None
    high: float | None
    profit: float
    threshold: float | None
    share: float | None
    offset: float | None


class Answer(TypedDict):
    """The report's first screen. What does not apply is None.

    Attributes:
        recommended: The algorithm to use. A table of tiers names none.
        tier: Its tier.
        baseline: The winner of the simplest tier, or the incumbent, or in a table of tiers that tier.
        finding: "pays", "probably_pays", "unclear", "enough", or "none" where there is nothing to compare.
        gain: The gain in goodness over the baseline that the finding rests on.
        low, high: Its 95% interval.
        headline: The sentence that the report opens with.
        money: With prices, what the models earn. The recommendation and the finding then follow that.
    """

    recommended: str | None
    tier: str | None
    baseline: str | None
    finding: str
    gain: float | None
    low: float | None
    high: float | None
    headline: str
    money: Money | None


def make_answer(findings: Findings, headline: str) -> Answer:
    if (evidence := findings.evidence) is None:
        return Answer(
            recommended=None, tier=None, baseline=None, finding=str(Finding.NONE),
            gain=None, low=None, high=None, headline=headline, money=None,
        )  # fmt: skip
    decisive = evidence.decisive
    tier = decisive.challenger
    gain, low, high = _bounds(evidence.overall.gain(tier, decisive.baseline) if tier else None)
    return Answer(
        recommended=None if findings.jobs.tier_level else decisive.recommended,
        tier=decisive.choice,
        baseline=decisive.winners[decisive.baseline] if tier else None,
        finding=str(decisive.finding),
        gain=gain,
        low=low,
        high=high,
        headline=headline,
        money=_money(evidence.only_money) if evidence.only_money else None,
    )


def _money(money: MoneyComparison) -> Money:
    tiers, acts = money.tiers, money.prices.are_for_actions
    model, chosen = tiers.winners[tiers.challenger] if tiers.challenger else None, money.models[str(tiers.recommended)]
    gain, low, high = _bounds(money.models[model].gain if model else None)
    return Money(
        model=model,
        gain=gain,
        low=low,
        high=high,
        profit=chosen.profit.value,
        threshold=chosen.policy.threshold,
        share=chosen.share if acts else None,
        offset=None if acts else chosen.policy.offset,
    )


def _bounds(gain: Estimate | None) -> tuple[float | None, float | None, float | None]:
    if gain is None:
        return None, None, None
    return (gain.value, gain.low, gain.high) if gain.has_interval else (gain.value, None, None)
