"""The page that sets studies side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tierbench.analysis.gains.paired import GainOutcome
from tierbench.analysis.gains.studies import StudyPair
from tierbench.analysis.metrics import task_metrics
from tierbench.analysis.report.document import Block, Bullets, Cell, Document, Table, sections
from tierbench.analysis.report.sections import cells
from tierbench.analysis.text.formatting import direction_sentence
from tierbench.analysis.text.verdict import Reason, Verdict
from tierbench.utils.formatting import listing

_LEVELS = {
    "tier": "The model that cross-validation picks from those that both studies ran, and the time of all of them.",
    "algorithm": "{directions} Each range is a 95% interval of its own, so among many rows one may miss by chance.",
    "dataset": "The model that each study recommends for it, with an interval from its test rows.",
}


def compose_comparison(answers: Sequence[tuple[StudyPair, Verdict]], margin: float) -> Document:
    """Return the page, with a section for each study that is set against the first."""
    (first, verdict), parts = answers[0], {}
    for pair, answer in answers:
        reasons: list[Block] = [Bullets([*map(str, answer.reasons), *answer.caveats])] if len(answers) > 1 else []
        parts[pair.after.study.label] = [*reasons, *change_tables(pair, margin)]
    against = f"against {first.before.study.label}"
    if len(answers) > 1:
        headlines = tuple(Reason(answer.headline) for _, answer in answers)
        verdict = Verdict(f"{len(answers)} studies {against}", headlines)
    title, question = f"{listing(list(parts))} {against}", "Did the change help, and at what cost?"
    return Document(title, scope="", verdict=verdict, cards=[], key="", sections=sections(parts), question=question)


def change_tables(pair: StudyPair, margin: float) -> Iterator[Table]:
    better = direction_sentence(task_metrics())
    for level, sentence in _LEVELS.items():
        rows = [
            [
                Cell(name, detail=" to ".join(dict.fromkeys(pair.models(level, name)))),
                *(*map(cells.numeric, each.scores), cells.gain(each.gain, each.scale)),
                Cell(outcome := each.outcome(margin), strong=outcome in (GainOutcome.BETTER, GainOutcome.WORSE)),
                replace(cells.multiple(each.time_ratio), detail=cells.time(each.seconds_after).text),
            ]
            for name, each in pair.changes[level].items()
        ]
        if rows:
            header = [level.capitalize(), "Before", "After", "Change", "Outcome", "Time"]
            yield Table(f"By {level}", sentence.format(directions=better), header, rows)
