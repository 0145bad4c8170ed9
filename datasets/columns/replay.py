"""Typing new rows: each column gets the kind that it had in training, however this file spells its cells."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cards import Card
from tierbench.datasets.columns.cells import NO_VALUE, Cells, markers_for, name_key, truth_of
from tierbench.datasets.columns.convert import convert, convert_distinct, is_dated, is_numeric
from tierbench.datasets.columns.dates import date_order_of
from tierbench.datasets.columns.detect import ParseHints, detect_date, detect_number
from tierbench.datasets.columns.levels import LevelMatcher
from tierbench.datasets.columns.numbers import DECIMAL_MARKS, DURATION, Numerals
from tierbench.datasets.columns.profile import ColumnProfile
from tierbench.datasets.columns.scales import ScaleMatcher
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.errors import AmbiguousError, DataError
from tierbench.utils.arrays import Mask
from tierbench.utils.formatting import count, quoted_list, unknown_name

FORMULA_ERROR = r"(?i)inf|^#.*[!?]$"
# A column is refused if this share of its filled cells, and at least so many, are unknown or unreadable.
NEARLY_ALL, MIN_LOST_CELLS = 0.9, 5
MAX_LEVELS_NAMED = 5


class NewRowParser:
    """A parser of new rows, batch after batch. A cell that does not fit either stops it or is counted for `notes`."""

    def __init__(
        self,
        forced: Collection[str],
        schema: Sequence[ColumnSchema],
        known: Mapping[str, ColumnProfile],
        new: Card,
        delimiter: str | None,
    ) -> None:
        """Take what is `known` of the training columns, and the names of those whose kind the user `forced`.

        `new` and `delimiter` say how the new rows are written. The user vouches for the columns in its `keep`.
        """
        self._training, self._forced, self._delimiter = known, forced, delimiter
        names = [column.name for column in schema if column.role == "feature"]
        self._columns = [
            replace(column, markers=(*column.markers, *markers_for(column.name, new.missing, names)))
            for column in schema
            if column.role == "feature"
        ]
        self._vouched = _find_names(new.keep, names)
        self._levels = {
            each.name: LevelMatcher(each, known[each.name]) for each in self._columns if each.kind == "category"
        }
        self._scales = {
            each.name: ScaleMatcher(each, known[each.name], each.name in self._vouched)
            for each in self._columns
            if each.kind == "number"
        }
        self._hints = ParseHints(decimal=new.decimal, date_order=new.date_order)
        self._formats: dict[str, ColumnSchema] = {}
        self._filled: Counter[str] = Counter()
        self._gaps: Counter[str] = Counter()
        self._lost: Counter[str] = Counter()  # the cells that hold no number or date, or an unknown level
        self._examples: dict[str, str] = {}
        self._guesses: list[str] = []
        self._faults: dict[str, str] = {}
        self._rows = 0

    def parse(self, batch: pa.Table) -> pa.Table:
        """Return the typed features of a batch whose columns have their training names, or name every fault in it."""
        typed, unread = {}, []
        for column in self._columns:
            with self._noting_faults(column.name):
                if (values := self._read_directly(column, batch[column.name])) is None:
                    unread.append((column, Cells.of(batch[column.name], column.markers)))
                typed[column.name] = values
        # Columns that show how they are written come first, so that the ambiguous ones can follow them.
        for column, cells in unread:
            with suppress(DataError):
                self._learn_format(column, cells, self._hints)
        for column, cells in unread:
            with self._noting_faults(column.name):
                typed[column.name] = self._read(column, cells)
        self._rows += len(batch)
        self._gaps.update({name: values.null_count for name, values in typed.items() if values is not None})
        if self._faults:
            self.finish()
        return pa.table(typed)

    def finish(self) -> None:
        """Stop, naming every such column, if any was misread or is unlike its training column as a whole."""
        unlike = {}
        for column in self._columns:
            try:
                self._check_whole(column)
            except DataError as error:
                unlike[column.name] = str(error)
        unlike = {name: fault for name, fault in unlike.items() if name not in self._faults}
        sentences = [*self._faults.values(), *unlike.values()]
        if unlike:
            options = shlex.join(word for name in unlike for word in ("--keep", name))
            sentences.append(f"Correct the file or, if it is right, add `{options}`.")
        if sentences:
            raise DataError(" ".join(sentences))

    def notes(self) -> list[str]:
        """Return sentences on what was guessed, or counted as missing, in all the batches so far."""
        fates = {each.name: f"that held no {each.kind} counted as missing" for each in self._columns}
        fates |= dict.fromkeys(self._levels, "had a level that the study never saw")
        lost = [
            f"In {name!r}, {count(cells, 'cell')} {fates[name]}, such as {self._examples[name]}."
            for name, cells in self._lost.items()
        ]
        return [*self._guesses, *lost, *filter(None, (each.note() for each in self._scales.values()))]

    @contextmanager
    def _noting_faults(self, name: str) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            self._faults[name] = str(error)

    def _count_lost(self, name: str, cells: int, example: str) -> None:
        if cells:
            self._lost[name] += cells
            self._examples.setdefault(name, example)

    def _read_directly(self, column: ColumnSchema, written: pa.ChunkedArray) -> pa.Array | None:
        """Return the column, unless it holds numbers or dates that are written as text."""
        name = column.name
        if column.kind == "category":
            levels, unknown, example = self._levels[name].read(written)
            self._filled[name] += len(levels) - levels.null_count
            self._count_lost(name, unknown, example)
            return levels
        if column.kind == "number" and (is_numeric(written.type) or pa.types.is_duration(written.type)):
            self._filled[name] += len(written) - written.null_count
            self._count_lost(name, is_numeric(written.type) and pc.sum(pc.is_inf(written)).as_py(), "infinity")
            return self._on_training_scale(name, convert(column, written))
        is_typed = column.kind == "text" or (column.kind == "date" and is_dated(written.type))
        return convert(column, written) if is_typed else None

    def _check_whole(self, column: ColumnSchema) -> None:
        name, levels = column.name, self._levels.get(column.name)
        is_lost = self._lost[name] >= max(MIN_LOST_CELLS, NEARLY_ALL * self._filled[name])
        if is_lost and name not in self._vouched and not (levels and levels.expects_new_levels):
            what = f"holds no {column.kind}, such as {self._examples[name]}"
            if levels:
                known = quoted_list(levels.levels[:MAX_LEVELS_NAMED].to_pylist())
                what = (
                    f"has a level that the study never saw, such as {self._examples[name]}. It saw the likes of {known}"
                )
            raise DataError(f"Nearly every cell of {name!r} {what}.")
        was_filled = self._training[name].gaps < (1 - NEARLY_ALL) * self._training[name].rows
        if (
            was_filled
            and self._gaps[name] >= max(MIN_LOST_CELLS, NEARLY_ALL * self._rows)
            and name not in self._vouched
        ):
            raise DataError(f"Nearly every cell of {name!r} is blank or unknown, and in training few were.")
        if name in self._scales:
            self._scales[name].check_scale()

    def _learn_format(self, column: ColumnSchema, cells: Cells, hints: ParseHints) -> None:
        """Keep the column's format from the first batch that shows it, for the whole file."""
        if column.name in self._formats or not cells.has_digits:
            return
        if column.clock == DURATION and cells.matching(DURATION).any():
            self._formats[column.name] = replace(column, unit=None)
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
        # A percentage is read as it is written here, and then put on the training scale.
        written_as = replace(self._formats.get(column.name, column), unit=None, has_bounds=column.kind == "number")
        values = convert_distinct(written_as, self._yes_as_1(column, cells))
        self._filled[column.name] += int(cells.counts.sum())
        if (emptied := np.array(values.is_null(), dtype=bool)).any():
            self._check_unparsed(column, cells, emptied & ~_are_markers(column, cells))
        if column.kind != "number":
            return cells.expand(values)
        if not written_as.clock:
            self._scales[column.name].check_units(cells, may_mix=column.name in self._forced)
        return self._on_training_scale(column.name, cells.expand(values))

    def _on_training_scale(self, name: str, values: pa.Array) -> pa.Array:
        measured = self._scales[name].without_codes(values)
        if codes := values.filter(measured.is_null()).drop_null():
            self._count_lost(name, len(codes), f"the code {codes[0].as_py():.15g}")
        return self._scales[name].match(measured)

    def _yes_as_1(self, column: ColumnSchema, cells: Cells) -> pa.Array:
        """Return the cells, with 1 and 0 for yes and no if the column held only those in training."""
        if column.kind != "number" or not cells.matching(r"^\pL+$").any():
            return cells.values
        if not set(self._training[column.name].values) <= {0, 1}:
            return cells.values
        digits = {True: "1", False: "0", None: None}
        return pa.array([digits[truth_of(cell)] or cell for cell in cells.values.to_pylist()], cells.values.type)

    def _resolve_decimal(self, column: ColumnSchema, cells: Cells) -> ParseHints:
        """Decide how to read the likes of 1,234: by the file's other columns, or else by the training values."""
        marks = {each.decimal for each in self._formats.values() if each.decimal}
        if len(marks) != 1:
            low, high = values[[0, -1]] if len(values := self._training[column.name].values) else (0, 0)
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
            raise DataError(
                f"The model reads {column.name!r} as {column.kind}s, and {example} "
                "is not one, or is not written as the others are. Correct it, or pass it to --missing."
            )
        if (unparsed := unparsed | (emptied & cells.matching(FORMULA_ERROR))).any():
            self._count_lost(column.name, cells.rows(unparsed), cells.example(unparsed, self._rows))


def _find_names(given: Collection[str], names: Collection[str]) -> set[str]:
    by_key = {name_key(name): name for name in names}
    if unknown := [name for name in given if name_key(name) not in by_key]:
        raise DataError(unknown_name("column of the model named", unknown[0], names))
    return {by_key[name_key(name)] for name in given}


def _are_markers(column: ColumnSchema, cells: Cells) -> Mask:
    """Return which cells equal a missing marker as numbers, as -999.0 does -999."""
    if column.kind != "number" or not column.markers:
        return np.zeros(len(cells.values), dtype=bool)
    numerals, markers = Numerals.of(cells.values), Numerals.of(pa.array(column.markers)).values(".")
    return np.isin(numerals.values("."), markers) | np.isin(numerals.values(","), markers)
