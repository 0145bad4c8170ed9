"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce
from itertools import chain
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from tierbench.datasets.cards import Card
from tierbench.datasets.columns.cells import fold
from tierbench.datasets.errors import DataError
from tierbench.datasets.formats.excel_styles import percent_columns
from tierbench.datasets.formats.grid import Merge, cell_text, check_density, read_grid
from tierbench.datasets.formats.header import RawTable
from tierbench.datasets.limits import MIN_ROWS
from tierbench.datasets.notes import reading_note
from tierbench.datasets.storage.cache import BLOCK_BYTES
from tierbench.utils.formatting import first_line, quoted_list, unknown_name

DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
FILLED_CELL = re.compile(rb'c [^<>]{0,80}?\br="([A-Z]{1,3})(\d{1,7})"[^<>]{0,200}(?<!/)>')
# A smaller sheet is searched for stray cells whatever size it claims to have.
TRUSTED_SHEET_BYTES = 2_000_000


def read_workbook(path: Path, card: Card) -> RawTable:
    size = _check_extents(path)
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        name = _sheet_name(workbook, card)
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        last_row, last_column = sheet.end or (0, 0)
        check_density(path.name, (last_row + 1, last_column + 1), size)
        rows = sheet.to_python(skip_empty_area=False)
        del sheet
        for letters in () if card.is_first_revision else percent_columns(path, name):
            _write_as_percentages(rows, _column_number(letters.encode()) - 1)

        @cache
        def merges() -> list[Merge]:
            return workbook.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges or []

        raw = read_grid(rows, merges, card)
    except CalamineError as error:
        raise DataError(f"{path.name} cannot be read as a workbook: {first_line(error)}.") from None
    if len(workbook.sheet_names) == 1:
        return raw
    return replace(raw, notes=(reading_note(f"Read the sheet {name!r}."), *raw.notes))


def _check_extents(path: Path) -> int:
    """Refuse a sheet with a stray cell far away before the reader lays out its grid. Return the unpacked size."""
    with suppress(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                with archive.open(member) as xml:
                    claimed = _extent(DIMENSION.findall(block := xml.read(BLOCK_BYTES)))
                    if member.file_size > TRUSTED_SHEET_BYTES and claimed[0] * claimed[1] <= member.file_size:
                        continue
                    # The claim includes cells that only have a format, which take no memory.
                    extents = [_extent(FILLED_CELL.findall(block))]
                    while following := xml.read(BLOCK_BYTES):
                        extents.append(_extent(FILLED_CELL.findall(block := block[-300:] + following)))
                height, width = map(max, zip(*extents, strict=True))
                check_density(path.name, (height, width), member.file_size)
        return sum(member.file_size for member in archive.infolist())
    return path.stat().st_size


def _extent(references: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    """Return the last row and the last column of these cells, from 1."""
    columns = map(_column_number, {letters for letters, _ in references})
    return max((int(row) for _, row in references), default=0), max(columns, default=0)


def _column_number(letters: bytes) -> int:
    return reduce(lambda total, letter: 26 * total + letter - 64, letters, 0)


def _write_as_percentages(rows: list[list[Any]], column: int) -> None:
    """Write a column's numbers as a text file has them, with so many decimals that the mark cannot be mistaken."""
    for row in rows:
        if column < len(row) and type(row[column]) in (int, float):
            row[column] = f"{100 * row[column]:.10f}%"


def _sheet_name(workbook: CalamineWorkbook, card: Card) -> str:
    """Return the sheet that the card names, or the only one that could be the table."""
    names = workbook.sheet_names
    if card.sheet is not None:
        if name := next((name for name in names if fold(name) == fold(card.sheet)), None):
            return name
        raise DataError(unknown_name("sheet", card.sheet, names))
    if len(names) == 1:
        return names[0]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    tables = [sheet for sheet in sheets if sheet.height > MIN_ROWS and sheet.width > 1]
    target = fold(card.target or "\0")
    with_target = [each for each in tables if target in map(fold, map(cell_text, chain(*each.to_python(nrows=20))))]
    if len(candidates := with_target or tables) > 1:
        listed = quoted_list(sheet.name for sheet in candidates)
        raise DataError(f"The sheets {listed} all hold tables. Name one with --sheet.")
    return max(candidates or sheets, key=lambda sheet: sheet.height).name
