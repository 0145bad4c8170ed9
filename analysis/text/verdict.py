"""The answer in plain words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tierbench.analysis.findings import Evidence, Findings
from tierbench.analysis.gains.tiers import Comparison
from tierbench.analysis.inputs.context import DatasetInfo
from tierbench.analysis.scores.algorithms import standings
from tierbench.analysis.scores.prediction_scan import Measured
from tierbench.analysis.scores.tiers import representatives
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS
from tierbench.analysis.text.formatting import amount, change, times_as_long
from tierbench.analysis.text.sentences import omission_sentences
from tierbench.utils.formatting import count, duration, listing, rounded

_MOST_GROWTH = 100
_LEAST_SKILL = 0.01
_CLEARLY_FASTER = 2
_TIES = {"groups": "come in groups", "copies": "have copies", "time": "follow each other in time"}


@dataclass(frozen=True)
class Reason:
    """A sentence, and the `detail` that a hurried reader can skip."""

    text: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


@dataclass(frozen=True)
class Verdict:
    """The recommended tier, if there is one, with the reasons for it and whatever should give a reader pause."""

    tier: str | None
    headline: str
    reasons: tuple[Reason, ...]
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.headline, *map(str, self.reasons), *self.caveats])


def reach_verdict(findings: Findings) -> Verdict:
    evidence = findings.evidence
    if evidence is None:
        cause = "Every job failed." if len(findings.sample.rows) else "No dataset has a score from every tier."
        return Verdict(
            None, "There is no verdict yet.", (Reason(cause),), omission_sentences(findings.sample.omissions)
        )
    overall, caveats = evidence.overall, tuple(_caveats(findings, evidence))
    if len(overall.usable) == 1:
        headline = f"Only the {overall.choice} tier has results, so there is nothing to compare."
        return Verdict(None, headline, (Reason("A verdict needs results from two tiers or more."),), caveats)
    remarks = [*_certainty(findings, evidence), *_changes(evidence), *_short_cut(findings, evidence)]
    reasons = (*_trade_offs(evidence), *map(Reason, remarks))
    return Verdict(overall.choice, _headline(overall), reasons, caveats)


def _headline(overall: Comparison) -> str:
    choice, simplest = overall.choice, overall.usable[0]
    scope = "" if overall.has_intervals else " on these results"
    if choice == simplest:
        if overall.threat:
            return f"Use the {choice} tier for now: no higher tier is shown to pay."
        return f"The {choice} tier is enough{scope}."
    if overall.beats(choice, simplest):
        doubtful = overall.has_intervals and not overall.gain(choice, simplest).significant
        return f"The {choice} tier {'probably ' if doubtful else ''}pays{scope}."
    if better := [tier for tier in overall.usable if tier != simplest and overall.beats(tier, simplest)]:
        return f"Use the {choice} tier: unlike the {simplest} tier, it keeps up with the {better[-1]} tier{scope}."
    return f"Use the {choice} tier: it is the fastest, and no tier is shown to beat it{scope}."


def _trade_offs(evidence: Evidence) -> Iterator[Reason]:
    """What the choice buys over the tiers below it, and what the tiers above it would add."""
    overall, choice = evidence.overall, evidence.overall.choice
    place = overall.usable.index(choice)
    pairs = [(choice, lower) for lower in overall.usable[:place]]
    for tier, over in pairs + [(higher, choice) for higher in overall.usable[place + 1 :]]:
        times = f"{duration(overall.seconds[tier])} against {duration(overall.seconds[over])}"
        sentence = (
            f"Against the {over} tier, the {tier} tier {change(overall.gain(tier, over), overall.scale)} "
            f"and {times_as_long(overall.time_ratio(tier, over))}: {times}."
        )
        by_task = [change(task.gain(tier, over), task.scale) for task in evidence.tasks]
        yield Reason(sentence, f"By task, it {listing(by_task)}." if by_task else "")


def _certainty(findings: Findings, evidence: Evidence) -> Iterator[str]:
    overall, choice, simplest = evidence.overall, evidence.overall.choice, evidence.overall.usable[0]
    margin = amount(overall.margin, overall.scale)
    if not overall.has_intervals:
        yield _without_intervals(evidence)
    elif threat := overall.threat:
        most = amount(overall.gain(threat, choice).high, overall.scale)
        yield (
            f"The evidence cannot rule out a gain that matters ({margin}): the {threat} tier gains at most {most}. "
            f"{_to_settle(findings, overall, overall.growth_to_settle(threat))}"
        )
    elif choice != simplest and overall.beats(choice, simplest) and overall.gain(choice, simplest).low < overall.margin:
        yield f"Its gain over the {simplest} tier may yet be less than the {margin} that counts as practical."
    else:
        yield f"No other tier can be expected to gain the {margin} that counts as practical."


def _without_intervals(evidence: Evidence) -> str:
    overall, choice = evidence.overall, evidence.overall.choice
    if overall.datasets == 1:
        return "Without the test predictions there is no interval, so these differences may be chance."
    bounded = all(dataset.has_intervals for dataset in evidence.datasets)
    gains = [dataset.gain(rival, choice) for dataset in evidence.datasets for rival in overall.rivals(choice)]
    most = max(gain.high if bounded else gain.value for gain in gains)
    bound = f"another tier gains at most {amount(most, overall.scale)}" if most > 0 else "no other tier does better"
    return (
        f"On any one of these {overall.datasets} datasets, {bound}. They are too few to speak for others: "
        f"a test needs {count(FEWEST_FOR_TESTS - overall.datasets, 'more dataset')}."
    )


def _to_settle(findings: Findings, overall: Comparison, growth: float) -> str:
    unit = "datasets" if overall.datasets > 1 else "rows"
    if growth > _MOST_GROWTH:
        return f"Settling it would take more than {_MOST_GROWTH} times the {unit}."
    job = findings.sample.main.iloc[0]
    info = findings.dataset_infos.get(job["dataset"])
    have = overall.datasets if overall.datasets > 1 else info.rows if info else job["n_train"] + job["n_test"]
    if math.isnan(have):
        return f"About {rounded(growth, 2)} times the rows would settle it."
    needed = max(math.ceil(have * growth), have + 1)
    shown = rounded(needed, 2) if needed > 1.1 * have and needed >= 100 else f"{needed:,.0f}"
    return f"About {shown} {unit}, in place of {have:,.0f}, would settle it."


def _changes(evidence: Evidence) -> Iterator[str]:
    choice = evidence.overall.choice
    # A part of the study has less evidence than the whole, and that alone is no reason to choose otherwise.
    thin = [each for each in evidence.situations if _still_favours(each, choice)]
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
    if thin:
        yield f"The {choice} tier also leads for {listing([each.label for each in thin])}, but not beyond doubt."


def _still_favours(situation: Comparison, tier: str) -> bool:
    """Whether the situation's own choice is another tier, which `tier` leads by more than the margin."""
    return situation.choice != tier and situation.gain(tier, situation.choice).value > situation.margin


def _short_cut(findings: Findings, evidence: Evidence) -> Iterator[str]:
    """A tier is charged for all its algorithms, which can hide one that is both good and quick."""
    if not evidence.tests or findings.jobs.tier_level:
        return  # on a few datasets, one of many algorithms leads by luck
    choice, algorithms = evidence.overall.choice, standings(findings.sample.main)
    chosen = evidence.scores.main.where("tier", choice).rows
    goodness, seconds = chosen["goodness"].mean(), math.exp(chosen["log_seconds"].mean())
    others = algorithms[(algorithms["tier"] != choice) & (algorithms["datasets"] == len(chosen))]
    ahead = others[(others["goodness"] >= goodness) & (_CLEARLY_FASTER * others["seconds"] < seconds)]
    for best in ahead.nlargest(1, "goodness").itertuples():
        yield (
            f"Going by the averages, {best.algorithm} alone does at least as well as the {choice} tier, and "
            f"{times_as_long(best.seconds / seconds)}."
        )


def dependence_caveat(datasets: Sequence[DatasetInfo], measured: Measured) -> Iterator[str]:
    """For rows that are tied to each other in a way that the bootstrap did not follow."""
    for kind, tie in _TIES.items():
        tied = [info.name for info in datasets if info.dependence == kind]
        if names := [name for name in tied if kind == "time" or name not in measured.grouped]:
            yield f"The rows of {listing(names)} {tie}, so intervals from test rows may be too narrow."


def _caveats(findings: Findings, evidence: Evidence) -> Iterator[str]:
    overall, main = evidence.overall, findings.sample.main
    if max(overall.goodness.values()) < _LEAST_SKILL:
        yield "No tier predicts much better than chance."
    if left_out := findings.sample.left_out:
        yield f"This leaves out {count(len(left_out), 'dataset')} with missing results: {listing(left_out)}."
    if failures := int(main["failed"].sum()):
        yield f"{failures:,} of the {len(main):,} jobs behind this answer failed, and a failure scores as a guess."
    standing = representatives(main, findings.rule)
    if capped := list(standing.loc[standing["rows_used"] < standing["n_train"], "algorithm"].unique()):
        yield f"Only part of the training rows was used by {listing(capped)}."
    resampled = [info for each in evidence.resampled if (info := findings.dataset_infos.get(each.dataset))]
    yield from dependence_caveat(resampled, findings.measured)
    for rerun in evidence.reruns:
        other, tests = rerun.comparison, evidence.tests
        if other.choice != overall.choice:
            basis = "would be" if other.has_intervals else "on the averages alone would be"
            yield f"With {other.label}, the choice {basis} the {other.choice} tier."
        elif tests and rerun.manova:
            shown = rerun.manova.shows("tier", "goodness")
            if shown != tests.manova.shows("tier", "goodness"):
                yield f"With {other.label}, the difference in goodness {'becomes' if shown else 'is not'} significant."
