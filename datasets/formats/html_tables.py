"""Tables in HTML, which business systems export under the suffix .xls."""

import re
from pathlib import Path

from lxml import etree

from tierbench.datasets.cards import Card
from tierbench.datasets.errors import DataError
from tierbench.datasets.formats.grid import Merge, check_density, read_grid
from tierbench.datasets.formats.header import HEAD_ROWS, RawTable, check_width
from tierbench.datasets.limits import MAX_COLUMNS, MIN_ROWS

ROWS = "./tr | ./thead[th] | ./thead/tr | ./tbody/tr | ./tfoot/tr"


def read_html(text: Path, name: str, card: Card) -> RawTable:
    """Read the one long table of a page in UTF-8. Others, such as a title's or a layout's, are passed over."""
    page = etree.fromstring(text.read_bytes(), etree.HTMLParser(encoding="utf-8", no_network=True))
    tables = sorted((table.xpath(ROWS) for table in (() if page is None else page.iter("table"))), key=len)
    if not tables or len(tables[-1]) < 2:
        raise DataError(f"{name} is a web page with no table in it.")
    if len(tables) > 1 and len(tables[-2]) > MIN_ROWS:
        raise DataError(f"{name} holds several tables. Save the one to use in a file of its own.")
    for line_break in page.iter("br"):
        line_break.text = " "
    rows, merges = _grid(tables[-1], name, text.stat().st_size)
    return read_grid(rows, lambda: merges, card)


def _grid(lines: list[etree._Element], name: str, size: int) -> tuple[list[list[str]], list[Merge]]:
    """Return the cells and the first rows' merges. A cell that spans rows gives each of them its value."""
    rows: list[list[str]] = []
    merges, width = [], 0
    carried: dict[int, tuple[int, str]] = {}  # by column: the last row that a cell spans, and its text
    for number, line in enumerate(lines):
        row = {column: text for column, (last, text) in carried.items() if last >= number}
        column = 0
        for cell in line.iterchildren("td", "th"):
            while column in row:
                column += 1
            across, down = (_span(cell.get(each)) for each in ("colspan", "rowspan"))
            check_width(name, column + across)
            texts = dict.fromkeys(range(column, column + across), "") | {
                column: " ".join("".join(cell.itertext()).split())
            }
            row |= texts
            if down > 1:
                carried |= {at: (number + down - 1, text) for at, text in texts.items()}
            if across > 1 and number < HEAD_ROWS:
                merges.append(((number, column), (number, column + across - 1)))
        check_density(name, (number + 1, width := max(width, max(row, default=0) + 1)), size)
        rows.append([row.get(at, "") for at in range(width)])
    return [row + [""] * (width - len(row)) for row in rows], merges


def _span(attribute: str | None) -> int:
    return min(int(attribute), MAX_COLUMNS) if attribute and re.fullmatch(r"[1-9]\d{0,8}", attribute) else 1
