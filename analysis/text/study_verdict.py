"""The answer, in plain words, to whether one study is better than another."""

from collections.abc import Iterator

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.gains.paired import GainOutcome
from tierbench.analysis.gains.studies import ComparedStudy, StudyPair
from tierbench.analysis.inputs.results import machine_types
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS
from tierbench.analysis.text.certainty import shortage_sentence
from tierbench.analysis.text.formatting import describe_gain, describe_size, times_as_long
from tierbench.analysis.text.sentences import omission_sentences
from tierbench.analysis.text.verdict import Reason, Verdict, dependence_caveat
from tierbench.utils.formatting import count, duration, listing, number

_HEADLINES = {
    GainOutcome.BETTER: "{model} is better in {after} than in {before}.",
    GainOutcome.WORSE: "{model} is worse in {after} than in {before}.",
    GainOutcome.NEGLIGIBLE: "{model} is as good in {after} as in {before}: there is no practical difference.",
    GainOutcome.UNCLEAR: "{model} is not shown to be better or worse in {after} than in {before}.",
    GainOutcome.UNTESTED: "Without the test predictions, nothing shows whether {after} is better than {before}.",
}
_GROUPS = {
    GainOutcome.BETTER: "better",
    GainOutcome.WORSE: "worse",
    GainOutcome.NEGLIGIBLE: "no different in practice",
    GainOutcome.UNCLEAR: "not shown to differ",
}


def study_verdict(pair: StudyPair, margin: float) -> Verdict:
    """Return the verdict on one study against the first, or raise an error that says why nothing could be paired."""
    first, second = pair.before.study, pair.after.study
    if not pair.changes:
        causes = " ".join(omission_sentences(pair.omissions)) or "No job on a full dataset has finished."
        raise AnalysisError(f"{first.label} and {second.label} have no results to pair. {causes}")
    (best,) = pair.changes["best"].values()
    times = f"{duration(best.seconds_after)} against {duration(best.seconds_before)}"
    scores = [
        f"{number(score)} with {half.recommended[None]} in {half.study.label}"
        for score, half in zip(best.scores, (pair.before, pair.after), strict=True)
    ]
    reasons = [
        Reason(_differences(first, second)),
        Reason(
            f"{best.scale.label[0].upper()}{best.scale.label[1:]} goes from {scores[0]} to {scores[1]}. "
            f"So {second.label} {describe_gain(best.gain, best.scale)}, "
            f"and its model {times_as_long(best.time_ratio)}: {times}.",
            f"A difference matters from {describe_size(margin, best.scale)}.",
        ),
        *map(Reason, _by_outcome(pair, margin)),
        Reason(_scope(best.datasets)),
    ]
    old, new = pair.before.recommended[None], pair.after.recommended[None]
    model = f"The best model, {new}," if old == new else f"The best model, {new} in place of {old},"
    headline = _HEADLINES[best.outcome(margin)].format(model=model, before=first.label, after=second.label)
    return Verdict(headline, tuple(reasons), tuple(_caveats(pair)))


def _differences(first: ComparedStudy, second: ComparedStudy) -> str:
    changed = [
        f"{name} ({value} in place of {first.choices[name]})"
        for name, value in second.choices.items()
        if first.choices.get(name, value) != value
    ]
    if not changed:
        return "The studies have the same settings, algorithms' code and library versions."
    return f"{second.label} differs in {listing(changed)}."


def _by_outcome(pair: StudyPair, margin: float) -> Iterator[str]:
    for level in ("tier", "algorithm"):
        outcomes = {name: each.outcome(margin) for name, each in pair.changes[level].items()}
        parts = [
            f"{words} for {listing(names)}"
            for outcome, words in _GROUPS.items()
            if (names := [name for name in outcomes if outcomes[name] is outcome])
        ]
        if parts and len(outcomes) > 1:
            yield f"By {level}, {pair.after.study.label} is {'; '.join(parts)}."


def _scope(datasets: int) -> str:
    if datasets >= FEWEST_FOR_TESTS:
        return f"The intervals are across {datasets} paired datasets, and speak for others like them."
    return (
        f"The intervals come from the paired test rows of {count(datasets, 'dataset')}, and speak for these fitted "
        f"models only. A claim about other data needs {FEWEST_FOR_TESTS} datasets."
    )


def _caveats(pair: StudyPair) -> Iterator[str]:
    before, halves = pair.before, (pair.before, pair.after)
    if len({name for half in halves for name in machine_types(half.jobs)}) > 1:
        where = [f"{half.study.label} ran on {listing(machine_types(half.jobs))}" for half in halves]
        yield f"The times do not compare, because the types of machine differ: {'; '.join(where)}."
    for half in halves:
        if failures := int(half.jobs["failed"].sum()):
            yield f"In {half.study.label}, {count(failures, 'job')} failed, and a failure scores as a guess."
    paired, infos = set(before.jobs["dataset"]), {info.name: info for info in before.study.datasets}
    for name in sorted(paired & before.scan.shortages.keys()):
        yield f"{name} has no interval. {shortage_sentence(before.scan.shortages[name], infos.get(name))}"
    yield from dependence_caveat([info for info in before.study.datasets if info.name in paired], before.scan)
    yield from (f"Left out {sentence}" for sentence in omission_sentences(pair.omissions))
