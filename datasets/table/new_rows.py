"""A table of new rows: its batches, and which of its columns are the model's and which identifies a row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cards import Card, CardToScore
from tierbench.datasets.columns.cells import FORMULA, name_key
from tierbench.datasets.columns.schema import ColumnSchema, DropReason
from tierbench.datasets.formats.files import read_frame
from tierbench.datasets.notes import Note
from tierbench.datasets.sources.frames import frame_table
from tierbench.datasets.sources.locate import card_files
from tierbench.datasets.sources.lookup import find_card
from tierbench.datasets.storage.chunks import iter_slices
from tierbench.datasets.table.parse import read_raw
from tierbench.errors import TierbenchError
from tierbench.utils.formatting import quoted_list, unknown_name

CELLS_PER_BATCH = 2_000_000
NAMED_LIKE_ID = re.compile(r"(?i:^|.*[\W_])(?i:id|uuid|guid)|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class NewRows:
    """A table of rows to predict for."""

    card: Card
    files: list[Path]
    batches: Iterator[pa.Table]  # as they were written, before any typing
    features: dict[str, str]  # for each of the model's columns, its name here
    identifier: str | None
    delimiter: str | None
    notes: Sequence[Note]

    def select_features(self, batch: pa.Table) -> pa.Table:
        """Return the model's columns of a batch, under their training names."""
        return pa.table({name: batch[name_here] for name, name_here in self.features.items()})


def read_new_rows(
    source: str | Path | pd.DataFrame,
    schema: Sequence[ColumnSchema],
    identifier: str | None,
    overrides: Mapping[str, Any],
) -> NewRows:
    """Open new rows and find the model's columns among theirs.

    Nothing is assumed from the training file's dialect. `overrides` holds the card fields that the user gave.
    """
    wanted = [column.name for column in schema if column.role == "feature"]
    headless = _are_numbered([column.name for column in schema])
    # A few rows say little about which line is the header, and the reader takes the one that names the target.
    hint: dict[str, Any] = {} if headless else {"target": wanted[0]}
    files: dict[str, list[Path]]
    if isinstance(source, pd.DataFrame):
        card, files = CardToScore(name="data", source="", **Card.take(dict(overrides))), {}
        raw = read_frame(frame_table(source))
    else:
        card = CardToScore(**vars(find_card(source, **overrides)) | hint)
        raw = read_raw(card, files := card_files(card))
    if not len(raw.table):
        raise TierbenchError(f"{card.name} has no data rows.")
    present = raw.table.column_names
    names = _match_columns(present, schema, headless)
    if not names and _are_numbered(present):
        remedy = f"Add a first line that names its columns: {quoted_list(wanted)}."
        raise TierbenchError(f"{card.name} has no header. {remedy}")
    if absent := [name for name in wanted if name not in names]:
        spare = [name for name in present if name not in names.values()]
        message = f"{card.name} lacks {len(absent):,} of the model's columns: {quoted_list(absent)}."
        others = f" Its columns that the study does not know are {quoted_list(spare)}." if spare else ""
        raise TierbenchError(message + others)
    size = CELLS_PER_BATCH // raw.table.num_columns
    return NewRows(
        card=card,
        files=[path for paths in files.values() for path in paths],
        batches=(part.slice(start, size) for part in iter_slices(raw.table) for start in range(0, len(part), size)),
        features={name: names[name] for name in wanted},
        identifier=_choose_identifier(identifier, present, names, schema),
        delimiter=raw.delimiter,
        notes=raw.notes,
    )


def read_identifier(card: Card, schema: Sequence[ColumnSchema], row: int) -> tuple[str, str] | None:
    """Return the name of a training table's identifier column and a row's cell in it, if it has one."""
    names = [column.name for column in schema]
    if (name := _choose_identifier(None, names, dict(zip(names, names, strict=True)), schema)) is None:
        return None
    (cell,) = identifiers(read_raw(card, card_files(card)).table[name].slice(row, 1)).to_pylist()
    return None if cell in (None, "") else (name, str(cell))


def identifiers(written: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column's cells as identifiers, undoing a workbook's 7.0 for 7 and an export's formula quotes."""
    if pa.types.is_floating(written.type):
        whole = pc.and_(pc.equal(pc.floor(written), written), pc.less(pc.abs(written), 2.0**63))
        return written.cast(pa.int64()) if pc.all(whole).as_py() else written
    if pa.types.is_integer(written.type):
        return written
    return pc.replace_substring_regex(written.cast(pa.large_string()), FORMULA, r"\1")


def _are_numbered(names: Sequence[str]) -> bool:
    """Return whether these are the names that the reader gives to the columns of a file without a header."""
    return all(name == f"column{place}" for place, name in enumerate(names, start=1))


def _match_columns(names: Sequence[str], columns: Sequence[ColumnSchema], headless: bool) -> dict[str, str]:
    """Return, for each training column that is here, its name here."""
    if headless and list(names) == [column.name for column in columns[:-1]]:
        return dict(zip((column.name for column in columns if column.role != "target"), names, strict=True))
    exact = {column.name for column in columns}.intersection(names)
    alike: dict[str, list[str]] = {}
    for name in names:
        if name not in exact:
            alike.setdefault(name_key(name), []).append(name)
    found = {}
    for column in columns:
        candidates = [column.name] if column.name in exact else alike.pop(name_key(column.name), [])
        if len(candidates) > 1 and column.role == "feature":
            raise TierbenchError(f"{column.name!r} could be any of the columns {quoted_list(candidates)}. Rename them.")
        if candidates:
            found[column.name] = candidates[0]
    return found


def _choose_identifier(
    requested: str | None, names: Sequence[str], matched: dict[str, str], columns: Sequence[ColumnSchema]
) -> str | None:
    if requested is not None:
        if found := [name for name in names if name_key(name) == name_key(requested)]:
            return requested if requested in found else found[0]
        raise TierbenchError(unknown_name("column", requested, names))
    known = {matched[column.name]: column for column in columns if column.name in matched}

    def id_likeness(name: str) -> tuple[bool, bool, bool]:
        column = known.get(name)
        if column and column.role == "target":
            return False, False, False
        is_named = bool(NAMED_LIKE_ID.fullmatch(name))
        is_distinct = column is not None and column.reason in (DropReason.IDENTIFIER, DropReason.ROW_NUMBER)
        is_unused = column is None or column.role == "dropped"
        return is_named and is_distinct, is_distinct or (is_named and is_unused), name_key(name) == "id"

    best = max(names, key=id_likeness)
    return best if any(id_likeness(best)) else None
