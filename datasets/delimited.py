"""CSV, TSV and other delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.database import connect
from tierbench.datasets.errors import DataError, first_line
from tierbench.datasets.layout import HEAD_ROWS, Layout, Line, RawTable, find_layout, tidy
from tierbench.datasets.limits import LONGEST_LINE

DELIMITERS = "\t;|,"  # in order of preference: a comma may be a decimal mark
READ = """FROM read_csv(
    $path, columns = $columns, delim = $delimiter, quote = '"', escape = $escape, new_line = '\\n', header = false,
    auto_detect = false, compression = 'none', max_line_size = $longest, store_rejects = true)"""
REJECTS = """SELECT line_byte_position, error_type FROM reject_errors
    WHERE trim(csv_line, ?) <> '' ORDER BY line_byte_position LIMIT 1"""
FAULTS = {
    "MISSING COLUMNS": "has fewer than the table's {width} cells. Is the file cut short?",
    "TOO MANY COLUMNS": "has more than the table's {width} cells. Does a cell with a delimiter lack its quotes?",
    "UNQUOTED VALUE": "has a quote that is not closed, or text after a closing quote.",
    "LINE SIZE OVER MAXIMUM": f"is longer than {LONGEST_LINE:,} bytes, or has a quote that is not closed.",
}


def read_delimited(text: Path, name: str, card: Card) -> RawTable:
    """Read UTF-8 text with plain line ends. `text` is a scratch copy, and is overwritten."""
    head = _head(text, name)
    delimiter, escape = _dialect(head, card)
    if (padding := _padding(delimiter)).search("".join(head).encode()):
        text.write_bytes(padding.sub(b"", text.read_bytes()))
        head = _head(text, name)
    layout = find_layout(list(islice(_lines(head, delimiter, escape), HEAD_ROWS)), card)
    with text.open("r+b") as file:
        # What is above the data becomes empty lines, which the reader skips. Everything else keeps its place.
        above = len("".join(head[: layout.start - 1]).encode())
        file.write(b"\n" * above)
    columns = _read_body(text, name, layout, (delimiter, escape), above).columns
    return replace(tidy(columns, layout), delimiter=delimiter)


def _head(text: Path, name: str) -> list[str]:
    with text.open(encoding="utf-8", newline="\n") as file:
        head = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), 2 * HEAD_ROWS))
    for number, line in enumerate(head, start=1):
        if len(line) == LONGEST_LINE:
            raise DataError(f"Line {number} of {name} {FAULTS['LINE SIZE OVER MAXIMUM']}")
    if not "".join(head).strip():
        raise DataError(f"{name} is empty.")
    return head


def _dialect(head: list[str], card: Card) -> tuple[str, str]:
    """The delimiter that cuts most lines alike, and the character that escapes a quote.

    DuckDB's sniffer is not asked: it settles for one column, or skips rows, where titles or ragged lines disturb it.
    """
    text = "".join(head)
    escape = "\\" if re.search(r'\\"[^\n"\t;|,]', text) and not re.search(r'[^\\\n\t;|,]""', text) else '"'
    if told := re.fullmatch(r"sep=(.)\n", head[0]):  # a first line that Excel understands
        head[0] = " " * len(head[0].encode()[:-1]) + "\n"
    if delimiter := card.delimiter or (told and told[1]):
        return delimiter, escape

    def agreement(delimiter: str) -> float:
        widths = [len(line.cells) for line in _lines(head, delimiter, escape)]
        return max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)

    best = max((each for each in DELIMITERS if each in text), key=agreement, default=",")
    return best if agreement(best) > 0.5 or agreement(" ") < 0.9 else " ", escape


def _padding(delimiter: str) -> re.Pattern[bytes]:
    """Spaces that align columns, where the reader would take them for cells, or miss the quote that follows."""
    if delimiter == " ":
        return re.compile(rb"(?m)^ +(?=\S)| +$|(?<= ) +")
    return re.compile(rf'(?m)(?:^|(?<={re.escape(delimiter)}))  +(?=")'.encode())


def _lines(head: list[str], delimiter: str, escape: str) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE * 2 * HEAD_ROWS))
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True, escapechar=None if escape == '"' else escape)
    number = 1
    for cells in reader:
        if any(stripped := tuple(map(str.strip, cells))):
            yield Line(number, stripped)
        number = reader.line_num + 1


def _read_body(text: Path, name: str, layout: Layout, dialect: tuple[str, str], above: int) -> pa.Table:
    delimiter, escape = dialect
    columns = {f"c{position}": "VARCHAR" for position in range(len(layout.names))}
    options = {"path": str(text), "columns": columns, "delimiter": delimiter, "escape": escape, "longest": LONGEST_LINE}
    with connect() as database:
        try:
            table = database.sql(READ, params=options).to_arrow_table()
        except duckdb.Error as error:
            raise DataError(f"{name} cannot be read as delimited text: {first_line(error)}.") from None
        rejected = database.execute(REJECTS, [f" \t\n\x1a{delimiter}"]).fetchone()
    if rejected:
        position, fault = rejected
        number = layout.start + _line_ends(text, above, position)
        problem = FAULTS.get(fault, "cannot be read.").format(width=len(columns))
        raise DataError(f"Line {number} of {name} {problem}")
    return table


def _line_ends(text: Path, start: int, position: int) -> int:
    """How many lines lie between `start` and the first line that is not empty at or after `position`."""
    with text.open("rb") as file:
        file.seek(start)
        return next((count for count, line in enumerate(file) if file.tell() > position and line.strip()), 0)
