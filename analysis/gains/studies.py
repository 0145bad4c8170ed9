"""Studies side by side: what each changes against the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from tierbench.analysis.api import check_rules, report_format
from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.gains.paired import Arm, Change, Outcome, paired_change
from tierbench.analysis.gains.pairing import ComparedStudy, Matched, Pairing, pair_jobs
from tierbench.analysis.report.tables import bounds
from tierbench.analysis.scores.tiers import TierScore, representatives
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS
from tierbench.analysis.text.formatting import amount, change, measure_name, times_as_long, unit_of
from tierbench.analysis.text.verdict import Reason, Verdict, dependence_caveat
from tierbench.utils.formatting import count, duration, listing
from tierbench.utils.output_folder import OutputFolder

_HEADLINES = {
    Outcome.BETTER: "The best model is better in {after} than in {before}.",
    Outcome.WORSE: "The best model is worse in {after} than in {before}.",
    Outcome.SAME: "The best model is as good in {after} as in {before}: there is no practical difference.",
    Outcome.UNCLEAR: "The best model is not shown to be better or worse in {after} than in {before}.",
    Outcome.UNTESTED: "Without the test predictions, nothing shows whether {after} is better than {before}.",
}
_GROUPS = {
    Outcome.BETTER: "better",
    Outcome.WORSE: "worse",
    Outcome.SAME: "no different in practice",
    Outcome.UNCLEAR: "not shown to differ",
}


@dataclass(frozen=True)
class Row:
    """The change for the `best` model, or for one `tier`, `algorithm` or `dataset`."""

    level: str
    name: str
    change: Change


@dataclass(frozen=True)
class Versus:
    """One study against the first."""

    before: str
    after: str
    answer: Verdict
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class StudyComparison:
    """Each study against the first. `table` has a row for the best model, and each tier, algorithm and dataset."""

    pairs: tuple[Versus, ...] = field(repr=False)
    margin: float = field(repr=False)
    verdict: str

    @property
    def table(self) -> pd.DataFrame:
        rows = [
            [
                *(pair.after, pair.before, row.level, row.name, step.datasets, measure_name(step.metric).lower()),
                *(*bounds(step.gain.scaled(unit_of(step.metric))), str(step.outcome(self.margin))),
                *(step.seconds_after, step.seconds_before, step.time_ratio),
            ]
            for pair in self.pairs
            for row in pair.rows
            for step in [row.change]
        ]
        columns = ["study", "against", "level", "name", "datasets", "measure", "difference", "ci_low", "ci_high"]
        return pd.DataFrame(rows, columns=[*columns, "outcome", "seconds", "seconds_against", "time_ratio"])

    def write(self, folder: str | Path, format: str = "html") -> Path:
        """Write `comparison.csv`, and the page as html, markdown or latex. Return the page's path."""
        from tierbench.analysis.report.files import write_comparison

        return write_comparison(self, OutputFolder(folder), report_format(format))


def compare_sides(sides: Sequence[ComparedStudy], tier_score: str, margin: float) -> StudyComparison:
    check_rules(tier_score, margin)
    pairs = tuple(_versus(sides[0], other, TierScore(tier_score), margin) for other in sides[1:])
    return StudyComparison(pairs, margin, "\n".join(str(pair.answer) for pair in pairs))


def _versus(first: ComparedStudy, second: ComparedStudy, rule: TierScore, margin: float) -> Versus:
    pairing = pair_jobs(first, second)
    if pairing.before.jobs.empty or pairing.before.jobs["ensemble"].all():
        causes = " ".join(pairing.left_out) or "No job on a full dataset has finished."
        raise AnalysisError(f"{first.label} and {second.label} have no results to pair. {causes}")
    rows = tuple(_rows(pairing, rule))
    best = rows[0].change
    times = f"{duration(best.seconds_after)} against {duration(best.seconds_before)}"
    reasons = [
        Reason(_differences(first, second)),
        Reason(
            f"For the model that cross-validation picks, {second.label} {change(best.gain, best.metric)}, "
            f"and finding it {times_as_long(best.time_ratio)}: {times}.",
            f"A difference matters from {amount(margin, best.metric)}.",
        ),
        *map(Reason, _by_outcome(rows, second.label, margin)),
        Reason(_scope(best.datasets)),
    ]
    headline = _HEADLINES[best.outcome(margin)].format(before=first.label, after=second.label)
    answer = Verdict(None, headline, tuple(reasons), tuple(_caveats(first, second, pairing)))
    return Versus(first.label, second.label, answer, rows)


def _rows(pairing: Pairing, rule: TierScore) -> Iterator[Row]:
    """The intervals of each level hold together."""
    jobs = pairing.before.jobs.sort_values(["tier_rank", "ensemble", "algorithm"])
    members = jobs[~jobs["ensemble"]]
    datasets = sorted(set(members["dataset"]))
    levels = {
        "best": ["best model"],
        "tier": members["tier"].unique(),
        "algorithm": jobs["algorithm"].unique(),
        "dataset": datasets if len(datasets) > 1 else [],
    }
    for level, names in levels.items():
        for name in names:
            before, after = (_arm(half, level, name, rule) for half in (pairing.before, pairing.after))
            yield Row(level, name, paired_change(before, after, len(names)))


def _arm(half: Matched, level: str, name: str, rule: TierScore) -> Arm:
    jobs = half.jobs if level == "best" else half.jobs[half.jobs[level] == name]
    if level == "algorithm":
        return Arm(jobs, jobs, half.measured)
    jobs = jobs[~jobs["ensemble"]]
    standing = representatives(jobs, rule) if level == "tier" else representatives(jobs.assign(tier=""), TierScore.BEST)
    return Arm(standing, jobs, half.measured)


def _differences(first: ComparedStudy, second: ComparedStudy) -> str:
    changed = [
        f"{name} ({value} in place of {first.choices[name]})"
        for name, value in second.choices.items()
        if first.choices.get(name, value) != value
    ]
    if not changed:
        return "The studies have the same settings, algorithms' code and library versions."
    return f"{second.label} differs in {listing(changed)}."


def _by_outcome(rows: Sequence[Row], label: str, margin: float) -> Iterator[str]:
    for level in ("tier", "algorithm"):
        outcomes = {row.name: row.change.outcome(margin) for row in rows if row.level == level}
        parts = [
            f"{words} for {listing(names)}"
            for outcome, words in _GROUPS.items()
            if (names := [name for name in outcomes if outcomes[name] is outcome])
        ]
        if parts and len(outcomes) > 1:
            yield f"By {level}, {label} is {'; '.join(parts)}."


def _scope(datasets: int) -> str:
    if datasets >= FEWEST_FOR_TESTS:
        return f"The intervals are across {datasets} paired datasets, and speak for others like them."
    return (
        f"The intervals come from the paired test rows of {count(datasets, 'dataset')}, and speak for these fitted "
        f"models only. A claim about other data needs {FEWEST_FOR_TESTS} datasets."
    )


def _caveats(first: ComparedStudy, second: ComparedStudy, pairing: Pairing) -> Iterator[str]:
    halves = ((first, pairing.before), (second, pairing.after))
    machines = [sorted(set(half.jobs["machine"]) - {""}) for _, half in halves]
    if len({*machines[0], *machines[1]}) > 1:
        where = [f"{side.label} ran on {listing(names)}" for (side, _), names in zip(halves, machines, strict=True)]
        yield f"The times do not compare, because the types of machine differ: {'; '.join(where)}."
    for side, half in halves:
        if failures := int(half.jobs["failed"].sum()):
            yield f"In {side.label}, {count(failures, 'job')} failed, and a failure scores as a guess."
    paired = set(pairing.before.jobs["dataset"])
    yield from dependence_caveat([info for info in first.datasets if info.name in paired], pairing.before.measured)
    yield from (f"Left out {note}" for note in pairing.left_out)
