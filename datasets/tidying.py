"""Leaves out the rows below a header that are not data: empty ones, rules, remarks, repeated headers and totals."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cells import Cells, Mask, fold, matches
from tierbench.datasets.layout import VALUE, Layout, RawTable
from tierbench.datasets.numerals import Numerals
from tierbench.datasets.view import Rows

RULE = r"^[-=+|: ]{0,20}(--|==)[-=+|: ]*$"
PHRASE = r"[A-Za-z]{2}\S{0,20} +\S"  # bounded, or a search of a long line takes minutes
SUM = r"totals?|sum|summe|gesamt|ergebnis|totale|totaal|合计|合計|итого"
TOTAL = re.compile(rf"(grand |sub)?({SUM}|average|mean)\b.{{0,12}}")
SUBTOTAL = rf"(?i)(^| |sub|zwischen)({SUM})($|[ :])|^\*+$"
COLUMNS_TRIED = 3


def tidy(columns: Sequence[pa.ChunkedArray], layout: Layout) -> RawTable:
    """The cells below the header as a table, without the rows and columns that are no part of it."""
    filled = np.zeros(len(columns[0]), dtype=np.intp)
    repeated = np.full(len(filled), any(layout.names))
    kept: list[tuple[str, pa.ChunkedArray]] = []
    for name, column in zip(layout.names, columns, strict=True):
        if (filled < 2).any() or repeated.any() or not name:
            text = _text(column)
            empty = np.array(pc.equal(text, ""))
            filled += ~empty
            repeated &= np.array(pc.equal(text, name))
        if name or not empty.all() or (not any(layout.names) and column is not columns[-1] and kept):
            kept.append((name, column))
    table = pa.table([column for _, column in kept], names=[name for name, _ in kept])
    notes = list(layout.notes)
    if repeated.any():
        notes.append(f"Left out {repeated.sum():,} rows that repeat the header.")
    if (remarks := _remarks(table, filled)).any():
        notes.append(remarks_note(_text(table.column(0).filter(remarks)).to_pylist()))
    if empty_rows := np.sum(filled == 0):
        notes.append(f"Rows left out because all their cells are empty: {empty_rows:,}.")
    if (rules := _rules(table)).any():
        notes.append(f"Rows of dashes left out: {rules.sum():,}.")
    if (left_out := (filled == 0) | repeated | remarks | rules).any():
        table = table.filter(~left_out)
    if label := _totals_label(table):
        table = table.slice(0, len(table) - 1)
        notes.append(f"Left out the last row, which holds totals ({label!r}).")
    if (subtotals := _subtotals(table)).any():
        table = table.filter(~subtotals)
        notes.append(f"Rows of subtotals left out: {subtotals.sum():,}.")
    return RawTable(table, tuple(notes))


def remarks_note(remarks: Sequence[str]) -> str:
    return f"Lines left out as remarks, not data: {len(remarks):,}, such as {remarks[0][:40]!r}."


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")


def _remarks(table: pa.Table, filled: Rows) -> Mask:
    """Rows with nothing but a phrase in their first cell, below the data or after an empty row."""
    if table.num_columns < 3 or not (filled == 1).any():
        return np.zeros(len(filled), dtype=bool)
    lone = (filled == 1) & matches(_text(table.column(0)), PHRASE)
    below_data = np.logical_and.accumulate((lone | (filled == 0))[::-1])[::-1]
    return np.asarray(lone & (below_data | np.append(False, filled[:-1] == 0)))


def _rules(table: pa.Table) -> Mask:
    """Rows of dashes, as under the header of a query's printed result."""
    only_dashes, long = np.ones(len(table), dtype=bool), np.zeros(len(table), dtype=bool)
    for column in table.columns:
        if not only_dashes.any():
            break
        only_dashes &= matches(text := _text(column), r"^[-=+:]+$")
        long |= matches(text, RULE)
    return only_dashes & long


def _totals_label(table: pa.Table) -> str | None:
    """What marks the last row as one of totals: a word that no other row has, or its being the sum of the others."""
    if len(table) < 3:
        return None
    last, end = [str(column[-1].as_py() or "").strip() for column in table.columns], np.array([len(table) - 1])
    for cell, column in zip(last, table.columns, strict=True):
        if TOTAL.fullmatch(fold(cell)) and pc.index(column, column[-1]).as_py() == len(table) - 1:
            return cell if "" in last or cell == last[0] or _sums_up(table, end) else None
    return "no label" if "" in last and _sums_up(table, end) else None


def _subtotals(table: pa.Table) -> Mask:
    """Rows labelled like 'East Total'. A level may be called so too, so each must be the sum of the rows above it."""
    labelled = np.zeros(len(table), dtype=bool)
    for column in table.columns[:COLUMNS_TRIED]:
        if pa.types.is_large_string(column.type):
            labelled |= matches(column, SUBTOTAL)
    return labelled & (labelled.any() and _sums_up(table, np.flatnonzero(labelled)))


def _sums_up(table: pa.Table, ends: Rows) -> bool:
    """Whether, in some column, each of these rows is the sum of those since the one before."""
    numeric = [column for column in table.columns if VALUE.fullmatch(str(column[ends[-1]].as_py()).strip())]
    for column in numeric[:COLUMNS_TRIED]:
        cells = Cells.of(column)
        numerals = Numerals.of(cells.values)
        for by_value in (numerals.values("."), numerals.values(",")):
            values = np.nan_to_num(cells.spread(by_value).to_numpy(zero_copy_only=False))
            totals, parts = values[ends], values.copy()
            parts[ends] = 0
            sums = np.diff(parts.cumsum()[ends], prepend=0)
            if totals.max() > 3 * np.abs(parts[: ends[-1] + 1]).max() and np.allclose(totals, sums):
                return True
    return False
