"""Reads files of any format, known by their content and not by their suffix."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tierbench.datasets.archives import ZIP, first_bytes
from tierbench.datasets.cards import Card
from tierbench.datasets.errors import DataError, UnavailableError, first_line
from tierbench.datasets.folders import scratch_folder
from tierbench.datasets.frames import frame_table
from tierbench.datasets.inference import EXACT_INTEGERS
from tierbench.datasets.layout import RawTable, check_width
from tierbench.datasets.limits import MEMORY_PER_BYTE
from tierbench.datasets.text import NOT_A_TABLE, transcode

PARQUET, OLD_EXCEL = b"PAR1", b"\xd0\xcf\x11\xe0"
JSON = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
ARFF = re.compile(rb"(?i)(\s*%[^\n]*\n)*+\s*@relation")
ATTRIBUTE = r"""(?im)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)"""
CONTROL = re.compile(rb"[\x00\x02-\x08\x0e-\x19]")
MARKUP = re.compile(rb"(?i)\s*(<(!doctype|html|\?xml)|%PDF-)")


def read_files(paths: list[Path], card: Card) -> RawTable:
    """One table from one file, or from several with the same columns. Every column gets a name of its own."""
    parts = [_named(_read_file(path, card)) for path in paths]
    tables = [part.table for part in parts]
    if len(paths) > 1:
        tables = [_with_partition_keys(table, path) for table, path in zip(tables, paths, strict=True)]
        if len({frozenset(table.column_names) for table in tables}) > 1:
            raise DataError(f"The files of {card.name} differ in their columns. Name one of them with --file.")
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise DataError(f"The files of {card.name} differ in their types: {first_line(error)}.") from None
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    text_bytes = sum(part.text_bytes or _estimate_text_bytes(part.table) for part in parts)
    return RawTable(table, notes, parts[0].delimiter, text_bytes)


def check_memory(paths: list[Path], card: Card) -> None:
    """Tables are typed in memory, so one that cannot fit is refused before it is read."""
    needed = MEMORY_PER_BYTE * sum(path.stat().st_size for path in paths)
    if needed > (present := psutil.virtual_memory().total):
        raise UnavailableError(
            f"Preparing {card.name} needs about {needed / 1e9:,.0f} GB of memory, and there are {present / 1e9:,.0f}."
        )


def plain_columns(table: pa.Table) -> pa.Table:
    """The table with records spread into columns, and with text in place of lists, bytes and other such types."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = list(map(_plain, table.columns))
    return pa.table(columns, names=table.column_names, metadata=table.schema.metadata)


def _read_file(path: Path, card: Card) -> RawTable:
    start = first_bytes(path)
    if start.startswith((ZIP, OLD_EXCEL)):
        from tierbench.datasets.workbooks import read_workbook

        return read_workbook(path, card)
    if card.sheet is not None and not card.tables:
        raise DataError(f"{path.name} is not a workbook, so it has no sheet {card.sheet!r}.")
    return RawTable(_read_parquet(path)) if start.startswith(PARQUET) else _read_text(path, card)


def _read_parquet(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            check_width(path.name, file.metadata.num_columns)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{path.name} cannot be read as Parquet: {first_line(error)}.") from None
    unnamed_index = [name for name in table.column_names if re.fullmatch(r"__index_level_\d+__", name)]
    return plain_columns(table.drop_columns(unnamed_index))


def _read_text(path: Path, card: Card) -> RawTable:
    with scratch_folder() as folder:
        encoding = transcode(path, text := folder / "text", card.encoding)
        with text.open("rb") as file:
            start = file.read(1 << 16)
        if MARKUP.match(start) or 50 * len(CONTROL.findall(start)) > len(start):
            raise DataError(f"{path.name} {NOT_A_TABLE}")
        if JSON.match(start):
            raw = RawTable(_read_json(text, path.name))
        elif ARFF.match(start):
            raw = RawTable(_read_arff(text, path.name))
        else:
            from tierbench.datasets.delimited import read_delimited

            raw = replace(read_delimited(text, path.name, card), text_bytes=text.stat().st_size)
    guessed = not card.encoding and not encoding.startswith("utf")
    return replace(raw, notes=(f"Read as {encoding} text. --encoding names another.", *raw.notes)) if guessed else raw


def _read_json(text: Path, name: str) -> pa.Table:
    """A record a line, or one list of records."""
    content = text.read_text(encoding="utf-8")
    is_list = content.lstrip().startswith("[")
    records = []
    for number, line in enumerate([content] if is_list else content.split("\n"), start=1):
        try:
            parsed = json.loads(line, parse_int=_integer_or_code) if line.strip() else []
        except json.JSONDecodeError as error:
            raise DataError(f"Line {number + error.lineno - 1} of {name} is not valid JSON: {error.msg}.") from None
        records += parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(record, dict) for record in records):
        raise DataError(f"{name} must hold one JSON object for each row.")
    return frame_table(pd.json_normalize(records))


def _integer_or_code(digits: str) -> int | str:
    """In a column with gaps, pandas would round a long code to a float."""
    return int(digits) if abs(float(digits)) < EXACT_INTEGERS else digits


def _read_arff(text: Path, name: str) -> pa.Table:
    import arff

    # The library knows no dates, and cuts the decimals that ARFF allows in an integer attribute.
    content = re.sub(rf"{ATTRIBUTE}date\b.*", r"\1string", text.read_text("utf-8"))
    content = re.sub(rf"{ATTRIBUTE}integer\b.*", r"\1numeric", content)
    try:
        parsed = arff.loads(content)
    except arff.ArffException as error:
        raise DataError(f"{name} cannot be read as ARFF: {first_line(error)}.") from None
    frame = pd.DataFrame(parsed["data"], columns=[attribute for attribute, _ in parsed["attributes"]])
    nominal = {attribute: "category" for attribute, kind in parsed["attributes"] if isinstance(kind, list)}
    return frame_table(frame.astype(nominal))


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_decimal(kind) or kind in (pa.float32(), pa.float16()):
        return column.cast(pa.string()).cast(pa.float64())  # so that 0.1 is the 0.1 of a text file
    if pa.types.is_duration(kind):
        return pa.chunked_array([column.to_pandas().dt.total_seconds()])
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return pa.chunked_array(
            [[None if cell is None else str(cell) for cell in column.to_pylist()]], pa.large_string()
        )
    return column


def _named(raw: RawTable) -> RawTable:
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
    renamed = [
        f"The repeated name {old!r} became {new!r}."
        for old, new in zip(written, names, strict=True)
        if old and old != new
    ]
    table = raw.table.rename_columns(list(names)).replace_schema_metadata(raw.table.schema.metadata)
    return replace(raw, table=table, notes=(*raw.notes, *renamed))


def _with_partition_keys(table: pa.Table, path: Path) -> pa.Table:
    """Folders named like year=2024 hold a column's value."""
    for key, value in re.findall(r"/([^/=]+)=([^/]*)(?=/)", path.as_posix()):
        if key not in table.column_names:
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            table = table.append_column(key, pa.repeat(pa.scalar(cell, pa.string()), len(table)))
    return table


def _estimate_text_bytes(table: pa.Table) -> int:
    sample = table.take(pa.array(range(0, len(table), len(table) // 500 + 1), pa.int64()))
    pyarrow.csv.write_csv(sample, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
    return text.tell() * len(table) // max(len(sample), 1)
