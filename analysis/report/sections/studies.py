"""The page that sets studies side by side."""

from collections.abc import Iterator
from dataclasses import replace

from tierbench.analysis.gains.paired import Outcome
from tierbench.analysis.gains.studies import StudyComparison, Versus
from tierbench.analysis.report.document import Bullets, Cell, Document, Table, sections
from tierbench.analysis.report.sections import cells
from tierbench.analysis.text.verdict import Reason, Verdict
from tierbench.utils.formatting import listing

_LEVELS = {
    "tier": "Each tier's score, from the algorithms that both studies ran, and the time of all of them.",
    "algorithm": "Higher is better for AUC and goodness, and lower for NMSE. A table's 95% intervals hold together.",
    "dataset": "The model that cross-validation picks on each, with an interval from its test rows.",
}


def compose_comparison(comparison: StudyComparison) -> Document:
    pairs, first = comparison.pairs, comparison.pairs[0]
    overview = Verdict(
        None, f"{len(pairs)} studies against {first.before}", tuple(Reason(pair.answer.headline) for pair in pairs)
    )
    return Document(
        title=f"{listing([pair.after for pair in pairs])} against {first.before}",
        question="Did the change help, and at what cost?",
        scope="",
        verdict=first.answer if len(pairs) == 1 else overview,
        cards=[],
        key="",
        sections=sections(
            {
                pair.after: [
                    *([Bullets([*map(str, pair.answer.reasons), *pair.answer.caveats])] if len(pairs) > 1 else []),
                    *change_tables(pair, comparison.margin),
                ]
                for pair in pairs
            }
        ),
    )


def change_tables(pair: Versus, margin: float) -> Iterator[Table]:
    for level, sentence in _LEVELS.items():
        rows = [
            [
                *(Cell(row.name), cells.gain(step.gain, step.metric)),
                Cell(outcome := step.outcome(margin), strong=outcome in (Outcome.BETTER, Outcome.WORSE)),
                replace(cells.multiple(step.time_ratio), detail=cells.time(step.seconds_after).text),
            ]
            for row in pair.rows
            for step in [row.change]
            if row.level == level
        ]
        if rows:
            yield Table(f"By {level}", sentence, [level.capitalize(), "Change", "Outcome", "Time"], rows)
