"""Walks over tables that may be far larger than memory, because their chunks are mapped from files."""

import ctypes
import mmap
from collections.abc import Callable, Iterator
from threading import Lock
from typing import IO, Any
from weakref import WeakSet

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tierbench.datasets import limits
from tierbench.utils.arrays import Rows

PACKED = pa.dictionary(pa.uint32(), pa.large_string())  # text that repeats, and not a category that a file declares
CHUNKS_PER_BATCH = 16
MIN_READ_BYTES = 1 << 16  # the system maps about this many bytes around each one that is read


class _MappedPages:
    """The pages read from mapped files. They count as the process's memory until released, and can be read again."""

    def __init__(self) -> None:
        self.maps: WeakSet[mmap.mmap] = WeakSet()
        self.lock = Lock()
        self.resident = 0

    def note_read(self, size: int) -> None:
        with self.lock:
            self.resident += size
            if self.resident >= limits.BATCH_BYTES:
                self.resident = 0
                for content in self.maps:
                    content.madvise(mmap.MADV_DONTNEED)


_pages = _MappedPages()


def map_file(file: IO[bytes]) -> pa.Buffer:
    """Map the file's content, which stays readable after the file is closed or deleted."""
    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if len(content) > limits.BATCH_BYTES:
        with _pages.lock:
            _pages.maps.add(content)
    return pa.py_buffer(content)


def release_memory() -> None:
    """Hand back to the system what the allocators keep for themselves."""
    release_pages()
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it
        trim(0)


def release_pages() -> None:
    _pages.note_read(limits.BATCH_BYTES)


def iter_chunks(column: pa.ChunkedArray) -> Iterator[pa.Array]:
    """Yield the column in order, as at least one array, each of bounded size."""
    width = _cell_bytes(column)
    step = max(1, limits.BATCH_BYTES // CHUNKS_PER_BATCH // width)
    for start in range(0, max(len(column), 1), step):
        part = column.slice(start, step)
        _pages.note_read(max(len(part) * width, part.num_chunks * MIN_READ_BYTES))
        yield part.chunk(0) if part.num_chunks == 1 else part.combine_chunks()


def iter_slices(table: pa.Table) -> Iterator[pa.Table]:
    """Yield the table in order, as at least one table, each of bounded size."""
    step = max(1, limits.BATCH_BYTES // sum(map(_cell_bytes, table.columns)))
    for start in range(0, max(len(table), 1), step):
        yield table.slice(start, step)
        release_pages()


def map_to_numpy(function: Callable[[pa.Array], Any], column: pa.ChunkedArray) -> NDArray[Any]:
    """Apply `function` to each chunk, and concatenate the results."""
    return np.concatenate([np.asarray(function(chunk)) for chunk in iter_chunks(column)])


def filter_chunks(column: pa.ChunkedArray, wanted: NDArray[np.bool_]) -> Iterator[pa.Array]:
    for chunk in iter_chunks(column):
        yield chunk.filter(wanted[: len(chunk)])
        wanted = wanted[len(chunk) :]


def gather(table: pa.Table, rows: Rows) -> pa.Table:
    """Return these rows, in one chunk. Arrow's own `take` would first join all the chunks of the table."""
    batches = table.to_batches()
    if len(batches) <= 1 or not len(rows):
        taken = (table if len(rows) else table.slice(0, 0)).take(rows)
        _pages.note_read(table.get_total_buffer_size())
        return taken
    order = None if (rows[1:] >= rows[:-1]).all() else np.argsort(rows)
    ascending = rows if order is None else rows[order]
    starts = np.cumsum([0, *map(len, batches)])
    if ascending[0] < 0 or ascending[-1] >= len(table):
        raise IndexError(f"The table has only {len(table):,} rows.")
    parts, by_batch = [], np.split(ascending, ascending.searchsorted(starts[1:-1]))
    for batch, start, wanted in zip(batches, starts, by_batch, strict=False):
        if len(wanted):
            parts.append(batch.take(wanted - start))
            _pages.note_read(batch.get_total_buffer_size())
    taken = pa.Table.from_batches(parts).combine_chunks()
    return taken if order is None else taken.take(np.argsort(order))


def cells_at(column: pa.ChunkedArray, rows: Rows) -> pa.Array:
    return gather(pa.table([column], names=["cells"]), rows).column(0).combine_chunks()


def _cell_bytes(column: pa.ChunkedArray) -> int:
    """Return the mean size of a cell once it is unpacked, in the chunk where that is largest."""
    if column.type not in (pa.string(), pa.large_string(), PACKED):
        return 8
    sizes = []
    for chunk in filter(len, column.chunks):
        text = chunk.dictionary if column.type == PACKED else chunk
        sizes.append(text.nbytes // max(len(text), 1))
        _pages.note_read(MIN_READ_BYTES)
    return max([8, *sizes])
