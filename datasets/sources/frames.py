"""DataFrames as sources."""

from hashlib import sha256
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tierbench.datasets.errors import DataError
from tierbench.datasets.storage.cache import cache_folder, publishing


def store_frame(frame: object) -> Path:
    """Keep a frame as a Parquet file named by its content, so that a study can name it as it would any file."""
    if isinstance(frame, pd.DataFrame):
        table = frame_table(frame)
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        table = pa.table(frame)
        table = table.cast(pa.schema(field.with_type(_storable(field.type)) for field in table.schema))
    else:
        frames = "a pandas or Polars DataFrame or an Arrow table"
        raise DataError(f"Data must be a path, a name, {frames}, not {type(frame).__name__}.")
    pq.write_table(table, sink := pa.BufferOutputStream())
    content = sink.getvalue()
    path = cache_folder() / f"{sha256(content).hexdigest()[:32]}.parquet"
    with publishing(path) as partial:
        partial.write_bytes(content)
    return path


def write_frame(frame: pd.DataFrame, folder: Path, metadata: dict[bytes, str] | None = None) -> None:
    pq.write_table(frame_table(frame).replace_schema_metadata(metadata), folder / "table.parquet")


def frame_table(frame: pd.DataFrame) -> pa.Table:
    """Return the frame's columns, after any named levels of its index."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    return pa.table([_array(column) for _, column in frame.items()], names=names)


def _storable(kind: pa.DataType) -> pa.DataType:
    """Return the type, or for a category of Polars one that Parquet can hold."""
    has_views = pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type)
    return pa.dictionary(pa.int32(), pa.large_string()) if has_views else kind


def _array(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _as_text(column).dictionary_encode()
    if isinstance(column.dtype, pd.StringDtype):
        return pa.array(column.array, pa.large_string())
    # Columns of objects may mix types, so they are typed as a text file's cells would be.
    return pa.array(column, from_pandas=True) if column.dtype.kind in "biufmM" else _as_text(column)


def _as_text(column: pd.Series) -> pa.Array:
    return pa.array(column.astype(object).map(str, na_action="ignore"), pa.large_string(), from_pandas=True)
