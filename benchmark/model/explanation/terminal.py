"""An explanation for the terminal."""

from rich.console import Group, RenderableType

from tierbench.analysis.report.terminal import plain_table, plain_text
from tierbench.model.explanation.result import REASONS_SHOWN, ExplanationData

BAR_WIDTH = 20


def summary(data: ExplanationData) -> RenderableType:
    importance = plain_table(["Column"], ["Importance", "Share"])
    importance.add_column()
    largest = data.column_importance["share"].max() or 1
    for column, size, share in data.column_importance[:REASONS_SHOWN].itertuples(index=False):
        bar = plain_text("█" * round(BAR_WIDTH * share / largest), "blue")
        importance.add_row(plain_text(column), data.format_value(size), f"{share:.0%}", bar)
    reasons = plain_table(["Column", "Value"], ["Adds"])
    for each in data.row_contributions.itertuples():
        reasons.add_row(plain_text(each.column), plain_text(each.value), data.format_value(each.shap, signed=True))
    return Group(
        plain_text(data.headline, "bold"),
        plain_text(data.model),
        importance,
        plain_text(data.scale_note, "dim"),
        *map(plain_text, filter(None, [data.redundancy_note, data.unused_note])),
        "",
        plain_text(data.row_summary, "bold"),
        plain_text(data.row_note, "dim"),
        reasons,
    )
