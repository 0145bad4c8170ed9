"""Finds the table in a grid of cells: below any title, and under its header."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.columns.cells import NO_VALUE, fold
from tierbench.datasets.errors import DataError
from tierbench.datasets.limits import MAX_COLUMNS
from tierbench.datasets.notes import Note, caution

HEAD_ROWS = 200
MAX_HEADER_ROWS = 3
MAX_TITLES = 20
VALUE = re.compile(r"[-+−–( $€£¥₹.]*\d([\d.,:/'’ \u00a0\u202f)%$€£TZ+-]|[eE][-+]?\d)*( [^\W\d]+)?")


@dataclass(frozen=True)
class RawTable:
    """Columns as the file has them, with notes on anything that was skipped."""

    table: pa.Table
    notes: tuple[Note, ...] = ()
    delimiter: str | None = None
    text_bytes: int | None = None


@dataclass(frozen=True)
class Line:
    """A row that is not empty, with the number of its first line, from 1, and its cells without outer spaces."""

    number: int
    cells: tuple[str, ...]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


#: Returns a line's cells, with a merged cell's text in each column that it covers.
Spread = Callable[[Line], tuple[str, ...]]


@dataclass(frozen=True)
class HeaderLayout:
    """The columns' names, which are empty without a header, and the line on which the data start."""

    names: tuple[str, ...]
    start: int
    notes: tuple[Note, ...]


def find_header(lines: Sequence[Line], card: Card, spread: Spread | None = None) -> HeaderLayout:
    """Return the column names and the start of the data, from a table's first lines."""
    if not lines:
        raise DataError(f"{card.name} has no data rows.")
    if len(lines) == 1 and card.header is None and not any(map(VALUE.fullmatch, lines[0].cells)):
        raise DataError(f"{card.name} has no data rows. If its one line is not a header, pass --header 0.")
    width = Counter(len(line.cells) for line in lines[len(lines) // 2 :]).most_common(1)[0][0]
    check_width(card.name, width)
    header, body = _detect_header(lines, width, card) if card.header is None else _named_header(lines, card.header)
    notes, rows = [], [header] if header else []
    may_join = card.header is None and not card.is_first_revision
    if header and may_join and (pair := _two_header_rows(lines, header, body, spread)):
        rows, header = list(pair), _joined(*pair, spread)
        body = [line for line in body if line.number > header.number]
    if not body:
        raise DataError(f"{card.name} has no data rows.")
    if len(rows) > 1:
        notes.append(f"Lines {rows[0].number} and {rows[1].number} are one header, and their names are joined.")
    if not header and card.header != 0:
        notes.append("There is no header, so the columns are column1, column2 and so on.")
    if skipped := [line for line in lines if line.number < body[0].number and line not in rows]:
        numbers, example = ", ".join(str(line.number) for line in skipped), " ".join(skipped[0].cells).strip()[:40]
        remedy = "--header names the header's line."
        notes.append(f"Passed over as titles, not data: line {numbers} ({example!r}). {remedy}")
    start = body[0].number
    if card.keep_empty_rows and header and not skipped and "\n" not in "".join(header.cells):
        start = header.number + 1
    names = _column_names(header, body, width) if header else ("",) * width
    return HeaderLayout(names, start, tuple(map(caution, notes)))


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")


def _named_header(lines: Sequence[Line], number: int) -> tuple[Line | None, Sequence[Line]]:
    header = next((line for line in lines if line.number == number), None)
    if number and not header:
        raise DataError(f"Line {number} cannot be the header: it is empty, or not among the first {HEAD_ROWS} rows.")
    return header, [line for line in lines if line.number > number]


def _detect_header(lines: Sequence[Line], width: int, card: Card) -> tuple[Line | None, Sequence[Line]]:
    body = _BodyRows([line for line in lines[len(lines) // 4 + 1 :] if len(line.cells) == width] or lines[-1:])
    target = fold(card.target or "")

    def names_target(line: Line) -> bool:
        return bool(target) and target in map(fold, line.cells)

    wide = [at for at, line in enumerate(lines) if body.is_wide(line)] or [0]
    # A title may be as wide as the table, but it does not name the target.
    first = next((at for at in wide[:MAX_TITLES] if names_target(lines[at]) and body.is_header(lines[at])), wide[0])
    headers = [lines[first]] if body.is_header(lines[first]) or names_target(lines[first]) else []
    if not headers:
        # Whatever is above may be a sparse row of data. Only a title that is alone on its line is passed over.
        return None, lines[next(at for at, line in enumerate(lines) if at == first or line.filled > 1) :]
    for line in lines[first + 1 : first + MAX_HEADER_ROWS]:
        if not body.is_only_words(line):
            break
        headers.append(line)
    # Beside the names there may be a row of codes, groups or units. The names say the most.
    header = max(headers, key=lambda line: (len(set(line.cells) - {""}), names_target(line), len("".join(line.cells))))
    return header, lines[first + len(headers) :]


def _two_header_rows(
    lines: Sequence[Line], header: Line, body: Sequence[Line], spread: Spread | None
) -> tuple[Line, Line] | None:
    """Return the header with its neighbour, if the upper has groups of columns and the lower cannot name all alone."""
    at, names = lines.index(header), header.cells
    if all(names[1:]) and len(set(names)) == len(names):
        return None
    for upper, lower in pairwise(lines[max(at - 1, 0) : at + 2]):
        if lower.number != upper.number + 1 or len(upper.cells) != len(lower.cells):
            continue
        groups, pairs = spread(upper) if spread else upper.cells, list(zip(upper.cells, lower.cells, strict=True))
        is_merged = groups != upper.cells and len(set(groups)) > 1
        filled_above, filled_below = (list(filter(None, line.cells)) for line in (upper, lower))
        has_groups = any(below and not above for above, below in pairs) or len(set(filled_above)) < len(filled_above)
        is_partial = (
            any(above and below in ("", above) for above, below in pairs) or len(set(filled_below)) < lower.filled
        )
        # Years under a merged name look like data, and a title looks like a group. Only a merge tells them apart.
        if has_groups and is_partial and (is_merged or (lower not in body and upper.filled > 1)):
            return upper, lower
    return None


def _joined(upper: Line, lower: Line, spread: Spread | None) -> Line:
    groups = spread(upper) if spread else upper.cells
    if groups == upper.cells:  # Without merges, a group's name stands over its first column.
        groups = tuple(accumulate(groups, lambda last, name: name or last))
    parts = (
        (group, own) if own else (above,) for group, above, own in zip(groups, upper.cells, lower.cells, strict=True)
    )
    return Line(lower.number, tuple(" ".join(dict.fromkeys(each)).strip() for each in parts))


class _BodyRows:
    """Rows from well inside the table, with which the first lines are compared."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self.columns = [Counter(filter(None, cells)) for cells in zip(*(line.cells for line in lines), strict=True)]
        self.numeric = [_holds_values(column) for column in self.columns]

    def is_wide(self, line: Line) -> bool:
        is_comment = line.cells[0].startswith("#") and len(line.cells) < len(self.columns) - 1
        return not is_comment and 2 * line.filled > sum(map(bool, self.columns))

    def is_header(self, line: Line) -> bool:
        """Return whether more of its cells are out of place in their columns than in place."""
        numbers = [int(cell) for cell in line.cells if cell.isdecimal() and len(cell) < 5]
        if len(numbers) > 2 and len(numbers) >= line.filled - 2 and all(b == a + 1 for a, b in pairwise(numbers)):
            return all(line.cells != other.cells for other in self.lines)
        copies = self._count_copies(line)
        evidence = 0
        for cell, column, numeric in zip(line.cells, self.columns, self.numeric, strict=False):
            if numeric and _is_word(cell):
                evidence += 1
            elif column[cell] > copies or (numeric and "." in cell):
                evidence -= 1
            elif cell and not numeric and 4 * len(column) < column.total():
                evidence += 1
        return evidence > 0 or (evidence == 0 and not any(self.numeric))

    def is_only_words(self, line: Line) -> bool:
        """Return whether it has words where the numbers belong, and nothing that the data have."""
        placed = list(zip(line.cells, self.columns, self.numeric, strict=False))
        copies = self._count_copies(line)
        if any(column[cell] > copies or (numeric and VALUE.fullmatch(cell)) for cell, column, numeric in placed):
            return False
        return any(numeric and _is_word(cell) for cell, _, numeric in placed)

    def _count_copies(self, line: Line) -> int:
        """Count the line's copies in the body, since files that were pasted together repeat their header."""
        out_of_place = any(numeric and _is_word(cell) for cell, numeric in zip(line.cells, self.numeric, strict=False))
        return sum(line.cells == other.cells for other in self.lines) if out_of_place else 0


def _is_word(cell: str) -> bool:
    return bool(cell) and not VALUE.fullmatch(cell) and not re.match(NO_VALUE, cell)


def _holds_values(column: Counter[str]) -> bool:
    words = sum(column[cell] for cell in column if _is_word(cell))
    return any(map(VALUE.fullmatch, column)) and 5 * words < column.total()


def _column_names(header: Line, body: Sequence[Line], width: int) -> tuple[str, ...]:
    names = header.cells
    if not any(names[width:]):
        names = names[:width]
    if len(names) == width - 1:
        # R leaves out the name of its row names, and some programs end each data row with a delimiter.
        return ("", *names) if any(line.cells[-1] for line in body) else (*names, "")
    if len(names) != width:
        raise DataError(f"The header on line {header.number} has {len(names)} cells, but the rows below have {width}.")
    return names
