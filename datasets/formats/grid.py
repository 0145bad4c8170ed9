"""From the rows of a sheet or a web page, held in memory, to a table."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.errors import DataError
from tierbench.datasets.formats.header import HEAD_ROWS, Line, RawTable, find_header
from tierbench.datasets.formats.junk_rows import drop_junk_rows
from tierbench.datasets.limits import FREE_CELLS

#: The first and the last of some merged cells, each as a row and a column from 0.
Merge = tuple[tuple[int, int], tuple[int, int]]


def read_grid(rows: Sequence[Sequence[Any]], merges: Callable[[], Sequence[Merge]], card: Card) -> RawTable:
    """Return the table in rows of equal length. `merges` is called only if the header has gaps, as it may be slow."""

    def spread(line: Line) -> tuple[str, ...]:
        cells = list(line.cells)
        for (top, left), (_, right) in merges():
            if top == line.number - 1 and left < len(cells):
                cells[left : right + 1] = [cells[left]] * len(cells[left : right + 1])
        return tuple(cells)

    lines = (Line(number, tuple(map(cell_text, row))) for number, row in enumerate(rows, start=1))
    header = find_header(list(islice((line for line in lines if line.filled), HEAD_ROWS)), card, spread)
    columns = [_column(cells) for cells in zip(*rows[header.start - 1 :], strict=True)]
    return drop_junk_rows(pa.table(columns, names=header.names), header, card.keep_empty_rows)


def check_density(name: str, extent: tuple[int, int], size: int) -> None:
    """Refuse a grid that spans far more cells than a file of `size` bytes can fill, since each would take memory."""
    height, width = extent
    if height * width > max(FREE_CELLS, size):
        raise DataError(
            f"{name} reaches to row {height:,} and column {width:,}, but is nearly empty. "
            "Delete the stray cells outside the table: Ctrl+End goes to the last."
        )


def cell_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def _column(cells: tuple[Any, ...]) -> pa.ChunkedArray:
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.chunked_array([[None if cell == "" else float(cell) for cell in cells]], pa.float64())
    return pa.chunked_array([list(map(cell_text, cells))], pa.large_string())
