"""An explanation for the terminal."""

from rich.console import Group, RenderableType

from tierbench.analysis.report.terminal import plain_table, plain_text
from tierbench.model.explanation.result import REASONS_SHOWN, ExplanationData

BAR = 20


def summary(found: ExplanationData) -> RenderableType:
    importance = plain_table(["Column"], ["Importance", "Share"])
    importance.add_column()
    largest = found.single["share"].max() or 1
    for column, size, share in found.single[:REASONS_SHOWN].itertuples(index=False):
        bar = plain_text("█" * round(BAR * share / largest), "blue")
        importance.add_row(plain_text(column), found.amount(size), f"{share:.0%}", bar)
    reasons = plain_table(["Column", "Value"], ["Adds"])
    for each in found.row_contributions.itertuples():
        reasons.add_row(plain_text(each.column), plain_text(each.value), found.amount(each.shap, signed=True))
    return Group(
        plain_text(found.headline, "bold"),
        plain_text(found.model),
        importance,
        plain_text(found.scale, "dim"),
        *map(plain_text, filter(None, [found.redundancy, found.disuse])),
        "",
        plain_text(found.story, "bold"),
        reasons,
    )
