"""Read a results table from CSV, as tierbench wrote it or as a spreadsheet saved it again."""

import csv
import io
from pathlib import Path

import pandas as pd

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.jobs import NUMBER_COLUMNS, ROW_COUNTS, as_numbers
from tierbench.analysis.spreadsheet import restore

_SEPARATORS = ",;\t|"


def read_table(path: str | Path) -> pd.DataFrame:
    """The table in a CSV file, indexed by line number. Names stay text, so "NA" and "007" are dataset names."""
    try:
        table = _cells(Path(path).read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise AnalysisError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise AnalysisError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (csv.Error, AnalysisError) as error:
        raise AnalysisError(f"Cannot read {path}: {error}.") from error
    return table.assign(**_numbers(table[table.columns.intersection(NUMBER_COLUMNS)]))


def _numbers(text: pd.DataFrame) -> dict[str, pd.Series]:
    """A comma is the decimal mark only where no measure has a point. A measure with the other mark is refused."""
    measures = text.columns.difference(ROW_COUNTS)
    has_point = any(text[name].str.contains(".", regex=False).any() for name in measures)
    decimal, thousands = (".", "[, \xa0\u202f]") if has_point else (",", "[. \xa0\u202f]")
    counts = {
        name: text[name].str.replace(thousands + r"(\d{3})", r"\1", regex=True) for name in text if name in ROW_COUNTS
    }
    return {name: as_numbers(cells.str.replace(decimal, ".")) for name, cells in text.assign(**counts).items()}


def _cells(text: str) -> pd.DataFrame:
    """Every cell as text. Titles above the header, empty rows and unnamed columns are passed over."""
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        names = ([cell.strip().lower().replace(" ", "_") for cell in row] for row in reader)
        if header := next((row for row in names if "dataset" in row), None):
            return _frame(header, [(reader.line_num, row) for row in reader if "".join(row).strip()])
    raise AnalysisError('it has no header with a "dataset" column')


def _frame(header: list[str], lines: list[tuple[int, list[str]]]) -> pd.DataFrame:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise AnalysisError(f"it has two columns named {repeated[0]!r}")
    for line, row in lines:
        if "".join(row[len(header) :]).strip():
            raise AnalysisError(f"line {line} has {len(row)} cells, but the header has {len(header)}")
    columns = {
        name: [restore(row[place].strip()) if place < len(row) else "" for _, row in lines]
        for place, name in enumerate(header)
        if name
    }
    return pd.DataFrame(columns, index=pd.Index([line for line, _ in lines], name="line"), dtype="str")
