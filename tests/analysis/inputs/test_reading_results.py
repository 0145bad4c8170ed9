"""Results tables as they arrive: saved again by a spreadsheet, or wrong."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import results

from tierbench.analysis.api import analyze
from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.inputs.results import read_table
from tierbench.utils.csv_safety import restore, write_csv


@pytest.fixture(scope="module")
def table() -> pd.DataFrame:
    return results(2).replace({"data_00": "NA", "data_01": "007"})


@pytest.fixture(scope="module")
def expected(table: pd.DataFrame) -> pd.DataFrame:
    return analyze(table).tables["tier_scores"]


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "lineterminator": "\r\n"}])
def test_a_saved_table_gives_the_same_analysis(options: dict[str, str], table, expected, tmp_path: Path) -> None:
    path = tmp_path / "results.csv"
    path.write_text(f"My results\n\n{table.to_csv(index=False, **options)}\n", encoding="utf-8-sig")

    pd.testing.assert_frame_equal(analyze(read_table(path)).tables["tier_scores"], expected, check_exact=True)


@pytest.mark.parametrize("line", ["a;0.5;3,118", "a;0,5;3.118", "a;0,5;3\xa0118"])
def test_row_counts_may_have_thousands_separators(line: str, tmp_path: Path) -> None:
    (tmp_path / "table.csv").write_text(f"dataset;score;n_train\n{line}\n", encoding="utf-8")

    assert read_table(tmp_path / "table.csv").to_numpy().tolist() == [["a", 0.5, 3118]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b,regression,statistical,high,1", "Line 3: goodness is 'high'"),
        ('b,regression,statistical,0.5,"1,234"', "Line 3: seconds is '1,234'"),
        ("b,ranking,statistical,0.5,1", "task is 'ranking', but must be one of"),
        ("b,regression,statistical,85,1", "at most 1"),
        ("b,regression,statistical,0.5,", "seconds is empty"),
        ("a,regression,statistical,0.6,1", "already has a result"),
        ("a,classification,advanced,0.6,1", "an earlier row gives this dataset another"),
        ("b,regression,statistical,0,5,1", "line 3 has 6 cells"),
    ],
)
def test_a_bad_line_is_named(line: str, message: str, tmp_path: Path) -> None:
    path = tmp_path / "table.csv"
    path.write_text(f"dataset,task,tier,goodness,seconds\na,regression,statistical,0.5,1\n{line}\n")

    with pytest.raises(AnalysisError, match=message):
        analyze(read_table(path))


def test_bad_columns_and_options_are_named(tmp_path: Path) -> None:
    table = results(1)
    for message, attempt in {
        "no column 'seconds'": lambda: analyze(table.drop(columns="seconds")),
        "no results": lambda: analyze(table.iloc[:0]),
        "margin": lambda: analyze(table, margin=float("nan")),
        "best, mean": lambda: analyze(table, tier_score="median"),
        "html, markdown, latex": lambda: analyze(table).write(tmp_path, "word"),
        "No such file": lambda: read_table(tmp_path / "absent.csv"),
    }.items():
        with pytest.raises(AnalysisError, match=message):
            attempt()


@given(st.text("'=+-@ \t\r\n\",a"))
def test_written_text_is_no_formula_and_reads_back(text: str) -> None:
    stream = io.StringIO(newline="")
    write_csv(stream, ["a", "b", "c", "d"], [[text, -0.1 - 0.2, None, float("nan")]])

    _, (cell, *others) = csv.reader(io.StringIO(stream.getvalue(), newline=""))

    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert restore(cell) == text
    assert others == ["-0.30000000000000004", "", ""]
