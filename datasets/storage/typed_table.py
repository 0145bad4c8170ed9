"""Typed tables on disk, named by their content, which workers memory-map.

A file is two Arrow streams: the arrays of one number a row, each whole, and then the features in batches.
"""

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tierbench.datasets.errors import DataError
from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.cache import TABLE_MARK, publish, require_space, scratch_folder, table_path
from tierbench.datasets.storage.chunks import iter_slices, map_file
from tierbench.utils.arrays import Array, Rows

ROW_FIELDS = ("target", "source_rows", "copies", "groups", "times", "weights", "benefits", "costs", "incumbent")


@dataclass(frozen=True)
class TypedTable:
    """A dataset's usable rows. `n_classes` is 0 for regression.

    Rows with the same number in `copies` or `groups` stay on one side of every split. `times` ranks rows in time.
    `incumbent` has the scores of the model in use as floats, or its labels as whole numbers.
    """

    features: pa.Table
    target: NDArray[Any]
    source_rows: Rows
    n_classes: int
    copies: Rows | None = None
    groups: Rows | None = None
    times: Rows | None = None
    weights: Array | None = None
    benefits: Array | None = None
    costs: Array | None = None
    incumbent: Array | None = None

    @property
    def strata(self) -> NDArray[Any]:
        """The class of each row, or all zero for regression."""
        return self.target if self.n_classes else np.zeros(len(self.target), dtype=np.intp)


def save_table(table: TypedTable) -> str:
    """Store the table and return its content hash, which does not depend on how the table is cut into chunks."""
    arrays = {field: values for field in ROW_FIELDS if (values := getattr(table, field)) is not None}
    row_table, features = pa.table(arrays, metadata={TABLE_MARK: str(table.n_classes)}), table.features
    require_space(row_table.nbytes + features.get_total_buffer_size(), "The typed table")
    hashes = [_ColumnHash(column) for column in features.columns]
    with scratch_folder() as folder:
        with pa.OSFile(str(folder / "table"), "wb") as file:
            with pa.ipc.new_stream(file, row_table.schema) as writer:
                writer.write_table(row_table)
            with pa.ipc.new_stream(file, features.schema) as writer:
                saved = 0
                for batch in map(pa.Table.combine_chunks, iter_slices(features)):
                    writer.write_table(batch)
                    for column_hash, column in zip(hashes, batch.columns, strict=True):
                        column_hash.add(column.chunk(0))
                    report_progress("saving", saved := saved + len(batch), len(features))
        facts = [table.n_classes, list(arrays), features.column_names, list(map(str, features.schema.types))]
        digests = [sha256(np.ascontiguousarray(each).data).hexdigest() for each in arrays.values()]
        digests += [each.values.hexdigest() + each.text.hexdigest() for each in hashes]
        content_hash = sha256(json.dumps([facts, digests]).encode()).hexdigest()[:32]
        publish(folder / "table", table_path(content_hash))
    return content_hash


def open_table(content_hash: str) -> TypedTable:
    """Map the stored table that has this content hash."""
    with (path := table_path(content_hash)).open("rb") as file:
        try:
            streams = pa.BufferReader(map_file(file))
            row_table, features = (pa.ipc.open_stream(streams).read_all() for _ in range(2))
        except ValueError, OSError:
            raise DataError(f"The cached table {path} is damaged. Delete it, and it is made again.") from None
    arrays = {field: row_table[field].to_numpy() for field in row_table.column_names}
    return TypedTable(features=features, n_classes=int(row_table.schema.metadata[TABLE_MARK]), **arrays)


class _ColumnHash:
    """A hash of a column's values alone. Arrow's own buffers also hold padding, and anything behind a null."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        self.values, self.text = sha256(), sha256()
        if pa.types.is_dictionary(column.type):
            self._add_text(column.chunk(0).dictionary)

    def add(self, array: pa.Array) -> None:
        if pa.types.is_large_string(array.type):
            self._add_text(array)
        else:
            numbers = array.indices.fill_null(-1) if pa.types.is_dictionary(array.type) else array
            self.values.update(numbers.to_numpy(zero_copy_only=False).view(np.uint8))

    def _add_text(self, array: pa.Array) -> None:
        self.values.update(pc.binary_length(array).fill_null(-1).to_numpy())
        cells = pa.LargeListArray.from_arrays([0, len(array)], array.fill_null(""))
        self.text.update(pc.binary_join(cells, pa.scalar("", array.type))[0].as_buffer())
