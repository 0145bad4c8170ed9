"""Typing new rows: each column gets the kind that it had in training, however this file spells its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cards import Card
from tierbench.datasets.columns.cells import NO_VALUE, Cells, label_key, matches
from tierbench.datasets.columns.convert import convert, convert_distinct, is_dated, is_numeric
from tierbench.datasets.columns.dates import date_order_of
from tierbench.datasets.columns.detect import ParseHints, detect_date, detect_number
from tierbench.datasets.columns.numbers import CURRENCY, DECIMAL_MARKS, Numerals
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.errors import AmbiguousError
from tierbench.errors import TierbenchError
from tierbench.utils.arrays import Mask
from tierbench.utils.formatting import count, quoted_list

FORMULA_ERROR = r"(?i)inf|^#.*[!?]$"
NUMERAL = re.compile(r"-?[0-9]{1,40}([.,][0-9]{1,40})?(e[-+]?[0-9]{1,2})?")


class NewRowParser:
    """A parser of new rows, batch after batch. A cell that does not fit either stops it or is counted for `notes`."""

    def __init__(
        self, training: Card, schema: Sequence[ColumnSchema], known: pa.Table, new: Card, delimiter: str | None
    ) -> None:
        """Take the `known` features of the training table. `new` and `delimiter` say how the new rows are written."""
        self._training, self._forced, self._delimiter = known, training.kinds, delimiter
        self._columns = [
            replace(column, markers=(*column.markers, *new.missing)) for column in schema if column.role == "feature"
        ]
        self._levels = {
            each.name: LevelMatcher(each, known[each.name]) for each in self._columns if each.kind == "category"
        }
        self._hints = ParseHints(decimal=new.decimal, date_order=new.date_order)
        self._formats: dict[str, ColumnSchema] = {}
        self._units: dict[str, set[str]] = {}
        self._unparsed: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._guesses: list[str] = []
        self._rows = 0

    def parse(self, batch: pa.Table) -> pa.Table:
        """Return the typed features of a batch whose columns have their training names."""
        typed, unread = {}, []
        for column in self._columns:
            written = batch[column.name]
            is_native = {"number": is_numeric, "date": is_dated}.get(column.kind)
            if column.kind == "category":
                typed[column.name] = self._levels[column.name].read(written)
            elif is_native is None or is_native(written.type):
                typed[column.name] = convert(column, written)
                if column.kind == "number" and (infinite := pc.sum(pc.is_inf(written)).as_py()):
                    self._unparsed[column.name] += infinite
                    self._examples.setdefault(column.name, "infinity")
            else:
                unread.append((column, Cells.of(written, column.markers)))
        # Columns that show how they are written come first, so that the ambiguous ones can follow them.
        for column, cells in unread:
            with suppress(AmbiguousError):
                self._learn_format(column, cells, self._hints)
        for column, cells in unread:
            typed[column.name] = self._read(column, cells)
        self._rows += len(batch)
        return pa.table({column.name: typed[column.name] for column in self._columns})

    def notes(self) -> list[str]:
        """Return sentences on what was guessed, or counted as missing, in all the batches so far."""
        kinds = {column.name: column.kind for column in self._columns}
        unparsed = [
            f"In {name!r}, {count(cells, 'cell')} that held no {kinds[name]} counted as missing, "
            f"such as {self._examples[name]}."
            for name, cells in self._unparsed.items()
        ]
        units = [
            f"{name!r} is written in {quoted_list(sorted(used - {''}))}, which is taken to be its unit in training too."
            for name, used in self._units.items()
            if any(used)
        ]
        return [*self._guesses, *unparsed, *units, *filter(None, (each.note() for each in self._levels.values()))]

    def _learn_format(self, column: ColumnSchema, cells: Cells, hints: ParseHints) -> None:
        """Keep the column's format from the first batch that shows it, for the whole file."""
        if column.name in self._formats or not cells.has_digits:
            return
        if date_order_of(column.date_format) == "ymd":  # a two-digit year in first place shows only in many rows
            hints = replace(hints, date_order=hints.date_order or "ymd")
        detect = detect_number if column.kind == "number" else detect_date
        found = detect(column.name, cells, hints, forced=True)
        if found and (found.decimal or found.date_format or (found.clock and column.clock)):
            last_year = column.last_year if "%y" in (found.date_format or "") else None
            self._formats[column.name] = replace(found, markers=column.markers, last_year=last_year)

    def _read(self, column: ColumnSchema, cells: Cells) -> pa.Array:
        try:
            self._learn_format(column, cells, self._hints)
        except AmbiguousError:
            resolve = self._resolve_decimal if column.kind == "number" else self._resolve_date_order
            self._learn_format(column, cells, resolve(column, cells))
        values = convert_distinct(self._formats.get(column.name, column), cells.values)
        if (emptied := np.array(values.is_null(), dtype=bool)).any():
            self._check_unparsed(column, cells, emptied & ~_are_markers(column, cells))
        if column.kind == "number":
            self._check_units(column, cells)
        return cells.expand(values)

    def _resolve_decimal(self, column: ColumnSchema, cells: Cells) -> ParseHints:
        """Decide how to read the likes of 1,234: by the file's other columns, or else by the training values."""
        marks = {each.decimal for each in self._formats.values() if each.decimal}
        if len(marks) != 1:
            low, high = (bound.as_py() or 0 for bound in pc.min_max(self._training[column.name]).values())
            by_mark = {mark: Numerals.of(cells.values).values(mark) for mark in DECIMAL_MARKS}
            marks = {mark for mark, read in by_mark.items() if not ((read < low) | (read > high)).any()}
        if len(marks) != 1 and self._delimiter == "," and column.decimal != ",":
            marks = {"."}
        return replace(self._hints, decimal=marks.pop() if len(marks) == 1 else None)

    def _resolve_date_order(self, column: ColumnSchema, cells: Cells) -> ParseHints:
        """Decide how to read the likes of 01/02/2024: by the file's other columns, or else as in training."""
        orders = {order for each in self._formats.values() if (order := date_order_of(each.date_format))}
        if len(orders) == 1:
            return replace(self._hints, date_order=orders.pop())
        if order := date_order_of(column.date_format):
            self._guesses.append(f"Read the dates in {column.name!r} as {order}, as in training. See --date-order.")
        return replace(self._hints, date_order=order)

    def _check_unparsed(self, column: ColumnSchema, cells: Cells, emptied: Mask) -> None:
        """Count the cells that did not parse. As in training, one with digits would lose something, and stops."""
        unparsed = emptied & ~cells.matching(NO_VALUE)
        lost = unparsed & cells.matching(r"\d") & (column.name not in self._forced)
        if lost.any() or (unparsed.any() and not self._rows and not cells.has_digits):
            example = cells.example(lost if lost.any() else unparsed, self._rows)
            raise TierbenchError(
                f"The model reads {column.name!r} as {column.kind}s, and {example} "
                "is not one, or is not written as the others are. Correct it, or pass it to --missing."
            )
        if (unparsed := unparsed | (emptied & cells.matching(FORMULA_ERROR))).any():
            self._unparsed[column.name] += cells.rows(unparsed)
            self._examples.setdefault(column.name, cells.example(unparsed, self._rows))

    def _check_units(self, column: ColumnSchema, cells: Cells) -> None:
        units = self._units.setdefault(column.name, set())
        is_bare = cells.matching(r"^[-+.,\d]*$")
        if (is_bare & cells.matching("[1-9]")).any():
            units.add("")
        numerals = Numerals.of(cells.values.filter(~is_bare))
        measured = matches(numerals.digits, "[1-9]") & ~matches(numerals.units, f"(?i)^({CURRENCY})$")
        units.update(numerals.units.filter(measured).unique().to_pylist())
        if len(units) > 1 and column.name not in self._forced:
            named = quoted_list(unit or "none" for unit in sorted(units))
            raise TierbenchError(f"Column {column.name!r} has numbers in different units: {named}. Convert them.")


def _are_markers(column: ColumnSchema, cells: Cells) -> Mask:
    """Return which cells equal a missing marker as numbers, as -999.0 does -999."""
    if column.kind != "number" or not column.markers:
        return np.zeros(len(cells.values), dtype=bool)
    numerals, markers = Numerals.of(cells.values), Numerals.of(pa.array(column.markers)).values(".")
    return np.isin(numerals.values("."), markers) | np.isin(numerals.values(","), markers)


class LevelMatcher:
    """A reader of one category's new cells, which spells each as the training level that it stands for."""

    def __init__(self, column: ColumnSchema, training_values: pa.ChunkedArray) -> None:
        self._column = column
        self._training = training_values.chunk(0).dictionary.cast(pa.large_string())
        self._unknown_cells, self._example = 0, ""

    def read(self, written: pa.ChunkedArray) -> pa.Array:
        cells = Cells.of(written, self._column.markers)
        unmatched = pc.invert(pc.is_in(cells.values, self._training))
        respelled = pa.array(map(self._respell, cells.values.filter(unmatched).to_pylist()), pa.large_string())
        labels = pc.replace_with_mask(cells.values, unmatched, respelled)
        unknown = np.array(pc.and_not(labels.is_valid(), pc.is_in(labels, self._training)), dtype=bool)
        if unknown.any():
            self._unknown_cells += cells.rows(unknown)
            self._example = self._example or labels[int(unknown.argmax())].as_py()[:40]
        return cells.expand(labels).dictionary_encode()

    def note(self) -> str | None:
        if not self._unknown_cells:
            return None
        cells = count(self._unknown_cells, "cell")
        return f"In {self._column.name!r}, {cells} had a level that the study never saw, such as {self._example!r}."

    def _respell(self, label: str) -> str | None:
        usual = self._column.spellings.get(label_key(label)) or self._by_key.get(_loose_key(label))
        return usual or (None if re.match(NO_VALUE, label) else label)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        """The training levels by their loose keys, without those that share one."""
        labels = self._training.to_pylist()
        keys = list(map(_loose_key, labels))
        uses = Counter(keys)
        return {key: label for key, label in zip(keys, labels, strict=True) if uses[key] == 1}


def _loose_key(label: str) -> str:
    """Return what is left of a label when another program has changed its case, or saved 007 as a number."""
    key = label_key(label)
    return str(Decimal(key.replace(",", ".")).as_integer_ratio()) if NUMERAL.fullmatch(key) else key
