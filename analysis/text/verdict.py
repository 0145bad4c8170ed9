"""The answer in plain words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.gains.tiers import TierComparison
from tierbench.analysis.inputs.context import DatasetInfo
from tierbench.analysis.scores.algorithms import algorithm_scores
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.scores.tiers import scoring_jobs
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS
from tierbench.analysis.text.formatting import describe_gain, describe_size, times_as_long
from tierbench.analysis.text.sentences import omission_sentences
from tierbench.utils.formatting import count, duration, listing, rounded

_MOST_GROWTH = 100
_LEAST_SKILL = 0.01
_CLEARLY_FASTER = 2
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
    """The recommended tier, if there is one, with the reasons and caveats."""

    tier: str | None
    headline: str
    reasons: tuple[Reason, ...]
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.headline, *map(str, self.reasons), *self.caveats])


def make_verdict(findings: Findings) -> Verdict:
    evidence, complete = findings.evidence, findings.complete
    if evidence is None:
        cause = "Every job failed." if len(complete.rows) else "No dataset has a score from every tier."
        return Verdict(None, "There is no verdict yet.", (Reason(cause),), omission_sentences(complete.omissions))
    overall, caveats = evidence.overall, tuple(_caveats(findings, evidence))
    if len(overall.finished_tiers) == 1:
        headline = f"Only the {overall.choice} tier has results, so there is nothing to compare."
        return Verdict(None, headline, (Reason("A verdict needs results from two tiers or more."),), caveats)
    remarks = chain(_certainty(findings, evidence), _choice_changes(evidence), _quick_alternative(findings, evidence))
    reasons = (*_trade_offs(evidence), *map(Reason, remarks))
    return Verdict(overall.choice, _headline(overall), reasons, caveats)


def _headline(overall: TierComparison) -> str:
    choice, simplest = overall.choice, overall.finished_tiers[0]
    scope = "" if overall.has_intervals else " on these results"
    if choice == simplest:
        if overall.undecided_rival:
            return f"Use the {choice} tier for now: no higher tier is shown to pay."
        return f"The {choice} tier is enough{scope}."
    if overall.beats(choice, simplest):
        doubtful = overall.has_intervals and not overall.gain(choice, simplest).significant
        return f"The {choice} tier {'probably ' if doubtful else ''}pays{scope}."
    if better := [tier for tier in overall.finished_tiers if tier != simplest and overall.beats(tier, simplest)]:
        return f"Use the {choice} tier: unlike the {simplest} tier, it keeps up with the {better[-1]} tier{scope}."
    return f"Use the {choice} tier: it is the fastest, and no tier is shown to beat it{scope}."


def _trade_offs(evidence: TierEvidence) -> Iterator[Reason]:
    """Describe what the choice gains over the tiers below it, and what the tiers above it would add."""
    overall, choice = evidence.overall, evidence.overall.choice
    place = overall.finished_tiers.index(choice)
    pairs = [(choice, lower) for lower in overall.finished_tiers[:place]]
    for tier, over in pairs + [(higher, choice) for higher in overall.finished_tiers[place + 1 :]]:
        times = f"{duration(overall.seconds[tier])} against {duration(overall.seconds[over])}"
        sentence = (
            f"Against the {over} tier, the {tier} tier {describe_gain(overall.gain(tier, over), overall.scale)} "
            f"and {times_as_long(overall.time_ratio(tier, over))}: {times}."
        )
        by_task = [describe_gain(task.gain(tier, over), task.scale) for task in evidence.tasks]
        yield Reason(sentence, f"By task, it {listing(by_task)}." if by_task else "")


def _certainty(findings: Findings, evidence: TierEvidence) -> Iterator[str]:
    overall, choice, simplest = evidence.overall, evidence.overall.choice, evidence.overall.finished_tiers[0]
    margin = describe_size(overall.margin, overall.scale)
    if not overall.has_intervals:
        yield _without_intervals(evidence)
    elif rival := overall.undecided_rival:
        most = describe_size(overall.gain(rival, choice).high, overall.scale)
        yield (
            f"The evidence cannot rule out a gain that matters ({margin}): the {rival} tier gains at most {most}. "
            f"{_to_settle(findings, overall, overall.growth_to_settle(rival))}"
        )
    elif choice != simplest and overall.beats(choice, simplest) and overall.gain(choice, simplest).low < overall.margin:
        yield f"Its gain over the {simplest} tier may yet be less than the {margin} that counts as practical."
    else:
        yield f"No other tier can be expected to gain the {margin} that counts as practical."


def _without_intervals(evidence: TierEvidence) -> str:
    overall, choice = evidence.overall, evidence.overall.choice
    if overall.datasets == 1:
        return "Without the test predictions there is no interval, so these differences may be chance."
    bounded = all(dataset.has_intervals for dataset in evidence.datasets)
    gains = [dataset.gain(rival, choice) for dataset in evidence.datasets for rival in overall.rivals(choice)]
    most = max(gain.high if bounded else gain.value for gain in gains)
    size = describe_size(most, overall.scale)
    bound = f"another tier gains at most {size}" if most > 0 else "no other tier does better"
    return (
        f"On any one of these {overall.datasets} datasets, {bound}. They are too few to speak for others: "
        f"a test needs {count(FEWEST_FOR_TESTS - overall.datasets, 'more dataset')}."
    )


def _to_settle(findings: Findings, overall: TierComparison, growth: float) -> str:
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


def _choice_changes(evidence: TierEvidence) -> Iterator[str]:
    choice = evidence.overall.choice
    # A part of the study has less evidence than the whole, and that alone is no reason to choose otherwise.
    uncertain = [each for each in evidence.situations if _still_favours(each, choice)]
    situations = [each for each in evidence.situations if not _still_favours(each, choice)]
    elsewhere = [
        f"{tier} for {listing(labels)}"
        for tier in evidence.overall.tiers
        if tier != choice and (labels := [each.label for each in situations if each.choice == tier])
    ]
    if elsewhere:
        tested = all(each.has_intervals for each in situations if each.choice != choice)
        yield f"{'The' if tested else 'Going by the averages, the'} choice changes to {', and to '.join(elsewhere)}."
    elif situations:
        yield f"The choice is the same for {listing([each.label for each in situations])}."
    if uncertain:
        yield f"The {choice} tier also leads for {listing([each.label for each in uncertain])}, but not beyond doubt."


def _still_favours(situation: TierComparison, tier: str) -> bool:
    """Return whether the situation chooses another tier, although `tier` leads it by more than the margin."""
    return situation.choice != tier and situation.gain(tier, situation.choice).value > situation.margin


def _quick_alternative(findings: Findings, evidence: TierEvidence) -> Iterator[str]:
    """Name an algorithm that is both good and quick, which the time of its whole tier would hide."""
    if not evidence.tests or findings.jobs.tier_level:
        return  # On a few datasets, one of many algorithms would lead by chance.
    choice, algorithms = evidence.overall.choice, algorithm_scores(findings.complete.main)
    chosen = evidence.scores.main.where("tier", choice).rows
    goodness, seconds = chosen["goodness"].mean(), math.exp(chosen["log_seconds"].mean())
    others = algorithms[(algorithms["tier"] != choice) & (algorithms["datasets"] == len(chosen))]
    ahead = others[(others["goodness"] >= goodness) & (_CLEARLY_FASTER * others["seconds"] < seconds)]
    for best in ahead.nlargest(1, "goodness").itertuples():
        yield (
            f"Going by the averages, {best.algorithm} alone does at least as well as the {choice} tier, and "
            f"{times_as_long(best.seconds / seconds)}."
        )


def dependence_caveat(datasets: Sequence[DatasetInfo], scan: PredictionScan) -> Iterator[str]:
    """Warn of rows that depend on each other in a way that the bootstrap did not allow for."""
    for kind, phrase in _DEPENDENCE.items():
        tied = [info.name for info in datasets if info.dependence == kind]
        if names := [name for name in tied if kind == "time" or name not in scan.grouped]:
            yield f"The rows of {listing(names)} {phrase}, so intervals from test rows may be too narrow."


def _caveats(findings: Findings, evidence: TierEvidence) -> Iterator[str]:
    overall, main = evidence.overall, findings.complete.main
    if max(overall.goodness.values()) < _LEAST_SKILL:
        yield "No tier predicts much better than chance."
    if left_out := findings.complete.left_out:
        yield f"This leaves out {count(len(left_out), 'dataset')} with missing results: {listing(left_out)}."
    if failures := int(main["failed"].sum()):
        yield f"{failures:,} of the {len(main):,} jobs behind this answer failed, and a failure scores as a guess."
    scoring = scoring_jobs(main, findings.tier_score)
    if capped := list(scoring.loc[scoring["rows_used"] < scoring["n_train"], "algorithm"].unique()):
        yield f"Only part of the training rows was used by {listing(capped)}."
    bootstrap = [info for each in evidence.bootstraps if (info := findings.dataset_infos.get(each.dataset))]
    yield from dependence_caveat(bootstrap, findings.scan)
    for check in evidence.sensitivity:
        other, tests = check.comparison, evidence.tests
        if other.choice != overall.choice:
            basis = "would be" if other.has_intervals else "on the averages alone would be"
            yield f"With {other.label}, the choice {basis} the {other.choice} tier."
        elif tests and check.manova:
            shown = check.manova.is_significant("tier", "goodness")
            if shown != tests.manova.is_significant("tier", "goodness"):
                yield f"With {other.label}, the difference in goodness {'becomes' if shown else 'is not'} significant."
