"""Render a document as HTML, Markdown or LaTeX."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import jinja2
from markupsafe import Markup, escape

from tierbench.analysis.report.document import Chart, Document, Table
from tierbench.analysis.report.figures.style import export
from tierbench.utils.formatting import printable

_LONGEST_UNWRAPPED, _LONGEST_FILE_NAME = 14, 60
_MOST_ROWS_IN_A_FLOAT = 25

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
    text = _environment(format).get_template(f"{format.file_name}.jinja").render(document=document)
    figures = {
        f"figures/{chart.name}.{kind}": content
        for chart in document.charts
        if format.figure_files
        for kind, content in export(chart, format.figure_files).items()
    }
    return figures | {format.file_name: text.encode()}


def latex_tables(document: Document) -> dict[str, bytes]:
    """Return each table as a file for `\\input`, whose name is also its label."""
    template, files = _environment(FORMATS["latex"]).get_template("table.tex.jinja"), {}
    for section in document.linear_sections:
        for table in (block for block in section.blocks if isinstance(block, Table)):
            title = (
                table.title
                if table.title.lower().startswith(section.title.lower())
                else f"{section.title}: {table.title}"
            )
            title = title.removesuffix(": ")
            stem = re.sub("[^a-z0-9]+", "-", title.lower())[:_LONGEST_FILE_NAME].strip("-")
            name = next(
                each for each in (stem + f"-{n}" * (n > 1) for n in count(1)) if f"tables/{each}.tex" not in files
            )
            is_long, caption = len(table.rows) > _MOST_ROWS_IN_A_FLOAT, f"{title}. {table.sentence}"
            files[f"tables/{name}.tex"] = template.render(
                block=table, name=name, caption=caption, is_long=is_long
            ).encode()
    return files


def notebook_html(document: Document) -> str:
    """Return the verdict and the first section that has tables, for a notebook's cell."""
    found = ([each for each in section.blocks if isinstance(each, Table)] for section in document.linear_sections)
    template = _environment(FORMATS["html"]).get_template("cell.html.jinja")
    return template.render(document=document, tables=next(filter(None, found), []))


def _environment(format: ReportFormat) -> jinja2.Environment:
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
    return environment


def _inline_svg(chart: Chart) -> Markup:
    svg = export(chart, ("svg",))["svg"].decode()
    # Matplotlib numbers its groups from one in every figure, and ids must be unique in a page.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))


def _latex_columns(table: Table, ragged: bool = True) -> Markup:
    """Return the column types. Short columns keep their width, and long text shares the rest of the line.

    `ragged` text needs the package array.
    """
    widths = [max(len(f"{cell.text} {cell.detail}") for cell in column) for column in zip(*table.rows, strict=True)]
    wraps = [not numeric and width > _LONGEST_UNWRAPPED for numeric, width in zip(table.numeric, widths, strict=True)]
    share = max(0.3, 0.93 - 0.11 * wraps.count(False)) / max(1, wraps.count(True))
    wrapped = r">{\raggedright\arraybackslash}" * ragged + rf"p{{{share:.2f}\linewidth}}"
    kinds = zip(table.numeric, wraps, strict=True)
    return Markup("".join(wrapped if wrap else "r" if numeric else "l" for numeric, wrap in kinds))


def _escape_markdown(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", printable(text).strip()))


FORMATS = {
    "html": ReportFormat("report.html", lambda text: escape(printable(text))),
    "markdown": ReportFormat("report.md", _escape_markdown, ("svg", "pdf")),
    "latex": ReportFormat("report.tex", lambda text: printable(text).translate(_LATEX), ("svg", "pdf")),
}
