"""Reads files of any format, known by their content and not by their suffix."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tierbench.datasets.cards import Card
from tierbench.datasets.errors import DataError
from tierbench.datasets.formats.encoding import NOT_A_TABLE, transcode
from tierbench.datasets.formats.header import RawTable, check_width
from tierbench.datasets.formats.joining import concat_parts
from tierbench.datasets.formats.json_arff import check_memory, read_arff, read_json
from tierbench.datasets.formats.statistical import read_statistical, reader_for
from tierbench.datasets.notes import caution
from tierbench.datasets.progress import report_progress
from tierbench.datasets.sources.archives import ZIP, first_bytes
from tierbench.datasets.storage.cache import require_space, scratch_folder
from tierbench.datasets.storage.chunks import MIN_READ_BYTES, gather
from tierbench.datasets.storage.spool import Spool, rows_to_read
from tierbench.utils.formatting import first_line

PARQUET, OLD_EXCEL = b"PAR1", b"\xd0\xcf\x11\xe0"
CELL_BYTES = 24  # a guess at a cell in memory, where the file's own sizes hide text that repeats
JSON = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
ARFF = re.compile(rb"(?i)(\s*%[^\n]*\n)*+\s*@relation")
CONTROL = re.compile(rb"[\x00\x02-\x08\x0e-\x19]")
HTML = re.compile(rb"(?i)\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|(html|head|meta|body|style|div|table|h\d|p)[\s>])")
MARKUP = re.compile(rb"(?i)\s*(<(!doctype|\?xml)|%PDF-)")


def read_files(paths: list[Path], card: Card) -> RawTable:
    """Read one table from one file, or from several with the same columns. Every column gets a name of its own."""
    parts: list[RawTable] = []

    def read(path: Path) -> pa.Table:
        part = _with_unique_names(_read_file(path, card))
        table = _with_partition_keys(part.table, path) if len(paths) > 1 else part.table
        parts.append(replace(part, table=None, text_bytes=part.text_bytes or _estimate_text_bytes(part.table)))
        return table

    table = concat_parts(map(read, paths), card.name) if len(paths) > 1 else read(paths[0])
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    return RawTable(table, notes, parts[0].delimiter, sum(part.text_bytes or 0 for part in parts))


def read_frame(table: pa.Table) -> RawTable:
    """Return a table that is in memory as if it had been read from a file."""
    return _with_unique_names(RawTable(plain_columns(table)))


def plain_columns(table: pa.Table) -> pa.Table:
    """Spread records into columns, and turn lists, bytes and other such types into text."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = list(map(_plain_column, table.columns))
    return pa.table(columns, names=table.column_names, metadata=table.schema.metadata)


def _read_file(path: Path, card: Card) -> RawTable:
    start = first_bytes(path)
    if start.startswith((ZIP, OLD_EXCEL)):
        from tierbench.datasets.formats.excel import read_workbook

        check_memory(path, path.name)
        return read_workbook(path, card)
    if card.sheet is not None and not card.tables:
        raise DataError(f"{path.name} is not a workbook, so it has no sheet {card.sheet!r}.")
    if reader := reader_for(start):
        check_memory(path, path.name)
        return RawTable(plain_columns(read_statistical(path, reader, card)))
    return RawTable(Spool().table(_parquet_batches(path))) if start.startswith(PARQUET) else _read_text(path, card)


def _parquet_batches(path: Path) -> Iterator[pa.Table]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=MIN_READ_BYTES) as file:
            metadata, rows = file.metadata, 0
            check_width(path.name, metadata.num_columns)
            unpacked = sum(metadata.row_group(each).total_byte_size for each in range(metadata.num_row_groups))
            require_space(unpacked, f"Reading {path.name}")
            row_bytes = max(unpacked // max(metadata.num_rows, 1), CELL_BYTES * metadata.num_columns, 1)
            batches = file.iter_batches(rows_to_read(row_bytes))
            for table in map(pa.table, batches) if metadata.num_rows else [file.read()]:
                unnamed_index = [name for name in table.column_names if re.fullmatch(r"__index_level_\d+__", name)]
                yield plain_columns(table.drop_columns(unnamed_index))
                report_progress("reading", rows := rows + len(table), metadata.num_rows)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{path.name} cannot be read as Parquet: {first_line(error)}.") from None


def _read_text(path: Path, card: Card) -> RawTable:
    with scratch_folder() as folder:
        encoding = transcode(path, text := folder / "text", card)
        with text.open("rb") as file:
            start = file.read(1 << 16)
        if HTML.match(start):
            from tierbench.datasets.formats.html_tables import read_html

            check_memory(text, path.name)
            raw = read_html(text, path.name, card)
        elif MARKUP.match(start) or 50 * len(CONTROL.findall(start)) > len(start):
            raise DataError(f"{path.name} {NOT_A_TABLE}")
        elif JSON.match(start):
            raw = RawTable(read_json(text, path.name, is_list=start.lstrip().startswith(b"[")))
        elif ARFF.match(start):
            raw = RawTable(read_arff(text, path.name))
        else:
            from tierbench.datasets.formats.delimited import read_delimited

            raw = replace(read_delimited(text, path.name, card), text_bytes=text.stat().st_size)
    if card.encoding or encoding.startswith("utf"):
        return raw
    return replace(raw, notes=(caution(f"Read as {encoding} text. --encoding names another."), *raw.notes))


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        levels = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        return column.cast(pa.dictionary(pa.int32(), levels))
    if pa.types.is_string_view(kind):
        return column.cast(pa.large_string())
    if pa.types.is_decimal(kind) or kind in (pa.float32(), pa.float16()):
        return column.cast(pa.string()).cast(pa.float64())  # so that 0.1 is the 0.1 of a text file
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.large_string())
    return column


def _with_unique_names(raw: RawTable) -> RawTable:
    check_width("The table", raw.table.num_columns)
    written = [" ".join(name.split()) for name in raw.table.column_names]
    reserved = set(written)
    names: dict[str, None] = {}
    for position, name in enumerate(written, start=1):
        base = unique = name or f"column{position}"
        copy = 1
        while unique in names or (unique != name and unique in reserved):
            copy += 1
            unique = f"{base}_{copy}"
        names[unique] = None
    renamed = [(old, new) for old, new in zip(written, names, strict=True) if old and old != new]
    notes = [caution(f"The repeated name {old!r} became {new!r}.") for old, new in renamed]
    table = raw.table.rename_columns(list(names)).replace_schema_metadata(raw.table.schema.metadata)
    return replace(raw, table=table, notes=(*raw.notes, *notes))


def _with_partition_keys(table: pa.Table, path: Path) -> pa.Table:
    """Add a column for each folder on the path that is named like year=2024."""
    for key, value in re.findall(r"/([^/=]+)=([^/]*)(?=/)", path.as_posix()):
        if key not in table.column_names:
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            table = table.append_column(key, pa.repeat(pa.scalar(cell, pa.string()), len(table)))
    return table


def _estimate_text_bytes(table: pa.Table) -> int:
    sample = gather(table, np.arange(0, len(table), len(table) // 500 + 1))
    pyarrow.csv.write_csv(sample, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
    return text.tell() * len(table) // max(len(sample), 1)
