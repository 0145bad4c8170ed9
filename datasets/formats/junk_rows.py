"""Leaves out the rows below a header that are not data: empty ones, rules, remarks, repeated headers and totals."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tierbench.datasets.columns.cells import Cells, fold, matches
from tierbench.datasets.columns.numbers import DECIMAL_MARKS, DecimalMark, Numerals
from tierbench.datasets.formats.header import VALUE, HeaderLayout, RawTable
from tierbench.datasets.notes import Note, caution, reading_note
from tierbench.datasets.storage.chunks import cells_at, iter_chunks, iter_slices, map_to_numpy
from tierbench.datasets.storage.spool import Spool, unpacked_type
from tierbench.utils.arrays import Mask, Rows

RULE = r"^[-=+|: ]{0,20}(--|==)[-=+|: ]*$"
PHRASE = r"[A-Za-z]{2}\S{0,20} +\S"  # bounded, or a search of a long line takes minutes
SUM = r"totals?|sum|summe|gesamt|ergebnis|totale|totaal|合计|合計|итого"
TOTAL = re.compile(rf"(grand |sub)?({SUM}|average|mean)\b.{{0,12}}")
SUBTOTAL = rf"(?i)(^| |sub|zwischen)({SUM})($|[ :])|^\*+$"
COLUMNS_TRIED, FIRST_ROWS = 3, 200
MAX_UNCOPIED_RUNS = 8


def drop_junk_rows(table: pa.Table, header: HeaderLayout, keep_empty_rows: bool) -> RawTable:
    """Return the cells below the header, without the rows and columns that are not part of the table.

    With `keep_empty_rows` every row matters, so a last one goes as totals only if it both says so and adds up.
    """
    table = _without_margins(table.rename_columns(list(header.names)))
    by_slice = ((*_scan_rows(each), _rule_rows(each)) for each in iter_slices(table))
    filled, repeated, rules = map(np.concatenate, zip(*by_slice, strict=True))
    notes = list(header.notes)
    if repeated.any():
        notes.append(caution(f"Left out {repeated.sum():,} rows that repeat the header."))
    if (remarks := _remark_rows(table, filled)).any():
        notes.append(remarks_note(_text(cells_at(table.column(0), np.flatnonzero(remarks))).to_pylist()))
    empty = filled == 0
    if keep_empty_rows and len(data := np.flatnonzero(~(empty | repeated | remarks | rules))):
        empty[: data[-1]] = False
    if empty_rows := empty.sum():
        notes.append(reading_note(f"Rows left out because all their cells are empty: {empty_rows:,}."))
    if rules.any():
        notes.append(reading_note(f"Rows of dashes left out: {rules.sum():,}."))
    table = _drop_rows(table, empty | repeated | remarks | rules)
    if label := _totals_label(table, strict=keep_empty_rows):
        table = table.slice(0, len(table) - 1)
        notes.append(reading_note(f"Left out the last row, which holds totals ({label!r})."))
    if (subtotals := _subtotal_rows(table)).any():
        notes.append(reading_note(f"Rows of subtotals left out: {subtotals.sum():,}."))
    return RawTable(_drop_rows(table, subtotals), tuple(notes))


def remarks_note(remarks: Sequence[str]) -> Note:
    return caution(f"Lines left out as remarks, not data: {len(remarks):,}, such as {remarks[0][:40]!r}.")


def _text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("")


def _without_margins(table: pa.Table) -> pa.Table:
    """Drop the empty columns that have no name, unless no column has one and they lie between others."""
    kept: list[int] = []
    headless = not any(table.column_names)
    for position, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        is_inner = headless and kept and position < table.num_columns - 1
        if name or is_inner or any(matches(_text(chunk), "(?s).").any() for chunk in iter_chunks(column)):
            kept.append(position)
    return table.select(kept)


def _drop_rows(table: pa.Table, left_out: Mask) -> pa.Table:
    """Drop rows. Where they are few, the runs of rows between them are not copied."""
    if not left_out.any():
        return table
    edges = np.flatnonzero(np.diff(left_out, prepend=True, append=True)).reshape(-1, 2)
    if len(edges) <= MAX_UNCOPIED_RUNS:
        return pa.concat_tables([table.slice(start, end - start) for start, end in edges] or [table.slice(0, 0)])

    def kept_rows(wanted: Mask) -> Iterator[pa.Table]:
        for each in iter_slices(table):
            yield each.filter(wanted[: len(each)])
            wanted = wanted[len(each) :]

    return Spool().table(kept_rows(~left_out))


def _scan_rows(table: pa.Table) -> tuple[NDArray[np.int8], Mask]:
    """Return, for each row, whether it has none, one or more filled cells, and whether it repeats the header."""
    filled, repeated = np.zeros(len(table), dtype=np.int8), np.full(len(table), any(table.column_names))
    for name, column in zip(table.column_names, table.itercolumns(), strict=True):
        if (filled == 2).all() and not repeated.any():
            break
        text = _text(column)
        filled += (filled < 2) & np.array(pc.not_equal(text, ""), dtype=bool)
        repeated &= np.array(pc.equal(text, name), dtype=bool)
    return filled, repeated


def _remark_rows(table: pa.Table, filled: NDArray[np.int8]) -> Mask:
    """Mark the rows with nothing but a phrase in their first cell, below the data or after an empty row."""
    if table.num_columns < 3 or not (filled == 1).any():
        return np.zeros(len(filled), dtype=bool)
    lone = (filled == 1) & map_to_numpy(lambda chunk: matches(_text(chunk), PHRASE), table.column(0))
    below_data = np.logical_and.accumulate((lone | (filled == 0))[::-1])[::-1]
    return np.asarray(lone & (below_data | np.append(False, filled[:-1] == 0)))


def _rule_rows(table: pa.Table) -> Mask:
    """Mark the rows of dashes, as under the header of a query's printed result."""
    only_dashes, long = np.ones(len(table), dtype=bool), np.zeros(len(table), dtype=bool)
    for column in table.itercolumns():
        if not only_dashes.any():
            break
        only_dashes &= matches(text := _text(column), r"^[-=+:]+$")
        long |= matches(text, RULE)
    return only_dashes & long


def _totals_label(table: pa.Table, strict: bool) -> str | None:
    """Return the last row's label if it holds totals: it has a word that no other row has, or it is their sum."""
    if len(table) < 3:
        return None
    last, end = [str(column[-1].as_py() or "").strip() for column in table.columns], np.array([len(table) - 1])
    for cell, column in zip(last, table.columns, strict=True):
        found_above = (pc.any(pc.equal(_text(chunk), cell)).as_py() for chunk in iter_chunks(column[:-1]))
        if TOTAL.fullmatch(fold(cell)) and not any(found_above):
            is_heading = not strict and cell == next(filter(None, last))
            return cell if is_heading or _sums_up(table, end) else None
    return "no label" if not strict and "" in last and _sums_up(table, end) else None


def _subtotal_rows(table: pa.Table) -> Mask:
    """Mark the rows labelled like 'East Total'. A level may be called so too, so each must sum the rows above it."""
    labelled = np.zeros(len(table), dtype=bool)
    for column in table.columns[:COLUMNS_TRIED]:
        if pa.types.is_large_string(unpacked_type(column.type)):
            labelled |= map_to_numpy(lambda chunk: matches(chunk, SUBTOTAL), column)
    return labelled & (labelled.any() and _sums_up(table, np.flatnonzero(labelled)))


def _sums_up(table: pa.Table, ends: Rows) -> bool:
    """Return whether, in some column, each of these rows is the sum of those since the one before."""
    numeric = [column for column in table.columns if VALUE.fullmatch(str(column[ends[-1]].as_py()).strip())]
    for column, decimal in product(numeric[:COLUMNS_TRIED], DECIMAL_MARKS):
        amounts = partial(_amounts, decimal=decimal)
        totals = amounts(cells_at(column, ends))
        # A row that is not a sum mostly shows it against the first few, which saves reading the rest.
        if totals.max() > 3 * np.abs(amounts(column[: min(ends[0], FIRST_ROWS)].combine_chunks())).max(initial=0):
            parts = map_to_numpy(amounts, column[: ends[-1] + 1])
            parts[ends] = 0
            if totals.max() > 3 * np.abs(parts).max() and np.allclose(totals, np.diff(parts.cumsum()[ends], prepend=0)):
                return True
    return False


def _amounts(written: pa.Array, decimal: DecimalMark) -> NDArray[np.float64]:
    cells = Cells.of(pa.chunked_array([written]))
    return np.asarray(np.nan_to_num(cells.expand(Numerals.of(cells.values).values(decimal)).to_numpy(False)))
