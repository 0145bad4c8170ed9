"""DuckDB, kept from the network and from the terminal."""

import duckdb

OFFLINE = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


def connect(**settings: str | bool | int) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={**OFFLINE, "arrow_large_buffer_size": True, "temp_directory": "", **settings})
    database.execute("SET enable_progress_bar = false")
    return database
