"""CSV whose text a spreadsheet cannot run as a formula."""

import csv
import io
import math
import re
from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    import pandas as pd

# Text that already starts with apostrophes gets one more, so that `restore` is an exact inverse.
_FORMULA = re.compile(r"'*([\t\r\n]|\s*[=+\-@])")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def write_csv(stream: TextIO, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table. None and NaN become empty cells, and numbers keep every digit. Open files with `newline=""`."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def table_csv(table: "pd.DataFrame") -> bytes:
    """Return the content of a CSV file of the table."""
    stream = io.StringIO(newline="")
    write_csv(stream, table.columns, table.itertuples(index=False))
    return stream.getvalue().encode()


def defuse(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _needs_apostrophe(text) else text


def restore(text: str) -> str:
    """Undo `defuse`."""
    return text[1:] if text.startswith("'") and _needs_apostrophe(text[1:]) else text


def _needs_apostrophe(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return defuse(value)
    # The built-in types come first, as the abstract one is slow to test for.
    return None if isinstance(value, (float, int, Real)) and math.isnan(value) else value
