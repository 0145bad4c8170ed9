"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from tierbench.datasets.cards import Card
from tierbench.datasets.columns.cells import fold
from tierbench.datasets.errors import DataError
from tierbench.datasets.formats.header import HEAD_ROWS, Line, RawTable, find_header
from tierbench.datasets.formats.junk_rows import drop_junk_rows
from tierbench.datasets.limits import MIN_ROWS
from tierbench.datasets.notes import reading_note
from tierbench.utils.formatting import first_line, quoted_list, unknown_name


def read_workbook(path: Path, card: Card) -> RawTable:
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        name = _sheet_name(workbook, card)
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DataError(f"{path.name} cannot be read as a workbook: {first_line(error)}.") from None
    lines = (Line(number, tuple(map(_text, row))) for number, row in enumerate(rows, start=1))
    header = find_header(list(islice((line for line in lines if line.filled), HEAD_ROWS)), card)
    columns = [_column(cells) for cells in zip(*rows[header.start - 1 :], strict=True)]
    if len(workbook.sheet_names) > 1:
        header = replace(header, notes=(reading_note(f"Read the sheet {name!r}."), *header.notes))
    return drop_junk_rows(pa.table(columns, names=header.names), header, card.keep_empty_rows)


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
    with_target = [each for each in tables if target in map(fold, map(_text, chain(*each.to_python(nrows=20))))]
    if len(candidates := with_target or tables) > 1:
        listed = quoted_list(sheet.name for sheet in candidates)
        raise DataError(f"The sheets {listed} all hold tables. Name one with --sheet.")
    return max(candidates or sheets, key=lambda sheet: sheet.height).name


def _column(cells: tuple[Any, ...]) -> pa.ChunkedArray:
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.chunked_array([[None if cell == "" else float(cell) for cell in cells]], pa.float64())
    return pa.chunked_array([list(map(_text, cells))], pa.large_string())


def _text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
