"""Typed tables on disk, named by their content, which workers memory-map."""

import os
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import pyarrow as pa
from numpy.typing import NDArray

from tierbench.datasets.splits import RandomSplitter, Splitter
from tierbench.datasets.view import Rows


@dataclass(frozen=True)
class TypedTable:
    """A dataset's usable rows. `n_classes` is 0 for regression."""

    features: pa.Table
    target: NDArray[Any]
    source_rows: Rows
    n_classes: int

    @property
    def strata(self) -> NDArray[Any]:
        return self.target if self.n_classes else np.zeros(len(self.target), dtype=np.intp)

    def splitter(self) -> Splitter:
        return RandomSplitter(self.strata)


def cache_folder() -> Path:
    folder = Path(os.environ.get("TIERBENCH_CACHE") or platformdirs.user_cache_dir("tierbench"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def save_table(table: TypedTable) -> str:
    """Store the table and return its content hash."""
    columns = [pa.array(table.target), pa.array(table.source_rows), *table.features.columns]
    stored = pa.table(columns, names=["", "", *table.features.column_names], metadata={"classes": str(table.n_classes)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, stored.schema) as writer:
        writer.write_table(stored)
    content = sink.getvalue()
    content_hash = sha256(content).hexdigest()[:32]
    partial = cache_folder() / f"{content_hash}.{os.getpid()}.partial"
    partial.write_bytes(content)
    partial.replace(cache_folder() / f"{content_hash}.arrow")
    return content_hash


def open_table(content_hash: str) -> TypedTable:
    stored = pa.ipc.open_file(pa.memory_map(str(cache_folder() / f"{content_hash}.arrow"))).read_all()
    features = stored.select(range(2, stored.num_columns))
    return TypedTable(features, stored[0].to_numpy(), stored[1].to_numpy(), int(stored.schema.metadata[b"classes"]))
