"""The words that the report uses, each with its meaning."""

from collections.abc import Iterator

from tierbench.analysis.findings import Findings
from tierbench.analysis.report.document import Block, Cell, Table
from tierbench.analysis.text.formatting import goodness_definition
from tierbench.utils.formatting import format_bytes

RICHNESS = "Richness is how much of the data a model is given: a fraction along one axis, the rows or the columns."


def terms_section(findings: Findings) -> Iterator[Block]:
    terms = {
        "Tier": "A class of algorithms. The simplest tier with results is the baseline.",
        "Goodness": f"{goodness_definition(findings.metrics)}: 0 for a guess, and 1 when perfect.",
        "Margin": f"The smallest gain that matters, here {findings.margin:g} in goodness.",
        "Pays": "The whole 95% interval of the tier's gain over the baseline is above the margin.",
        "Probably pays": "The gain is above the margin, and its interval is above zero.",
        "Enough": "No higher tier's interval reaches the margin.",
        "Unclear": "Any other case, and any in which no interval can be trusted.",
        "Split": "One division of the rows into 70% to learn from and 30% to test on.",
        "Richness": RICHNESS,
        "Axis": "What a draw takes a fraction of: the training rows, or the columns.",
        "Draw": "One such sample of the rows or columns. It is tested on the rows of the first split.",
        "Small, medium, large": _size_classes(findings),
        "MANOVA": "A test, across datasets, of whether the tiers differ in goodness and time taken together.",
    }
    yield Table("", "", ["Term", "Meaning"], [[Cell(term), Cell(meaning)] for term, meaning in terms.items()])


def _size_classes(findings: Findings) -> str:
    if not (bounds := findings.context and findings.context.settings.get("size_bounds")):
        return "A dataset's size class, as the results table gives it."
    medium, large = map(format_bytes, bounds)
    return f"A dataset's size class, by its size as text: medium from {medium}, and large from {large}."
