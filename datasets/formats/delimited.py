"""CSV, TSV and other delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import duckdb
import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.errors import DataError
from tierbench.datasets.formats.duckdb_reader import connect, iter_batches
from tierbench.datasets.formats.encoding import rewrite
from tierbench.datasets.formats.header import HEAD_ROWS, HeaderLayout, Line, RawTable, find_header
from tierbench.datasets.formats.junk_rows import PHRASE, RULE, drop_junk_rows, remarks_note
from tierbench.datasets.limits import MAX_LINE_BYTES
from tierbench.datasets.storage.cache import BLOCK_BYTES, require_space
from tierbench.datasets.storage.spool import Spool
from tierbench.utils.formatting import first_line

DELIMITERS = "\t;|,~\x01"  # in order of preference: a comma may be a decimal mark
READ_QUERY = f"""FROM read_csv(
    getvariable('path'), columns = getvariable('columns'), skip = getvariable('skipped'), header = false,
    delim = getvariable('delimiter'), quote = getvariable('quote'), escape = getvariable('escape'), new_line = '\\n',
    auto_detect = false, compression = 'none', max_line_size = {MAX_LINE_BYTES}, store_rejects = true)"""
OFFSET_BYTES = 8  # which Arrow adds to each cell
REJECTS_QUERY = """SELECT line_byte_position, first(error_type ORDER BY byte_position) FROM reject_errors
    WHERE trim(csv_line, ?) <> '' GROUP BY ALL ORDER BY line_byte_position"""
ROW_COUNT = r"\([\d,]+ rows?( affected)?\)"
PROBLEMS = {
    "MISSING COLUMNS": "has fewer than the table's {width} cells. Is the file cut short?",
    "TOO MANY COLUMNS": "has more than the table's {width} cells. Does a cell with a delimiter lack its quotes?",
    "UNQUOTED VALUE": "has a quote that is not closed, or text after a closing quote.",
    "LINE SIZE OVER MAXIMUM": f"is longer than {MAX_LINE_BYTES:,} bytes, or has a quote that is not closed.",
}


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    escape: str
    quote: str = '"'


def read_delimited(text: Path, name: str, card: Card) -> RawTable:
    """Read UTF-8 text with plain line ends. `text` is in a scratch folder, and may be replaced."""
    head, size = _first_lines(text, name), text.stat().st_size
    dialect = _detect_dialect(head, card)
    if _unpadded(start := "".join(head).encode(), dialect.delimiter) != start:
        rewrite(text, (_unpadded(block, dialect.delimiter) for block in _line_blocks(text)), size)
        head = _first_lines(text, name)
    header = find_header(list(islice(_parse_lines(head, dialect), HEAD_ROWS)), card)
    above = len("".join(head[: header.start - 1]).encode())
    skipped = int(header.start == 2 and _is_simple(head[0], dialect))
    if above and not skipped:
        # What is above the data becomes empty lines, which the reader skips. Everything else keeps its place.
        rewrite(text, chain([b"\n" * above], _line_blocks(text, above)), size)
    require_space(size, f"Reading {name}")
    table, rejects = _read_body(text, name, len(header.names), dialect, skipped, sum(map(len, head)) // len(head))
    if remarks := list(_rejected_remarks(text, above, rejects, name, header, dialect)):
        header = replace(header, notes=(*header.notes, remarks_note(remarks)))
    return replace(drop_junk_rows(table, header, card.keep_empty_rows), delimiter=dialect.delimiter)


def _line_blocks(text: Path, start: int = 0) -> Iterator[bytes]:
    """Yield whole lines, many at a time."""
    with text.open("rb") as file:
        file.seek(start)
        while block := file.read(BLOCK_BYTES) + file.readline(MAX_LINE_BYTES):
            yield block


def _is_simple(line: str, dialect: Dialect) -> bool:
    """Return whether the reader, told to skip this line, is sure to find its end."""
    cell = r'"[^"\\]*"|[^"\\]*'
    return bool(line.strip()) and all(re.fullmatch(cell, each) for each in line[:-1].split(dialect.delimiter))


def _first_lines(text: Path, name: str) -> list[str]:
    with text.open(encoding="utf-8", newline="\n") as file:
        head = list(islice(iter(lambda: file.readline(MAX_LINE_BYTES), ""), 2 * HEAD_ROWS))
    for number, line in enumerate(head, start=1):
        if len(line) == MAX_LINE_BYTES:
            raise DataError(f"Line {number} of {name} {PROBLEMS['LINE SIZE OVER MAXIMUM']}")
    if not "".join(head).strip():
        raise DataError(f"{name} is empty.")
    return head


def _detect_dialect(head: list[str], card: Card) -> Dialect:
    """Return the delimiter that splits most lines alike, and how cells are quoted.

    DuckDB's sniffer is not asked: it settles for one column, or skips rows, where titles or ragged lines disturb it.
    """
    text = "".join(head)
    escape = "\\" if re.search(r'\\"[^\n"\t;|,]', text) and not re.search(r'[^\\\n\t;|,]""', text) else '"'
    if declared := re.fullmatch(r"sep=(.)\n", head[0]):  # a first line that Excel understands
        head[0] = " " * len(head[0].encode()[:-1]) + "\n"

    def agreement(delimiter: str) -> float:
        widths = [len(line.cells) for line in _parse_lines(head, Dialect(delimiter, escape))]
        return max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)

    delimiter = card.delimiter or (declared and declared[1])
    if not delimiter:
        best = max((each for each in DELIMITERS if each in text), key=agreement, default=",")
        aligned = best == "\t" and all(re.search(r"\d  +\d", line) for line in head[1:] if line.strip())
        delimiter = " " if (aligned or agreement(best) <= 0.5) and agreement(" ") >= 0.9 else best
    return Dialect(delimiter, escape) if _quotes_enclose(text, delimiter) else Dialect(delimiter, "", "")


def _quotes_enclose(text: str, delimiter: str) -> bool:
    """Return False if the writer quoted nothing: no cell is in quotes, but some begin with one, like "Up" remake."""
    mark = re.escape(delimiter)
    opened = re.findall(rf'(?m)(?:^|{mark}) *("[^\n{mark}]*)', text)
    return not opened or not all(re.fullmatch(r'"[^"]+"[^"]*[^"\s]\s*', cell) for cell in opened)


def _unpadded(text: bytes, delimiter: str) -> bytes:
    """Remove spaces that align columns, where the reader would take them for cells or miss a following quote."""
    if delimiter == " ":
        return re.sub(rb"(?m)^ +(?=\S)| +$|(?<= ) +", b"", text.replace(b"\t", b" "))
    return re.sub(rf'(?m)(?:^|(?<={re.escape(delimiter)}))  +(?=")'.encode(), b"", text)


def _parse_lines(head: list[str], dialect: Dialect) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES * 2 * HEAD_ROWS))
    reader = csv.reader(
        head,
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        escapechar=dialect.escape.strip('"') or None,
        skipinitialspace=True,
    )
    number = 1
    for cells in reader:
        if any(stripped := tuple(map(str.strip, cells))) and not re.match(RULE, "|".join(cells)):
            yield Line(number, stripped)
        number = reader.line_num + 1


def _read_body(
    text: Path, name: str, width: int, dialect: Dialect, skipped: int, line_bytes: int
) -> tuple[pa.Table, list[tuple[int, str]]]:
    """Return the lines that fit, and the byte position and fault of each that does not."""
    columns = {f"c{position}": "VARCHAR" for position in range(width)}
    options = {"path": str(text), "columns": columns, "skipped": skipped, **vars(dialect)}
    rows = text.stat().st_size // line_bytes
    with connect() as database:
        for option, value in options.items():  # a query with parameters would be run to its end before it is read
            database.execute(f"SET VARIABLE {option} = ?", [value])
        try:
            table = Spool().table(iter_batches(database.sql(READ_QUERY), line_bytes + OFFSET_BYTES * width, rows))
        except duckdb.Error as error:
            raise DataError(f"{name} cannot be read as delimited text: {first_line(error)}.") from None
        return table, database.execute(REJECTS_QUERY, [f" \t\n\x1a{dialect.delimiter}"]).fetchall()


def _rejected_remarks(
    text: Path, above: int, rejects: list[tuple[int, str]], name: str, header: HeaderLayout, dialect: Dialect
) -> Iterator[str]:
    """Yield the rejected lines that are rules, row counts, or phrases after an empty line. Stop at any other."""
    with text.open("rb") as file:
        file.seek(above)
        numbered, remark_before, reached = enumerate(file, start=header.start), 0, above
        for position, error_type in rejects:
            number, line, is_set_apart = 0, b"", False
            for number, line in numbered:
                if (reached := reached + len(line)) > position and not line.isspace():
                    is_set_apart |= number == remark_before + 1
                    break
                is_set_apart = line.isspace()
            remark = line.decode().strip()
            is_one_cell = re.fullmatch('"[^"]*"', remark) or dialect.delimiter not in remark
            is_phrase = is_one_cell and re.search(PHRASE, remark)
            is_remark = re.fullmatch(f"{RULE}|{ROW_COUNT}", remark) or (is_set_apart and is_phrase)
            if error_type != "MISSING COLUMNS" or not is_remark:
                problem = PROBLEMS.get(error_type, "cannot be read.").format(width=len(header.names))
                raise DataError(f"Line {number} of {name} {problem}")
            remark_before = number
            yield remark
