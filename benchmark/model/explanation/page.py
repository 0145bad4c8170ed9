"""An explanation as one page, in the report's own parts and look."""

from functools import partial

from tierbench.analysis.report.document import Block, Bullets, Cell, Chart, Document, Table, TierCard, sections
from tierbench.analysis.report.render import FORMATS, render
from tierbench.analysis.text.verdict import Reason, Verdict
from tierbench.model.explanation import charts
from tierbench.model.explanation.result import MOST_NAMED, ExplanationData
from tierbench.utils.formatting import count, number, shortened

MOST_DEPENDENCE_CHARTS = 6
MOST_PAIRS = 100
LONGEST_OPEN_TABLE = 20
PAIRS = "A strength of 1 means that one column follows from the other. Such columns share their importance."


def page(found: ExplanationData) -> bytes:
    proof = "" if found.is_revised else "It was refitted, and gives the test predictions that the study saved."
    reasons = [Reason(found.model, proof)]
    reasons += map(Reason, filter(None, [found.redundancy, found.disuse]))
    document = Document(
        title=found.dataset,
        scope=f"{found.algorithm}, on {count(len(found.cells), 'test row')}",
        question="Why does the model predict what it does?",
        verdict=Verdict(None, found.headline, tuple(reasons), found.notes),
        cards=[_card(found, *line) for line in found.single[:MOST_NAMED].itertuples(index=False)],
        key=found.scale,
        sections=sections(
            {
                "What matters": [
                    Chart("importance", "Over all rows", found.scale, partial(charts.importance_chart, found)),
                    Chart("reasons", "For one row", found.story, partial(charts.reasons_chart, found)),
                ],
                "How each column acts": _dependence(found),
                "Redundant columns": [_pairs(found)],
                "All columns": [_importance(found)],
                "Method": [_method(found)],
            }
        ),
    )
    (content,) = render(document, FORMATS["html"]).values()
    return content


def _card(found: ExplanationData, column: str, importance: float, share: float) -> TierCard:
    facts = [Cell(found.amount(importance), detail="Importance"), Cell(f"{share:.0%}", detail="Share of all")]
    return TierCard(shortened(column, 40), charts.LOWERS, False, "", facts)


def _dependence(found: ExplanationData) -> list[Block]:
    sentence = "Each dot is a row: its value, and what that adds to the prediction."
    return [
        Chart(f"column-{at}", name, "" if at else sentence, partial(charts.dependence_chart, found, name))
        for at, name in enumerate(found.used[:MOST_DEPENDENCE_CHARTS])
    ]


def _pairs(found: ExplanationData) -> Table:
    rows = [
        [Cell(column), Cell(other), Cell(number(strength, 2), strength)]
        for column, other, strength in found.redundant[:MOST_PAIRS].itertuples(index=False)
    ]
    cut = f" redundant.csv has all {len(found.redundant):,} pairs." if len(found.redundant) > MOST_PAIRS else ""
    return Table("", PAIRS + cut, ["Column", "Is much like", "Strength"], rows, folded=len(rows) > LONGEST_OPEN_TABLE)


def _importance(found: ExplanationData) -> Table:
    rows = [
        [Cell(column), Cell(found.amount(importance), importance), Cell(f"{share:.1%}", share)]
        for column, importance, share in found.importance.itertuples(index=False)
    ]
    return Table("", "", ["Column", "Importance", "Share"], rows, sortable=True, folded=len(rows) > LONGEST_OPEN_TABLE)


def _method(found: ExplanationData) -> Bullets:
    calibrated = ", after calibration on out-of-fold predictions" if found.classes else ""
    return Bullets(
        [
            f"These are SHAP values of the whole pipeline, in units of {found.quantity}{calibrated}. "
            "For every row, the base and the columns' values add up to the prediction.",
            f"The base is the mean prediction for {found.background} training rows. A column's value is the change "
            "that comes of putting the row's own cell in place of theirs, averaged over orders of the columns.",
            "They show what the model does. They do not show what would happen if a column were changed in the world.",
        ]
    )
