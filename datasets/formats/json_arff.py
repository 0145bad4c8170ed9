"""JSON and ARFF, whose cells come with types of their own."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tierbench.datasets import limits
from tierbench.datasets.errors import DataError, UnavailableError
from tierbench.datasets.formats.joining import concat_parts
from tierbench.datasets.limits import EXACT_INTEGERS
from tierbench.datasets.progress import report_progress
from tierbench.datasets.sources.frames import frame_table
from tierbench.datasets.storage.cache import require_space
from tierbench.utils.formatting import first_line
from tierbench.utils.machine import total_memory

ATTRIBUTE = r"""(?im)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)"""


def check_memory(path: Path, name: str) -> None:
    """Refuse a file that is parsed whole, before it is read, if it cannot fit in memory."""
    needed = limits.MEMORY_PER_BYTE * path.stat().st_size
    if needed > (present := total_memory()):
        raise UnavailableError(
            f"Reading {name} needs about {needed / 1e9:,.0f} GB of memory, and there are {present / 1e9:,.0f}. "
            "Save it as CSV, Parquet or JSON Lines, which can have any size."
        )


def read_json(text: Path, name: str, is_list: bool) -> pa.Table:
    """Read a record on each line, or one list of records."""
    if is_list:
        check_memory(text, name)
        return _records([(1, text.read_text(encoding="utf-8"))], name)
    require_space(text.stat().st_size, f"Reading {name}")
    return concat_parts((_records(lines, name) for lines in _numbered_lines(text)), name, lenient=True)


def _numbered_lines(text: Path) -> Iterator[Iterable[tuple[int, str]]]:
    with text.open("rb") as file:
        number = 1
        while lines := file.readlines(max(1, limits.BATCH_BYTES // limits.MEMORY_PER_BYTE)):
            yield enumerate((line.decode().removesuffix("\n") for line in lines), start=number)
            number += len(lines)
            report_progress("reading", file.tell(), text.stat().st_size)


def _records(lines: Iterable[tuple[int, str]], name: str) -> pa.Table:
    records: list[Any] = []
    for number, line in lines:
        try:
            parsed = json.loads(line, parse_int=_integer_or_code) if line.strip() else []
        except json.JSONDecodeError as error:
            raise DataError(f"Line {number + error.lineno - 1} of {name} is not valid JSON: {error.msg}.") from None
        except RecursionError:
            raise _too_deep(name) from None
        records += parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(record, dict) for record in records):
        raise DataError(f"{name} must hold one JSON object for each row.")
    nested = records
    for _ in range(limits.MAX_JSON_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in nested)
        nested = [value for values in inner for value in values if isinstance(value, dict | list)]
    if nested:
        raise _too_deep(name)
    return frame_table(pd.json_normalize(records))


def _too_deep(name: str) -> DataError:
    return DataError(f"{name} is refused: its JSON is nested more than {limits.MAX_JSON_DEPTH} levels deep.")


def _integer_or_code(digits: str) -> int | str:
    """Keep a long integer as text, since pandas would round it to a float in a column with gaps."""
    return int(digits) if abs(float(digits)) < EXACT_INTEGERS else digits


def read_arff(text: Path, name: str) -> pa.Table:
    import arff

    check_memory(text, name)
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
