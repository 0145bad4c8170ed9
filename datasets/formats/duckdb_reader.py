"""DuckDB, kept from the network and from the terminal."""

from collections.abc import Iterator
from contextlib import suppress

import duckdb
import pyarrow as pa

from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.spool import rows_to_read

OFFLINE = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


def connect(**settings: str | bool | int) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={**OFFLINE, "arrow_large_buffer_size": True, "temp_directory": "", **settings})
    # In a notebook without ipywidgets there is no bar, and DuckDB refuses even to turn it off.
    with suppress(duckdb.InvalidInputException):
        database.execute("SET enable_progress_bar = false")
    return database


def iter_batches(query: duckdb.DuckDBPyRelation, row_bytes: int, expected_rows: int = 0) -> Iterator[pa.Table]:
    """Yield the query's rows as they come, in at least one batch."""
    reader, rows = query.to_arrow_reader(rows_to_read(row_bytes)), 0
    try:
        for batch in reader:
            yield pa.Table.from_batches([batch])
            report_progress("reading", rows := rows + len(batch), expected_rows)
    except (OSError, pa.ArrowException) as error:  # Arrow passes a query's failure on as one of these
        raise duckdb.Error(str(error)) from None
    if not rows:
        yield reader.schema.empty_table()
