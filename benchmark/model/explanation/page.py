"""An explanation as one HTML page, built from the report's parts."""

from functools import partial

from tierbench.analysis.report.document import Block, Bullets, Cell, Chart, Document, SummaryCard, Table, sections
from tierbench.analysis.report.render import FORMATS, render
from tierbench.analysis.text.verdict import Reason, Verdict
from tierbench.model.explanation import charts
from tierbench.model.explanation.result import MAX_NAMED, ExplanationData
from tierbench.utils.formatting import count, number

MAX_DEPENDENCE_CHARTS = 6
MAX_PAIRS = 100
MAX_UNFOLDED_ROWS = 20
PAIRS = "A strength of 1 means that one column follows from the other. Such columns share their importance."


def page(data: ExplanationData) -> bytes:
    proof = "It was refitted, and gives the test predictions that the study saved." * data.is_reproduced
    reasons = [Reason(data.model, proof)]
    reasons += map(Reason, filter(None, [data.redundancy_note, data.unused_note]))
    row = f"{data.row_summary} {data.row_note}"
    document = Document(
        title=data.dataset,
        scope=f"{data.algorithm}, on {count(len(data.cells), f'{data.origin} row')}",
        question="Why does the model predict what it does?",
        verdict=Verdict(data.headline, tuple(reasons), data.notes),
        cards=[_card(data, *line) for line in data.column_importance[:MAX_NAMED].itertuples(index=False)],
        key=data.scale_note,
        sections=sections(
            {
                "What matters": [
                    Chart("importance", "Over all rows", data.scale_note, partial(charts.importance_chart, data)),
                    Chart("reasons", "For one row", row, partial(charts.reasons_chart, data)),
                ],
                "How each column acts": _dependence(data),
                "Calibration": [_calibration(data)],
                "Redundant columns": [_pairs(data)],
                "All columns": [_importance(data)],
                "Method": [_method(data)],
            }
        ),
    )
    (content,) = render(document, FORMATS["html"]).values()
    return content


def _card(data: ExplanationData, column: str, importance: float, share: float) -> SummaryCard:
    facts = [Cell(data.format_value(importance), detail="Importance"), Cell(f"{share:.0%}", detail="Share of all")]
    return SummaryCard(column, charts.LOWERS, False, "", facts)


def _dependence(data: ExplanationData) -> list[Block]:
    sentence = "Each dot is a row: its value, and what that adds to the prediction."
    return [
        Chart(f"column-{at}", name, "" if at else sentence, partial(charts.dependence_chart, data, name))
        for at, name in enumerate(data.used_columns[:MAX_DEPENDENCE_CHARTS])
    ]


def _calibration(data: ExplanationData) -> Chart:
    rows = "test rows" if data.origin == "test" else "training rows, each predicted by a model that did not see it"
    sentence = f"Each dot is a tenth of the {rows}. On the diagonal, the predictions can be taken at their word."
    return Chart("calibration", "", sentence, partial(charts.calibration_chart, data))


def _pairs(data: ExplanationData) -> Table:
    rows = [
        [Cell(column), Cell(other), Cell(number(strength, 2), strength)]
        for column, other, strength in data.redundant[:MAX_PAIRS].itertuples(index=False)
    ]
    cut = f" redundant.csv has all {len(data.redundant):,} pairs." if len(data.redundant) > MAX_PAIRS else ""
    return Table("", PAIRS + cut, ["Column", "Is much like", "Strength"], rows, folded=len(rows) > MAX_UNFOLDED_ROWS)


def _importance(data: ExplanationData) -> Table:
    rows = [
        [Cell(column), Cell(data.format_value(importance), importance), Cell(f"{share:.1%}", share)]
        for column, importance, share in data.importance.itertuples(index=False)
    ]
    return Table("", "", ["Column", "Importance", "Share"], rows, sortable=True, folded=len(rows) > MAX_UNFOLDED_ROWS)


def _method(data: ExplanationData) -> Bullets:
    calibrated = ", after calibration on out-of-fold predictions" if data.classes else ""
    base = count(data.background, f"{'training' if data.origin == 'test' else data.origin} row")
    return Bullets(
        [
            f"These are SHAP values of the whole pipeline, in units of {data.quantity}{calibrated}. "
            "For every row, the base and the columns' values add up to the prediction.",
            f"The base is the mean prediction for {base}. A column's value is the change "
            "that comes of putting the row's own cell in place of theirs, averaged over orders of the columns.",
            "They show what the model does. They do not show what would happen if a column were changed in the world.",
        ]
    )
