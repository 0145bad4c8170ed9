"""One table from parts whose columns need not have the same order or types."""

from collections.abc import Iterable

import pyarrow as pa

from tierbench.datasets.errors import DataError
from tierbench.datasets.storage.chunks import iter_slices
from tierbench.datasets.storage.spool import Spool, unpacked_type
from tierbench.utils.formatting import first_line


def concat_parts(parts: Iterable[pa.Table], name: str, lenient: bool = False) -> pa.Table:
    """Concatenate tables. If `lenient`, a part may lack columns, and a column whose types clash becomes text."""
    spool = Spool()
    tables = [spool.table(iter_slices(part)) for part in parts if part.num_columns]
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables) if tables else pa.table({})
    if not lenient and len({frozenset(table.column_names) for table in tables}) > 1:
        raise DataError(f"The files of {name} differ in their columns. Name one of them with --file.")
    types: dict[str, dict[pa.DataType, None]] = {}
    for table in tables:
        for field, column in zip(table.schema, table.columns, strict=True):
            is_empty = lenient and column.null_count == len(column)
            types.setdefault(field.name, {})[pa.null() if is_empty else unpacked_type(field.type)] = None
    try:
        fields = [_common_field(column, kinds, lenient) for column, kinds in types.items()]
        schema = pa.schema(fields, tables[0].schema.metadata)
        return Spool().table(_cast_to(each, schema) for table in tables for each in iter_slices(table))
    except pa.ArrowException as error:
        raise DataError(f"The files of {name} differ in their types: {first_line(error)}.") from None


def _common_field(column: str, kinds: Iterable[pa.DataType], lenient: bool) -> pa.Field:
    try:
        return pa.unify_schemas([pa.schema({column: kind}) for kind in kinds], promote_options="permissive").field(0)
    except pa.ArrowException:
        if lenient:
            return pa.field(column, pa.large_string())
        raise


def _cast_to(table: pa.Table, schema: pa.Schema) -> pa.Table:
    filled = {name for name, each in zip(table.column_names, table.columns, strict=True) if each.null_count < len(each)}
    columns = [
        table[each.name].cast(each.type) if each.name in filled else pa.nulls(len(table), each.type) for each in schema
    ]
    return pa.table(columns, schema=schema)
