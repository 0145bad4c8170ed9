"""From a reading to the typed table of a study, with everything that decides its splits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.columns.schema import DropReason
from tierbench.datasets.errors import DataError
from tierbench.datasets.limits import FEWEST_ROWS
from tierbench.datasets.notes import Note, NoteKind, caution
from tierbench.datasets.progress import report_progress
from tierbench.datasets.sampling.splits import FEWEST_BLOCKS, TEST_SHARE, splitter_for
from tierbench.datasets.sampling.variants import derive_seed
from tierbench.datasets.storage.chunks import by_row
from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.datasets.table.duplicates import find_duplicates, joined, keys_of, least_within
from tierbench.datasets.table.identifiers import is_repeating_id
from tierbench.datasets.table.leaks import find_leaks
from tierbench.datasets.table.parse import ParsedTable
from tierbench.datasets.table.target import Target
from tierbench.utils.arrays import Rows
from tierbench.utils.formatting import quoted_list


@dataclass(frozen=True)
class BuiltTable:
    """`leak` is the reason why no study should run on this table, if there is one."""

    table: TypedTable
    target: Target
    notes: tuple[Note, ...]
    leak: str | None


def build_table(reading: ParsedTable, seed: int) -> BuiltTable:
    card, target = reading.card, reading.target
    if target is None:
        raise DataError(
            f"Name the column of {card.name} to predict, with --target. It has {quoted_list(reading.values)}."
        )
    if len(target.rows) < FEWEST_ROWS:
        raise DataError(f"{card.name} has {len(target.rows)} rows with a target, and a study needs {FEWEST_ROWS}.")
    features = {column.name: reading.values[column.name] for column in reading.columns if column.role == "feature"}
    if not features:
        raise DataError(
            f"{card.name} has no column left to learn from. `bench inspect` shows why; --keep restores one."
        )
    table = TypedTable(pa.table(features), target.values, target.rows, len(target.classes))
    report_progress("checking", 0, 1)
    table, notes = _with_split_rules(table, reading)
    train, test = splitter_for(table).holdout(derive_seed(seed, "split"))
    for side, rows in (("training", train), ("test", test)):
        if not len(rows) or np.ptp(table.target[rows]) == 0:
            raise DataError(
                f"The target {card.target!r} has too few different rows: the {side} rows would all be alike."
            )
    suspicion = find_leaks(table, train, trusted=features.keys() & {*card.keep, card.time_column})
    notes += [*suggestions(reading), *map(caution, filter(None, [suspicion.doubt]))]
    return BuiltTable(table, target, tuple(notes), suspicion.leak)


def suggestions(reading: ParsedTable) -> list[Note]:
    card, notes = reading.card, []
    if card.time_column or card.group_column:
        return []
    columns = [column for column in reading.columns if column.role != "target"]
    if dates := [
        each.name
        for each in columns
        if each.kind == "date" and each.reason not in (DropReason.CONSTANT, DropReason.EMPTY)
    ]:
        notes.append(
            caution(
                f"There are dates in {quoted_list(dates)}. To predict later rows from earlier ones, pass --time-column."
            )
        )
    if ids := [each.name for each in columns if is_repeating_id(each.name, each.kind, reading.values[each.name])]:
        notes.append(caution(f"IDs repeat in {quoted_list(ids)}. To predict for new subjects, pass --group-column."))
    return notes


def _with_split_rules(table: TypedTable, reading: ParsedTable) -> tuple[TypedTable, list[Note]]:
    card, notes = reading.card, []
    times = _times(card.time_column, reading) if card.time_column else None
    groups = _groups(reading.values[card.group_column]) if card.group_column else None
    compared = table.features.columns + ([] if times is None else [pa.chunked_array([times])])
    copies = find_duplicates(compared, pa.chunked_array([table.target]))
    linked = copies.sets if groups is None or copies.sets is None else joined(groups, copies.sets)
    if linked is not None:
        table = replace(table, copies=copies.sets)
        groups = None if groups is None else linked
        notes.append(
            Note(NoteKind.COPIES, f"Duplicate rows: {copies.count:,}. Copies stay on one side of every split.")
        )
    elif copies.count:
        notes.append(
            Note(
                NoteKind.SPLIT,
                f"Duplicate rows: {copies.count:,}. Coincidence can explain them, so they split like any others.",
            )
        )
    if groups is not None:
        count = _count_blocks(groups, card.group_column, "groups")
        notes.append(
            Note(
                NoteKind.SPLIT,
                f"Each of the {count:,} groups in {card.group_column!r} stays on one side of every split.",
            )
        )
    if times is not None:
        times = times if groups is None else least_within(groups, times)
        what = "times" if groups is None else "times at which a group starts"
        _count_blocks(times, card.time_column, f"different {what}")
        note = f"The test rows are the latest {TEST_SHARE:.0%} by {card.time_column!r}, and the folds run forward."
        notes.append(Note(NoteKind.SPLIT, note if groups is None else f"{note} A group counts from its first row."))
    return replace(table, groups=groups, times=times), notes


def _count_blocks(blocks: Rows, column: str | None, what: str) -> int:
    if (count := int(np.count_nonzero(np.bincount(blocks)))) < FEWEST_BLOCKS:
        raise DataError(f"Column {column!r} has {count} {what}, and the splits need {FEWEST_BLOCKS}.")
    return count


def _times(name: str, reading: ParsedTable) -> Rows:
    values = reading.values[name]
    if not (pa.types.is_timestamp(values.type) or pa.types.is_floating(values.type)):
        raise DataError(f"The time column {name!r} must hold dates or numbers.")
    if values.null_count:
        raise DataError(f"The time column {name!r} has no value in {values.null_count:,} rows. Fill or remove them.")
    return np.array(pc.rank(values.combine_chunks(), tiebreaker="dense"), dtype=np.intp)


def _groups(values: pa.ChunkedArray) -> Rows:
    """A row without a group is one of its own."""
    codes: Rows = pd.factorize(keys_of(values))[0]
    return np.where(by_row(pa.Array.is_null, values), codes.max() + 1 + np.arange(len(codes)), codes)
