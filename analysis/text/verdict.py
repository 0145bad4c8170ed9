"""The answer in plain words: which model, how much better, and how sure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.gains.tiers import Finding
from tierbench.analysis.inputs.context import DatasetInfo
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.scores.tiers import scoring_jobs
from tierbench.analysis.text.benefit import benefit_sentences, price_sentence
from tierbench.analysis.text.certainty import certainty_sentence, exception_sentences, gain_sentence
from tierbench.analysis.text.sentences import omission_sentences
from tierbench.utils.formatting import count, listing

_LEAST_SKILL = 0.01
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


def make_verdict(findings: Findings) -> Verdict:
    evidence, complete = findings.evidence, findings.complete
    if evidence is None:
        cause = "Every job failed." if len(complete.rows) else "No dataset has a score from every tier."
        return Verdict("There is no verdict yet.", (Reason(cause),), omission_sentences(complete.omissions))
    reasons = list(map(Reason, benefit_sentences(findings, evidence)))
    if evidence.overall.finding is Finding.NONE:
        reasons.append(Reason("To see whether a tier pays, run two tiers or more."))
    else:
        reasons.append(Reason(certainty_sentence(findings, evidence), gain_sentence(evidence)))
        reasons += map(Reason, [*exception_sentences(evidence), price_sentence(findings, evidence)])
    return Verdict(_headline(findings, evidence), tuple(reasons), tuple(_caveats(findings, evidence)))


def _headline(findings: Findings, evidence: TierEvidence) -> str:
    overall = evidence.overall
    tier, finding = f"the {overall.choice} tier", overall.finding
    model = tier if findings.jobs.tier_level else overall.recommended
    if not finding.favours_a_higher_tier:
        if max(overall.goodness.values()) < _LEAST_SKILL:
            return f"No model beats a guess. If you must have one, use {model}."
        if overall.datasets == len(evidence.intervals) and not any(each.beats_a_guess for each in evidence.intervals):
            return f"No model is shown to beat a guess. If you must have one, use {model}."
    subject = "it" if findings.jobs.tier_level else tier
    doubtful = "a higher tier" if overall.choice == overall.baseline else subject
    clauses = {
        Finding.PAYS: f"{subject} pays",
        Finding.PROBABLY_PAYS: f"{subject} probably pays",
        Finding.UNCLEAR: f"it is unclear whether {doubtful} pays",
        Finding.ENOUGH: f"{subject} is enough",
        Finding.NONE: f"only {tier} has results, so there is nothing to compare",
    }
    return f"Use {model}{' for now' if finding is Finding.UNCLEAR else ''}: {clauses[finding]}."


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
