"""A card's SQL query over several files."""

from pathlib import Path

import duckdb
import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.database import connect
from tierbench.datasets.errors import DataError, first_line
from tierbench.datasets.inference import type_columns
from tierbench.datasets.layout import RawTable
from tierbench.datasets.readers import plain_columns, read_files
from tierbench.datasets.recognise import Hints


def run_query(query: str, files: dict[str, list[Path]], card: Card) -> RawTable:
    """The query sees each table typed, and nothing else: no other file, and no network."""
    raws = {name: read_files(paths, card) for name, paths in files.items()}
    # With one thread, joins give their rows and sums their rounding in the same order every time.
    with connect(enable_external_access=False, threads=1) as database:
        for name, raw in raws.items():
            database.register(name, _typed(raw, card))
        try:
            if [statement.type for statement in database.extract_statements(query)] != [duckdb.StatementType.SELECT]:
                raise DataError(f"The query of {card.name} must be one SELECT statement.")
            table = database.sql(query).to_arrow_table()
        except duckdb.Error as error:
            raise DataError(f"The query of {card.name} failed: {first_line(error)}.") from None
    if len(set(table.column_names)) < table.num_columns:
        raise DataError(f"The query of {card.name} gives two columns the same name. Rename one with AS.")
    notes = tuple(f"In {name}: {note}" for name, raw in raws.items() for note in raw.notes)
    sizes = ", ".join(f"{len(raw.table):,} in {name}" for name, raw in raws.items())
    notes += (f"The query made {len(table):,} rows from {sizes}.",)
    return RawTable(plain_columns(table), notes, text_bytes=sum(raw.text_bytes or 0 for raw in raws.values()))


def _typed(raw: RawTable, card: Card) -> pa.Table:
    """Categories go in as text. So does an ambiguous column, which is judged again if it reaches the result."""
    hints = Hints(card.missing, card.decimal, card.date_order, raw.delimiter)
    typed = type_columns(raw.table, hints, card.kinds, unused=raw.table.column_names)
    return pa.table(
        {
            each.column.name: each.values.cast(pa.large_string()) if each.column.kind == "category" else each.values
            for each in typed
        }
    )
