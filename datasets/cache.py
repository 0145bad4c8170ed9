"""Typed tables on disk, named by their content, which workers memory-map."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tierbench.datasets.folders import cache_folder, publishing, table_path
from tierbench.datasets.splits import CopySplitter, GroupSplitter, RandomSplitter, Splitter, TimeSplitter
from tierbench.datasets.view import Rows

__all__ = ["TypedTable", "cache_folder", "open_table", "save_table"]

ROW_FIELDS = ("target", "source_rows", "copies", "groups", "times")


@dataclass(frozen=True)
class TypedTable:
    """A dataset's usable rows. `n_classes` is 0 for regression.

    Rows with the same number in `copies` or `groups` stay on one side of every split. `times` ranks rows in time.
    """

    features: pa.Table
    target: NDArray[Any]
    source_rows: Rows
    n_classes: int
    copies: Rows | None = None
    groups: Rows | None = None
    times: Rows | None = None

    @property
    def strata(self) -> NDArray[Any]:
        return self.target if self.n_classes else np.zeros(len(self.target), dtype=np.intp)

    def splitter(self) -> Splitter:
        if self.times is not None:
            return TimeSplitter(self.times)
        if self.groups is not None:
            return GroupSplitter(self.strata, self.groups)
        if self.copies is not None:
            return CopySplitter(self.strata, self.copies)
        return RandomSplitter(self.strata)


def save_table(table: TypedTable) -> str:
    """Store the table and return its content hash."""
    by_row = {field: pa.array(values) for field in ROW_FIELDS if (values := getattr(table, field)) is not None}
    facts = json.dumps({"classes": table.n_classes, "fields": list(by_row)})
    columns = [*by_row.values(), *table.features.columns]
    stored = pa.table(columns, names=[*by_row, *table.features.column_names], metadata={"facts": facts})
    stored = stored.combine_chunks()
    digest = sha256(json.dumps([facts, stored.column_names, list(map(str, stored.schema.types))]).encode())
    for column in stored.columns:
        for piece in _content(column.chunk(0)):
            digest.update(piece)
    content_hash = digest.hexdigest()[:32]
    with publishing(table_path(content_hash)) as path, pa.ipc.new_file(str(path), stored.schema) as writer:
        writer.write_table(stored)
    return content_hash


def open_table(content_hash: str) -> TypedTable:
    stored = pa.ipc.open_file(pa.memory_map(str(table_path(content_hash)))).read_all()
    facts = json.loads(stored.schema.metadata[b"facts"])
    by_row = {field: stored[position].to_numpy() for position, field in enumerate(facts["fields"])}
    features = stored.select(range(len(by_row), stored.num_columns)).replace_schema_metadata()
    return TypedTable(features=features, n_classes=facts["classes"], **by_row)


def _content(array: pa.Array) -> Iterator[bytes]:
    """The values alone. Arrow's own buffers also hold padding, and anything at all behind a null."""
    if pa.types.is_large_string(array.type):
        array = array.dictionary_encode()
    if pa.types.is_dictionary(array.type):
        yield json.dumps(array.dictionary.to_pylist()).encode()
        array = array.indices.fill_null(-1)
    yield array.to_numpy(zero_copy_only=False).tobytes()
