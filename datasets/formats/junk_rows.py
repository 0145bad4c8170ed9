"""Leaves out the rows below a header that are not data: empty ones, rules, remarks, repeated headers and totals."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tierbench.datasets.columns.cells import Cells, fold, matches
from tierbench.datasets.columns.numbers import DecimalMark, Numerals
from tierbench.datasets.formats.header import VALUE, HeaderLayout, RawTable
from tierbench.datasets.notes import Note, caution, reading_note
from tierbench.datasets.storage.chunks import map_to_numpy, cells_at, iter_chunks, iter_slices
from tierbench.datasets.storage.spool import Spool, unpacked_type
from tierbench.utils.arrays import Mask, Rows

RULE = r"^[-=+|: ]{0,20}(--|==)[-=+|: ]*$"
PHRASE = r"[A-Za-z]{2}\S{0,20} +\S"  # bounded, or a search of a long line takes minutes
SUM = r"totals?|sum|summe|gesamt|ergebnis|totale|totaal|合计|合計|итого"
TOTAL = re.compile(rf"(grand |sub)?({SUM}|average|mean)\b.{{0,12}}")
SUBTOTAL = rf"(?i)(^| |sub|zwischen)({SUM})($|[ :])|^\*+$"
COLUMNS_TRIED, FIRST_ROWS = 3, 200
FEW_STRETCHES = 8


def tidy(table: pa.Table, layout: HeaderLayout, keep_empty_rows: bool) -> RawTable:
    """The cells below the header, without the rows and columns that are no part of the table.

    With `keep_empty_rows` every row matters, so a last one goes as totals only if it both says so and adds up.
    """
    table = _without_margins(table.rename_columns(list(layout.names)))
    by_slice = ((*_census(each), _rules(each)) for each in iter_slices(table))
    filled, repeated, rules = map(np.concatenate, zip(*by_slice, strict=True))
    notes = list(layout.notes)
    if repeated.any():
        notes.append(caution(f"Left out {repeated.sum():,} rows that repeat the header."))
    if (remarks := _remarks(table, filled)).any():
        notes.append(remarks_note(_text(cells_at(table.column(0), np.flatnonzero(remarks))).to_pylist()))
    empty = filled == 0
    if keep_empty_rows and len(data := np.flatnonzero(~(empty | repeated | remarks | rules))):
        empty[: data[-1]] = False
    if empty_rows := empty.sum():
        notes.append(reading_note(f"Rows left out because all their cells are empty: {empty_rows:,}."))
    if rules.any():
        notes.append(reading_note(f"Rows of dashes left out: {rules.sum():,}."))
    table = _without(table, empty | repeated | remarks | rules)
    if label := _totals_label(table, strictly=keep_empty_rows):
        table = table.slice(0, len(table) - 1)
        notes.append(reading_note(f"Left out the last row, which holds totals ({label!r})."))
    if (subtotals := _subtotals(table)).any():
        notes.append(reading_note(f"Rows of subtotals left out: {subtotals.sum():,}."))
    return RawTable(_without(table, subtotals), tuple(notes))


def remarks_note(remarks: Sequence[str]) -> Note:
    return caution(f"Lines left out as remarks, not data: {len(remarks):,}, such as {remarks[0][:40]!r}.")


def _text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("")


def _without_margins(table: pa.Table) -> pa.Table:
    """Without the empty columns that have no name, unless nothing has one and they lie between others."""
    kept: list[int] = []
    headless = not any(table.column_names)
    for position, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        is_inner = headless and kept and position < table.num_columns - 1
        if name or is_inner or any(matches(_text(chunk), "(?s).").any() for chunk in iter_chunks(column)):
            kept.append(position)
    return table.select(kept)


def _without(table: pa.Table, left_out: Mask) -> pa.Table:
    """Where few rows go, the stretches between them are not copied."""
    if not left_out.any():
        return table
    edges = np.flatnonzero(np.diff(left_out, prepend=True, append=True)).reshape(-1, 2)
    if len(edges) <= FEW_STRETCHES:
        return pa.concat_tables([table.slice(start, end - start) for start, end in edges] or [table.slice(0, 0)])

    def rest(wanted: Mask) -> Iterator[pa.Table]:
        for each in iter_slices(table):
            yield each.filter(wanted[: len(each)])
            wanted = wanted[len(each) :]

    return Spool().table(rest(~left_out))


def _census(table: pa.Table) -> tuple[NDArray[np.int8], Mask]:
    """For each row, whether it has none, one or more filled cells, and whether it repeats the header."""
    filled, repeated = np.zeros(len(table), dtype=np.int8), np.full(len(table), any(table.column_names))
    for name, column in zip(table.column_names, table.itercolumns(), strict=True):
        if (filled == 2).all() and not repeated.any():
            break
        text = _text(column)
        filled += (filled < 2) & np.array(pc.not_equal(text, ""), dtype=bool)
        repeated &= np.array(pc.equal(text, name), dtype=bool)
    return filled, repeated


def _remarks(table: pa.Table, filled: NDArray[np.int8]) -> Mask:
    """Rows with nothing but a phrase in their first cell, below the data or after an empty row."""
    if table.num_columns < 3 or not (filled == 1).any():
        return np.zeros(len(filled), dtype=bool)
    lone = (filled == 1) & map_to_numpy(lambda chunk: matches(_text(chunk), PHRASE), table.column(0))
    below_data = np.logical_and.accumulate((lone | (filled == 0))[::-1])[::-1]
    return np.asarray(lone & (below_data | np.append(False, filled[:-1] == 0)))


def _rules(table: pa.Table) -> Mask:
    """Rows of dashes, as under the header of a query's printed result."""
    only_dashes, long = np.ones(len(table), dtype=bool), np.zeros(len(table), dtype=bool)
    for column in table.itercolumns():
        if not only_dashes.any():
            break
        only_dashes &= matches(text := _text(column), r"^[-=+:]+$")
        long |= matches(text, RULE)
    return only_dashes & long


def _totals_label(table: pa.Table, strictly: bool) -> str | None:
    """What marks the last row as one of totals: a word that no other row has, or its being the sum of the others."""
    if len(table) < 3:
        return None
    last, end = [str(column[-1].as_py() or "").strip() for column in table.columns], np.array([len(table) - 1])
    for cell, column in zip(last, table.columns, strict=True):
        if TOTAL.fullmatch(fold(cell)) and not _has(column[:-1], cell):
            is_heading = not strictly and cell == next(filter(None, last))
            return cell if is_heading or _sums_up(table, end) else None
    return "no label" if not strictly and "" in last and _sums_up(table, end) else None


def _has(column: pa.ChunkedArray, cell: str) -> bool:
    return any(pc.any(pc.equal(_text(chunk), cell)).as_py() for chunk in iter_chunks(column))


def _subtotals(table: pa.Table) -> Mask:
    """Rows labelled like 'East Total'. A level may be called so too, so each must be the sum of the rows above it."""
    labelled = np.zeros(len(table), dtype=bool)
    for column in table.columns[:COLUMNS_TRIED]:
        if pa.types.is_large_string(unpacked_type(column.type)):
            labelled |= map_to_numpy(lambda chunk: matches(chunk, SUBTOTAL), column)
    return labelled & (labelled.any() and _sums_up(table, np.flatnonzero(labelled)))


def _sums_up(table: pa.Table, ends: Rows) -> bool:
    """Whether, in some column, each of these rows is the sum of those since the one before."""
    numeric = [column for column in table.columns if VALUE.fullmatch(str(column[ends[-1]].as_py()).strip())]
    for column, decimal in product(numeric[:COLUMNS_TRIED], get_args(DecimalMark)):
        amounts = partial(_amounts, decimal=decimal)
        totals = amounts(cells_at(column, ends))
        # A row that is no sum mostly shows it against the first few, which saves reading the rest.
        if totals.max() > 3 * np.abs(amounts(column[: min(ends[0], FIRST_ROWS)].combine_chunks())).max(initial=0):
            parts = map_to_numpy(amounts, column[: ends[-1] + 1])
            parts[ends] = 0
            if totals.max() > 3 * np.abs(parts).max() and np.allclose(totals, np.diff(parts.cumsum()[ends], prepend=0)):
                return True
    return False


def _amounts(written: pa.Array, decimal: DecimalMark) -> NDArray[np.float64]:
    cells = Cells.of(pa.chunked_array([written]))
    return np.asarray(np.nan_to_num(cells.spread(Numerals.of(cells.values).values(decimal)).to_numpy(False)))
