"""From a parsed table to the typed table of a study, with everything that decides its splits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.columns.schema import DropReason
from tierbench.datasets.errors import DataError
from tierbench.datasets.limits import MIN_ROWS
from tierbench.datasets.notes import Note, NoteKind, caution
from tierbench.datasets.progress import report_progress
from tierbench.datasets.sampling.splits import MIN_SPLIT_UNITS, TEST_SHARE, splitter_for
from tierbench.datasets.sampling.variants import derive_seed
from tierbench.datasets.storage.chunks import map_to_numpy
from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.datasets.table.duplicates import find_duplicates, group_minimum, merge_groups, row_keys
from tierbench.datasets.table.identifiers import is_repeating_id
from tierbench.datasets.table.leaks import find_leaks
from tierbench.datasets.table.parse import ParsedTable
from tierbench.datasets.table.target import Target
from tierbench.utils.arrays import Rows
from tierbench.utils.formatting import quoted_list


@dataclass(frozen=True)
class BuiltTable:
    """A typed table, with what was found in building it. `leak` is a reason to run no study on it."""

    table: TypedTable
    target: Target
    notes: tuple[Note, ...]
    leak: str | None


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
    report_progress("checking", 0, 1)
    table, notes = _with_split_rules(table, parsed)
    train, test = splitter_for(table).holdout(derive_seed(seed, "split"))
    for side, rows in (("training", train), ("test", test)):
        if not len(rows) or np.ptp(table.target[rows]) == 0:
            problem = f"the {side} rows would all be alike"
            raise DataError(f"The target {card.target!r} has too few different rows: {problem}.")
    leaks = find_leaks(table, train, trusted=features.keys() & {*card.keep, card.time_column})
    notes += split_suggestions(parsed)
    if leaks.warning:
        notes.append(caution(leaks.warning))
    return BuiltTable(table, target, tuple(notes), leaks.leak)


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


def _with_split_rules(table: TypedTable, parsed: ParsedTable) -> tuple[TypedTable, list[Note]]:
    """Return the table with the copies, groups and times that its splits must respect, and notes on them."""
    card, notes = parsed.card, []
    times = _time_ranks(card.time_column, parsed) if card.time_column else None
    groups = _group_codes(parsed.values[card.group_column]) if card.group_column else None
    compared = table.features.columns + ([] if times is None else [pa.chunked_array([times])])
    copies = find_duplicates(compared, pa.chunked_array([table.target]))
    linked = copies.sets if groups is None or copies.sets is None else merge_groups(groups, copies.sets)
    if linked is not None:
        table = replace(table, copies=copies.sets)
        groups = None if groups is None else linked
        text = f"Duplicate rows: {copies.count:,}. Copies stay on one side of every split."
        notes.append(Note(NoteKind.COPIES, text))
    elif copies.count:
        text = f"Duplicate rows: {copies.count:,}. Coincidence can explain them, so they split like any others."
        notes.append(Note(NoteKind.SPLIT, text))
    if groups is not None:
        count = _count_units(groups, card.group_column, "groups")
        text = f"Each of the {count:,} groups in {card.group_column!r} stays on one side of every split."
        notes.append(Note(NoteKind.SPLIT, text))
    if times is not None:
        times = times if groups is None else group_minimum(groups, times)
        what = "times" if groups is None else "times at which a group starts"
        _count_units(times, card.time_column, f"different {what}")
        text = f"The test rows are the latest {TEST_SHARE:.0%} by {card.time_column!r}, and the folds run forward."
        notes.append(Note(NoteKind.SPLIT, text if groups is None else f"{text} A group counts from its first row."))
    return replace(table, groups=groups, times=times), notes


def _count_units(units: Rows, column: str | None, what: str) -> int:
    if (count := int(np.count_nonzero(np.bincount(units)))) < MIN_SPLIT_UNITS:
        raise DataError(f"Column {column!r} has {count} {what}, and the splits need {MIN_SPLIT_UNITS}.")
    return count


def _time_ranks(name: str, parsed: ParsedTable) -> Rows:
    values = parsed.values[name]
    if not (pa.types.is_timestamp(values.type) or pa.types.is_floating(values.type)):
        raise DataError(f"The time column {name!r} must hold dates or numbers.")
    if values.null_count:
        raise DataError(f"The time column {name!r} has no value in {values.null_count:,} rows. Fill or remove them.")
    return np.array(pc.rank(values.combine_chunks(), tiebreaker="dense"), dtype=np.intp)


def _group_codes(values: pa.ChunkedArray) -> Rows:
    """Return a group number for each row. A row without a group gets one of its own."""
    codes: Rows = pd.factorize(row_keys(values))[0]
    return np.where(map_to_numpy(pa.Array.is_null, values), codes.max() + 1 + np.arange(len(codes)), codes)
