"""Choosing a table's split, so that no model scores by remembering related rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.columns.schema import DropReason
from tierbench.datasets.errors import DataError
from tierbench.datasets.notes import Split, SplitKind
from tierbench.datasets.sampling.splits import MIN_SPLIT_UNITS, TEST_SHARE, RandomSplitter
from tierbench.datasets.storage.chunks import cells_at, map_to_numpy
from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.datasets.table.duplicates import (
    Duplicates,
    find_duplicates,
    find_exported_again,
    group_minimum,
    identical_rows,
    merge_groups,
    row_keys,
)
from tierbench.datasets.table.identifiers import has_fractions
from tierbench.datasets.table.parse import ParsedTable
from tierbench.datasets.table.probe import Probe, midranks, value_ranks
from tierbench.datasets.table.subjects import (
    MAX_COMPARED,
    MIN_SUBJECTS,
    Subject,
    find_subject,
    is_constant_within,
    without_placeholders,
)
from tierbench.datasets.table.time_order import TimeOrder, find_time_order
from tierbench.utils.arrays import Rows
from tierbench.utils.formatting import count, quoted_list

# Subjects whose rows span less than this share of the time can be kept whole in a split by time.
SHORT_SPAN = 0.2
MAX_NAMED = 3


def choose_split(table: TypedTable, parsed: ParsedTable, seed: int) -> tuple[TypedTable, Split, str | None]:
    """Return the table with the copies, groups and times that its splits must respect, the split, and the group column.

    `seed` is that of the random split, whose training rows are the only ones that have their target looked at.
    """
    card = parsed.card
    time_column, group_column = card.time_column, card.group_column
    why_time = why_group = ", as asked"
    times = _time_ranks(parsed, time_column) if time_column else None
    target = pa.chunked_array([table.target])
    is_auto, is_free = card.split in (None, "auto"), not (time_column or group_column)
    if card.split == "copies":
        time = [] if times is None else [pa.chunked_array([times])]
        copies = identical_rows([*table.features.columns, *time, target])
    else:
        copies = find_duplicates(table.features.columns, target) if is_auto and times is None else Duplicates(0)
    groups = _group_codes(parsed.values[group_column]) if group_column else None
    if is_auto and is_free:
        probe = Probe.of(table.target, table.n_classes, RandomSplitter(table.strata).holdout(seed)[0])
        subject, order = _find_related_rows(probe, parsed, copies)
        if not (subject or order) and copies.sets is None:
            again = find_exported_again(table.features.columns, target, probe.rows)
            copies = copies if again.sets is None else again
        if subject:
            group_column, why_group = subject.column, _why_subject(subject)
            codes = without_placeholders(_group_codes(parsed.values[group_column]) + 1)
            groups = np.where(codes, codes, codes.max() + np.cumsum(codes == 0))
        if order:
            time_column, why_time = order.column, ", because rows close in time have similar targets"
            times, copies = _time_ranks(parsed, time_column, allow_gaps=True), Duplicates(0)

    sentences = []
    if groups is not None and copies.sets is not None:
        linked = merge_groups(groups, copies.sets)
        groups, copies = (groups, Duplicates(copies.count)) if linked is None else (linked, copies)
    if times is not None:
        times = times if groups is None else group_minimum(groups, times)
        _count_units(times, time_column, "different times" if groups is None else "times at which a group starts")
        sentences.append(f"The test rows are the latest {TEST_SHARE:.0%} by {time_column!r}{why_time}.")
    if groups is not None:
        units = _count_units(groups, group_column, "groups")
        start = "" if times is None else " A group counts from its first row."
        sentences.append(
            f"Each of the {units:,} groups in {group_column!r} stays on one side of every split{why_group}.{start}"
        )
    if copies.sets is not None:
        why = "too many for chance" if is_auto else "as asked"
        sentences.append(f"Copies stay on one side of every split ({count(copies.count, 'duplicate row')}, {why}).")
    kinds: dict[SplitKind, Rows | None] = {"time": times, "group": groups, "copies": copies.sets}
    kind: SplitKind = next((kind for kind, rule in kinds.items() if rule is not None), "random")
    if kind == "random":
        chance = f" Chance can explain its {count(copies.count, 'duplicate row')}." if copies.count else ""
        why = "because no subject, copies or time were found to relate the rows" if is_auto else "as asked"
        sentences.append(f"The split is random, {why}.{chance}")
    split = Split(kind, time_column or group_column, " ".join(sentences))
    return replace(table, copies=copies.sets, groups=groups, times=times), split, group_column


def _find_related_rows(
    probe: Probe, parsed: ParsedTable, copies: Duplicates
) -> tuple[Subject | None, TimeOrder | None]:
    """Return the subjects to keep whole and the time to split by: either, both or neither."""
    if copies.sets is not None:  # Among copies, every column would seem to identify a subject.
        probe = probe.take(_first_of_each(copies.sets[probe.rows]))
    # A column that the user leaves out as a feature may still identify the subject, or hold the time.
    about_the_target = (parsed.card.target, parsed.card.incumbent, parsed.card.weight)
    columns = {
        each.name: each
        for each in parsed.columns
        if each.name not in about_the_target and each.reason != DropReason.OUTCOME
    }
    orders: dict[str, Rows] = {}
    measurements = set()
    for name, column in columns.items():
        if column.kind != "text":
            cells = cells_at(parsed.values[name], probe.rows)
            # In a wide table, most columns have too few values to be an identifier, and need not all be compared.
            if len(orders) < MAX_COMPARED or column.kind == "date" or len(cells.unique()) >= MIN_SUBJECTS:
                orders[name] = value_ranks(cells)
            if column.kind == "number" and has_fractions(cells):
                measurements.add(name)
    dates = {name: parsed.values[name] for name, each in columns.items() if each.kind == "date"}
    subject = find_subject(probe, orders, columns, measurements)
    if subject is None or subject.column in dates:
        series = [each for name, each in orders.items() if name not in dates and name not in measurements]
        order = find_time_order(probe, dates) or find_time_order(probe, dates, series)
        return None if order else subject, order

    # With one row for each subject, a household shows above its members, and a subject's date counts once.
    key = orders[subject.column]
    firsts = _first_of_each(key)
    once = probe.take(firsts)
    fixed = {name: each[firsts] for name, each in orders.items() if is_constant_within(key, each)}
    if (wider := find_subject(once, fixed, columns, measurements)) and wider.column not in dates:
        subject = replace(wider, shared=max(wider.shared, subject.shared))
    order = find_time_order(once, {name: each for name, each in dates.items() if name in fixed})
    order = order or find_time_order(probe, {name: each for name, each in dates.items() if name not in fixed})
    if order is None:
        return subject, None
    places, key = midranks(orders[order.column]).astype(np.intp), orders[subject.column]
    if np.mean(places - group_minimum(key, places)) < SHORT_SPAN / 2 * len(key):
        return subject, order
    # Subjects that are there throughout cannot be kept whole in time, so the stronger tie decides.
    return (subject, None) if subject.shared >= order.shared else (None, order)


def _why_subject(subject: Subject) -> str:
    signs = [f"the same {quoted_list(subject.constant[:MAX_NAMED])}"] if subject.constant else []
    return f", because its rows have {' and '.join(signs + ['similar targets'] * bool(subject.shared))}"


def _first_of_each(key: Rows) -> Rows:
    return np.sort(np.unique(key, return_index=True)[1])


def _count_units(units: Rows, column: str | None, what: str) -> int:
    if (number := int(np.count_nonzero(np.bincount(units)))) < MIN_SPLIT_UNITS:
        raise DataError(f"Column {column!r} has {number} {what}, and the splits need {MIN_SPLIT_UNITS}.")
    return number


def _time_ranks(parsed: ParsedTable, name: str, allow_gaps: bool = False) -> Rows:
    """Return each row's rank in time. Rows without a time come first, so that they are never tested on."""
    values = parsed.values[name]
    if not (pa.types.is_timestamp(values.type) or pa.types.is_floating(values.type)):
        raise DataError(f"The time column {name!r} must hold dates or numbers.")
    if values.null_count and not allow_gaps:
        raise DataError(f"The time column {name!r} has no value in {values.null_count:,} rows. Fill or remove them.")
    ranks = np.array(pc.rank(values.combine_chunks(), tiebreaker="dense"), dtype=np.intp)
    return np.where(ranks == ranks.max(), 0, ranks) if values.null_count else ranks


def _group_codes(values: pa.ChunkedArray) -> Rows:
    """Return a group number for each row. A row without a group gets one of its own."""
    codes: Rows = pd.factorize(row_keys(values))[0]
    return np.where(map_to_numpy(pa.Array.is_null, values), codes.max() + 1 + np.arange(len(codes)), codes)
