"""A card's SQL query over several files."""

from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.columns.cells import matches
from tierbench.datasets.columns.detect import WORD_PATTERN, ParseHints
from tierbench.datasets.columns.infer import TypedColumn, type_columns
from tierbench.datasets.errors import DataError
from tierbench.datasets.formats.duckdb_reader import connect, iter_batches
from tierbench.datasets.formats.files import plain_columns, read_files
from tierbench.datasets.formats.header import RawTable
from tierbench.datasets.notes import Note, reading_note
from tierbench.datasets.storage.cache import scratch_folder
from tierbench.datasets.storage.chunks import iter_chunks, iter_slices
from tierbench.datasets.storage.spool import Spool
from tierbench.utils.formatting import first_line

QUERY_MEMORY = "1500MB"  # beyond which joins and sorts spill to the cache's disk
CELL_BYTES = 32


def run_query(query: str, files: dict[str, list[Path]], card: Card) -> RawTable:
    """Run a card's query. It sees each table typed, and nothing else: no other file, and no network."""
    spool = Spool()
    inputs = {name: _typed(read_files(paths, card), card, spool) for name, paths in files.items()}
    # With one thread, joins give their rows and sums their rounding in the same order every time.
    with (
        scratch_folder() as spill,
        connect(threads=1, memory_limit=QUERY_MEMORY, temp_directory=str(spill)) as database,
    ):
        database.execute("SET enable_external_access = false")
        for name, raw in inputs.items():
            database.register(name, _ArrowStream(raw.table))
        try:
            if [statement.type for statement in database.extract_statements(query)] != [duckdb.StatementType.SELECT]:
                raise DataError(f"The query of {card.name} must be one SELECT statement.")
            result = database.sql(query)
            table = Spool().table(map(plain_columns, iter_batches(result, CELL_BYTES * len(result.columns))))
        except duckdb.Error as error:
            raise DataError(f"The query of {card.name} failed: {first_line(error)}.") from None
    if len(set(table.column_names)) < table.num_columns:
        raise DataError(f"The query of {card.name} gives two columns the same name. Rename one with AS.")
    notes = tuple(Note(note.kind, f"In {name}: {note.text}") for name, raw in inputs.items() for note in raw.notes)
    sizes = ", ".join(f"{len(raw.table):,} in {name}" for name, raw in inputs.items())
    notes += (reading_note(f"The query made {len(table):,} rows from {sizes}."),)
    return RawTable(table, notes, text_bytes=sum(raw.text_bytes or 0 for raw in inputs.values()))


@dataclass(frozen=True)
class _ArrowStream:
    """A table that DuckDB can scan any number of times, a slice at a time, with its categories as text."""

    table: pa.Table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        schema = pa.schema({each.name: getattr(each.type, "value_type", each.type) for each in self.table.schema})
        batches = (batch for each in iter_slices(self.table) for batch in each.cast(schema).to_batches())
        return pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__(requested_schema)


def _typed(raw: RawTable, card: Card, spool: Spool) -> RawTable:
    """Type a query's input. An ambiguous column goes in as text, and is typed again if it reaches the result."""
    typed, _ = type_columns(raw.table, ParseHints.of(card, raw.delimiter), card.kinds, raw.table.column_names, spool)
    columns = (each.with_levels(spool) if _has_words(each) else each for each in typed)
    return replace(raw, table=pa.table({each.column.name: each.values for each in columns}))


def _has_words(typed: TypedColumn) -> bool:
    """Return whether a category has words. Only those have several spellings, so keys are spared a dictionary."""
    return typed.lacks_levels and any(matches(chunk, WORD_PATTERN).any() for chunk in iter_chunks(typed.values))
