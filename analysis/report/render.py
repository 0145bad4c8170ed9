"""Render a document as HTML, Markdown or LaTeX."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import jinja2
from markupsafe import Markup, escape

from tierbench.analysis.report.document import Chart, Document, Table
from tierbench.analysis.report.figures.style import export
from tierbench.utils.formatting import printable

_LONGEST_UNWRAPPED = 14

# The colon, the at sign and "www." would otherwise make links, and an underscore within a word is harmless.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|#~$&@{}]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#{}"}
    # After a line break or an item these would be read as options, and beside each other they would be joined.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"-": "-{}", "`": r"\textasciigrave{}", '"': r"\textquotedbl{}", "_": r"\_\allowbreak{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
    | {"−": "$-$", "×": r"$\times$", "η": r"$\eta$", "ε": r"$\varepsilon$", "α": r"$\alpha$", "²": "$^2$"}
    | {"∞": r"$\infty$"}
)


@dataclass(frozen=True)
class ReportFormat:
    """A report format: its file name, which also names its template, its escaping, and its kinds of figure file."""

    file_name: str
    escape: Callable[[str], str]
    figure_files: tuple[str, ...] = ()


def render(document: Document, format: ReportFormat) -> dict[str, bytes]:
    """Return each file's content, by its path within the output folder."""
    # Every value is escaped on its way out, so no template can forget to. Only `Markup` passes as it is.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tierbench.analysis.report"),
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else format.escape(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"svg": _inline_svg, "columns": _latex_columns, "printable": printable}
    environment.filters["kind"] = lambda block: type(block).__name__
    text = environment.get_template(f"{format.file_name}.jinja").render(document=document)
    figures = {
        f"figures/{chart.name}.{kind}": content
        for chart in document.charts
        if format.figure_files
        for kind, content in export(chart, format.figure_files).items()
    }
    return figures | {format.file_name: text.encode()}


def _inline_svg(chart: Chart) -> Markup:
    svg = export(chart, ("svg",))["svg"].decode()
    # Matplotlib numbers its groups from one in every figure, and ids must be unique in a page.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))


def _latex_columns(table: Table) -> Markup:
    """Return the column types. Short columns keep their width, and long text shares the rest of the line."""
    widths = [max(len(f"{cell.text} {cell.detail}") for cell in column) for column in zip(*table.rows, strict=True)]
    wraps = [not numeric and width > _LONGEST_UNWRAPPED for numeric, width in zip(table.numeric, widths, strict=True)]
    share = max(0.3, 0.93 - 0.11 * wraps.count(False)) / max(1, wraps.count(True))
    wrapped = rf">{{\raggedright\arraybackslash}}p{{{share:.2f}\linewidth}}"
    kinds = zip(table.numeric, wraps, strict=True)
    return Markup("".join(wrapped if wrap else "r" if numeric else "l" for numeric, wrap in kinds))


def _escape_markdown(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", printable(text).strip()))


FORMATS = {
    "html": ReportFormat("report.html", lambda text: escape(printable(text))),
    "markdown": ReportFormat("report.md", _escape_markdown, ("svg", "pdf")),
    "latex": ReportFormat("report.tex", lambda text: printable(text).translate(_LATEX), ("svg", "pdf")),
}
