"""Holds tables while they are prepared: in memory if they are small, and otherwise on the cache's disk."""

import os
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from threading import Lock

import pyarrow as pa

from tierbench.datasets import limits
from tierbench.datasets.storage.cache import cache_folder, require_space
from tierbench.datasets.storage.chunks import PACKED, map_file, release_pages

FILE_BYTES = 1 << 30
ALIGNMENT = 64
ROWS_SAMPLED = MAX_ROWS_PER_READ = 8192


class Spool:
    """A store of arrays. Its files have no name, so the system frees them with their arrays, or with the process."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._kept = 0
        self._file: _SparseFile | None = None

    def keep(self, array: pa.Array) -> pa.Array:
        """Return an equal array. Once the spool holds more than a batch, it is mapped from a file."""
        if pa.types.is_dictionary(array.type):
            levels = self.keep(array.dictionary) if array.type == PACKED else array.dictionary
            return pa.DictionaryArray.from_arrays(self.keep(array.indices), levels, safe=False)
        with self._lock:
            self._kept += array.get_total_buffer_size()
            if self._kept <= limits.BATCH_BYTES:
                return array
        array = pa.concat_arrays([array])  # a slice has all the buffers of the whole
        buffers = [None if each is None else self._write(each) for each in array.buffers()]
        return pa.Array.from_buffers(array.type, len(array), buffers, array.null_count)

    def column(self, chunks: Iterable[pa.Array]) -> pa.ChunkedArray:
        return pa.chunked_array(list(map(self.keep, chunks)))

    def table(self, batches: Iterable[pa.Table]) -> pa.Table:
        """Keep at least one batch as one table. If the first is large, columns of repeating text become `PACKED`."""
        first = next(batches := _regrouped(batches))
        is_large = 4 * first.nbytes > limits.BATCH_BYTES
        repeating = [is_large and _is_repetitive(column) for column in first.columns]
        kept = []
        for batch in chain([first], batches):
            arrays = (each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in batch.columns)
            arrays = (_packed(array) if pack else array for array, pack in zip(arrays, repeating, strict=True))
            columns = list(map(self.keep, arrays))
            kept.append(pa.record_batch(columns, first.column_names, metadata=first.schema.metadata))
            release_pages()
        return pa.Table.from_batches(kept)

    def _write(self, content: pa.Buffer) -> pa.Buffer:
        with self._lock:
            if self._file is None or self._file.used + content.size > self._file.content.size:
                self._file = _SparseFile(max(FILE_BYTES, content.size))
            file, start = self._file, self._file.used
            file.used += content.size + -content.size % ALIGNMENT
        written = 0
        while written < content.size:
            written += os.pwrite(file.descriptor, content.slice(written), start + written)
        return file.content.slice(start, content.size)


class _SparseFile:
    """A sparse file, mapped whole before it is filled."""

    def __init__(self, size: int) -> None:
        require_space(2 * limits.BATCH_BYTES, "The next part of the table")
        file = TemporaryFile(dir=cache_folder())  # noqa: SIM115
        weakref.finalize(self, file.close)
        file.truncate(size)
        self.descriptor, self.content, self.used = file.fileno(), map_file(file), 0


def unpacked_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if kind == PACKED else kind


def rows_to_read(row_bytes: int) -> int:
    """Return how many rows to ask a reader for at once: few enough even if later rows are far longer than expected."""
    return max(1, min(limits.BATCH_BYTES // row_bytes, MAX_ROWS_PER_READ))


def _regrouped(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    group, size = [], 0
    for table in tables:
        group.append(table)
        if 2 * (size := size + table.nbytes) >= limits.BATCH_BYTES:
            yield pa.concat_tables(group)
            group, size = [], 0
    if group:
        yield pa.concat_tables(group)


def _is_repetitive(column: pa.ChunkedArray) -> bool:
    head = column.slice(0, ROWS_SAMPLED)
    return column.type in (pa.string(), pa.large_string()) and 3 * len(head.unique()) <= len(head)


def _packed(text: pa.Array) -> pa.Array:
    return text.dictionary_encode().cast(PACKED, safe=False)
