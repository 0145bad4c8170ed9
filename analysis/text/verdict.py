"""The answer in plain words: which model, how much better, and how sure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.gains.money import MoneyComparison
from tierbench.analysis.gains.tiers import Finding, TierComparison
from tierbench.analysis.inputs.context import INCUMBENT, DatasetInfo
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.scores.tiers import scoring_jobs
from tierbench.analysis.text.benefit import benefit_sentences, price_sentence
from tierbench.analysis.text.certainty import certainty_sentence, exception_sentences, gain_sentence
from tierbench.analysis.text.formatting import describe_gain, the_model, the_tier
from tierbench.analysis.text.money import action_sentences, gain_clause, interval_sentence, simpler_sentence
from tierbench.analysis.text.sentences import omission_sentences
from tierbench.utils.formatting import count, listing

_LEAST_SKILL, _FAR_AHEAD = 0.01, 0.05
_DEPENDENCE = {"groups": "come in groups", "copies": "have copies", "time": "follow each other in time"}


@dataclass(frozen=True)
class Reason:
    """A sentence, and the `detail` that a hurried reader can skip."""

    text: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


@dataclass(frozen=True)
class Verdict:
    """The opening of a page: its headline, with the reasons and caveats."""

    headline: str
    reasons: tuple[Reason, ...]
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.headline, *map(str, self.reasons), *self.caveats])


_ONE_TIER = Reason("To see whether a tier pays, run two tiers or more.")


def make_verdict(findings: Findings) -> Verdict:
    evidence, complete = findings.evidence, findings.complete
    if evidence is None:
        cause = (
            "Every job failed."
            if len(complete.rows)
            else "No dataset has a score from every tier, with all its jobs run."
        )
        return Verdict("There is no verdict yet.", (Reason(cause),), omission_sentences(complete.omissions))
    money = evidence.only_money
    reasons = _money_reasons(findings, evidence, money) if money else _reasons(findings, evidence)
    return Verdict(_headline(findings, evidence), tuple(reasons), tuple(_caveats(findings, evidence)))


def _reasons(findings: Findings, evidence: TierEvidence) -> Iterator[Reason]:
    yield from map(Reason, benefit_sentences(findings, evidence))
    if evidence.overall.finding is Finding.NONE:
        yield _ONE_TIER
    else:
        yield Reason(certainty_sentence(findings, evidence), gain_sentence(evidence))
        yield from map(Reason, [*exception_sentences(evidence), price_sentence(findings, evidence)])


def _money_reasons(findings: Findings, evidence: TierEvidence, money: MoneyComparison) -> Iterator[Reason]:
    tiers, overall = money.tiers, evidence.overall
    yield from map(Reason, action_sentences(money, findings.dataset_infos.get(tiers.label)))
    if (tier := tiers.challenger) is None:
        yield _ONE_TIER
        return
    yield Reason(certainty_sentence(findings, evidence), interval_sentence(money))
    gain = describe_gain(overall.gain(tier, tiers.baseline), overall.scale)
    yield Reason(simpler_sentence(money), f"Against {the_tier(tiers.baseline)}, {the_tier(tier)} {gain}.")


def _headline(findings: Findings, evidence: TierEvidence) -> str:
    decisive, money = evidence.decisive, evidence.only_money
    finding, is_baseline = decisive.finding, decisive.choice == decisive.baseline
    model = the_tier(decisive.choice) if findings.jobs.tier_level else the_model(decisive.recommended)
    if not finding.favours_a_higher_tier and (useless := _nothing_beats_a_guess(evidence)):
        return f"{useless}. If you must have one, use {model}."
    if decisive.baseline == INCUMBENT:
        advice = "Keep the incumbent" if is_baseline else f"Replace the incumbent with {model}"
        subject, doubtful, enough = "the change", "a new model", "no new model gains enough"
    else:
        advice, subject = f"Use {model}", "it" if findings.jobs.tier_level else the_tier(decisive.choice)
        doubtful, enough = "a higher tier" if is_baseline else subject, f"{subject} is enough"
    clause = {
        Finding.PAYS: f"{subject} pays",
        Finding.PROBABLY_PAYS: f"{subject} probably pays",
        Finding.UNCLEAR: f"it is unclear whether {doubtful} pays",
        Finding.ENOUGH: enough,
        Finding.NONE: f"only {the_tier(decisive.choice)} has results, so there is nothing to compare",
    }[finding]
    if money and decisive.challenger:
        gain = gain_clause(money, decisive.winners[decisive.challenger] if is_baseline else "it")
        clause = f"{gain}, {'and' if finding is Finding.UNCLEAR else 'so'} {clause}"
    return f"{advice}{' for now' if finding is Finding.UNCLEAR else ''}: {clause}."


def _nothing_beats_a_guess(evidence: TierEvidence) -> str | None:
    overall = evidence.overall
    if money := evidence.only_money:
        if max(money.tiers.goodness.values()) > money.without_model + money.tiers.margin:
            return None
        blanket = f"acting on {'everyone' if money.blanket > 0 else 'no one'}"
        return f"No model does better than {blanket if money.prices.are_for_actions else 'a constant'}"
    if max(overall.goodness.values()) < _LEAST_SKILL:
        return "No model beats a guess"
    if overall.datasets == len(evidence.intervals) and not any(each.beats_a_guess for each in evidence.intervals):
        return "No model is shown to beat a guess"
    return None


def dependence_caveat(datasets: Sequence[DatasetInfo], scan: PredictionScan) -> Iterator[str]:
    """Warn of rows that depend on each other in a way that their saved predictions do not record."""
    for kind, phrase in _DEPENDENCE.items():
        if names := [info.name for info in datasets if info.dependence == kind and kind not in scan.ties[info.name]]:
            yield f"The rows of {listing(names)} {phrase}, so intervals from test rows may be too narrow."


def _caveats(findings: Findings, evidence: TierEvidence) -> Iterator[str]:
    main = findings.complete.main
    if left_out := findings.complete.left_out:
        yield f"This leaves out {count(len(left_out), 'dataset')} with missing results: {listing(left_out)}."
    if failures := int(main["failed"].sum()):
        yield f"{failures:,} of the {len(main):,} jobs behind this answer failed, and a failure scores as a guess."
    scoring = scoring_jobs(main, findings.tier_score)
    if capped := list(scoring.loc[scoring["rows_used"] < scoring["n_train"], "algorithm"].unique()):
        yield f"Only part of the training rows was used by {listing(capped)}."
    if evidence.has_few_datasets:
        infos = [info for each in evidence.intervals if (info := findings.dataset_infos.get(each.dataset))]
        yield from dependence_caveat(infos, findings.scan)
    if unweighted := [
        info.name for info in (findings.context.algorithms if findings.context else ()) if info.ignores_weights
    ]:
        yield f"Weights were left out of fitting {listing(unweighted)}, which cannot take them, but not of scoring."
    if unpriced := list(dict.fromkeys(name for money in evidence.money.values() for name in money.unpriced)):
        yield f"The money leaves out {listing(unpriced)}, for lack of test or out-of-fold predictions on some split."
    if suspects := [each.label for each in evidence.each_dataset if _incumbent_is_far_ahead(each)]:
        yield (
            f"On {listing(suspects)}, the incumbent is far ahead of every new model, as it would be if it was fitted "
            "on these rows. Unless it knows more than the table does, compare on rows that it has not seen."
        )


def _incumbent_is_far_ahead(dataset: TierComparison) -> bool:
    if dataset.baseline != INCUMBENT or dataset.most_promising is None:
        return False
    gains = [dataset.gain(tier) for tier in dataset.finished_tiers[1:]]
    return all(gain.value < -_FAR_AHEAD and (gain.high < 0 or not gain.has_interval) for gain in gains)
