"""From a parsed table to the typed table of a study, with everything that decides its splits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.columns.schema import ColumnSchema, DropReason
from tierbench.datasets.errors import DataError
from tierbench.datasets.limits import MIN_ROWS
from tierbench.datasets.notes import Note, NoteKind, Split, Stop, caution, describe_stops
from tierbench.datasets.progress import report_progress
from tierbench.datasets.sampling.splits import MAX_TEST_SHARE, MIN_TEST_SHARE, splitter_for
from tierbench.datasets.sampling.variants import derive_seed
from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.datasets.table.goals import with_goals
from tierbench.datasets.table.identifiers import drop_reason, is_repeating_id
from tierbench.datasets.table.leaks import find_leaks
from tierbench.datasets.table.outliers import MAX_CELLS, find_wild_cells
from tierbench.datasets.table.parse import ParsedTable
from tierbench.datasets.table.split_choice import choose_split
from tierbench.datasets.table.target import Target
from tierbench.utils.arrays import Rows
from tierbench.utils.formatting import listing, quoted_list


@dataclass(frozen=True)
class BuiltTable:
    """A typed table, with what was found in building it. `stops` are the reasons to run no study on it."""

    table: TypedTable
    target: Target
    columns: tuple[ColumnSchema, ...]
    split: Split
    notes: tuple[Note, ...]
    stops: tuple[Stop, ...]


def build_table(parsed: ParsedTable, seed: int) -> BuiltTable:
    """Return the typed table with its split rules, once it is checked that a study can learn from it."""
    card, target = parsed.card, parsed.target
    if target is None:
        names = quoted_list(parsed.values)
        raise DataError(f"Name the column of {card.name} to predict, with --target. It has {names}.")
    if len(target.rows) < MIN_ROWS:
        raise DataError(f"{card.name} has {len(target.rows)} rows with a target, and a study needs {MIN_ROWS}.")
    features = {column.name: parsed.values[column.name] for column in parsed.columns if column.role == "feature"}
    if not features:
        remedy = "`bench inspect` shows why; --keep restores one."
        raise DataError(f"{card.name} has no column left to learn from. {remedy}")
    table = TypedTable(pa.table(features), target.values, target.rows, len(target.classes))
    table, goal_notes = with_goals(table, parsed.values, card)
    report_progress("checking", 0, 1)
    table, split, group_column = choose_split(table, parsed, seed := derive_seed(seed, "split"))
    columns = parsed.columns
    if group_column in features and group_column not in card.keep and len(features) > 1:
        table, columns = _without_identifier(table, columns, group_column, card)
    train, test = splitter_for(table).holdout(seed)
    is_checked = not target.classes and not target.stops and card.target not in card.keep
    wild = find_wild_cells(target.values) if is_checked else train[:0]
    stops = [*target.stops, *_uneven_split(table, split, len(test), card), *_wild_cells(target, wild, str(card.target))]
    for side, rows in (("training", train), ("test", test)):
        if not len(rows) or np.ptp(table.target[rows]) == 0:
            problem = f"The target {card.target!r} has too few different rows: the {side} rows would all be alike."
            raise DataError(describe_stops(stops) or problem)
    # A wild cell could hide a leak until the next run.
    leaks = find_leaks(
        table, np.delete(train, np.isin(train, wild)), trusted=features.keys() & {*card.keep, card.time_column}
    )
    notes = [Note(NoteKind.SPLIT, split.reason), *goal_notes, *map(caution, leaks.warnings)]
    if split.column is None and card.split in (None, "auto"):
        notes += split_suggestions(parsed)
    if stops := [*leaks.stops, *stops]:
        stops += [Stop((), warning) for warning in leaks.warnings]
    return BuiltTable(table, target, columns, split, tuple(notes), tuple(stops))


def split_suggestions(parsed: ParsedTable) -> list[Note]:
    """Return cautions about dates and repeating IDs, which may call for a split by time or by group."""
    if parsed.card.time_column or parsed.card.group_column:
        return []
    columns = [column for column in parsed.columns if column.role != "target"]
    varying = [column for column in columns if column.reason not in (DropReason.CONSTANT, DropReason.EMPTY)]
    notes = []
    if dates := quoted_list(column.name for column in varying if column.kind == "date"):
        notes.append(f"There are dates in {dates}. To predict later rows from earlier ones, pass --time-column.")
    if ids := [each.name for each in columns if is_repeating_id(each.name, each.kind, parsed.values[each.name])]:
        notes.append(f"IDs repeat in {quoted_list(ids)}. To predict for new subjects, pass --group-column.")
    return list(map(caution, notes))


def _without_identifier(
    table: TypedTable, columns: tuple[ColumnSchema, ...], name: str, card: Card
) -> tuple[TypedTable, tuple[ColumnSchema, ...]]:
    """Leave out the column that was found to identify the subjects, unless it may be a measurement of them."""
    assert table.groups is not None
    column, is_first = next(each for each in columns if each.name == name), ~pd.Index(table.groups).duplicated()
    if column.kind != "category" and not drop_reason(name, column.kind, table.features[name], is_first, card):
        return table, columns
    dropped = replace(column, role="dropped", reason=DropReason.GROUP)
    rest = tuple(dropped if each is column else each for each in columns)
    return replace(table, features=table.features.drop_columns(name)), rest


def _uneven_split(table: TypedTable, split: Split, tested: int, card: Card) -> list[Stop]:
    units = next((each for each in (table.times, table.groups, table.copies) if each is not None), None)
    if units is None or MIN_TEST_SHARE * len(units) <= tested <= MAX_TEST_SHARE * len(units):
        return []
    sizes = np.bincount(units)
    time = "the last time" if sizes.argmax() == len(sizes) - 1 else "one time"
    largest = {"time": f"{time} in {split.column!r}", "group": f"one group in {split.column!r}"}
    reason = (
        f"The split cannot be made near 70/30: {largest.get(split.kind, 'one set of copies')} holds "
        f"{sizes.max() / len(units):.0%} of the rows, "
        f"so it would train on {len(units) - tested:,} and test on {tested:,}."
    )
    if card.time_column or card.group_column:
        return [Stop((), f"{reason} Split by a finer column, or leave the option out.")]
    return [Stop((), reason, fix=(("--split", "random"),))]


def _wild_cells(target: Target, cells: Rows, name: str) -> list[Stop]:
    if not len(cells):
        return []
    values = [f"{value:.15g}" for value in target.values[cells]]
    named = [f"{value} in data row {row + 1:,}" for value, row in zip(values, target.rows[cells], strict=True)]
    if len(named) > MAX_CELLS:
        named = [f"{named[0]} and in {len(named) - 1:,} more"]
    others = np.delete(target.values, cells)
    reason = (
        f"The target {name!r} has {listing(named)}, which would decide every score: "
        f"its other values run from {others.min():.6g} to {others.max():.6g}."
    )
    return [Stop((name,), reason, tuple(("--missing", f"{name}={value}") for value in values), (("--keep", name),))]
