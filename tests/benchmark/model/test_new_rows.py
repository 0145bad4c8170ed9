"""How new rows are typed. No model is needed for that, so these tests use the reader alone."""

import pandas as pd
import pyarrow as pa
import pytest

from tierbench import TierbenchError
from tierbench.datasets.columns.profile import profile_columns
from tierbench.datasets.columns.replay import NewRowParser
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sources.lookup import find_card
from tierbench.datasets.storage.typed_table import open_table
from tierbench.datasets.table.new_rows import identifiers, read_new_rows
from tierbench.errors import user_errors
from tierbench.model.prediction.drift import plain

HEADER = "order_id,weight,noise,plan,region,placed,remark\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory, orders):
    folder = tmp_path_factory.mktemp("new")
    orders().to_csv(folder / "train.csv", index=False, date_format="%m/%d/%Y")
    training = prepare(find_card(folder / "train.csv", target="value"), 0)

    @user_errors()
    def read(source, batch=10**6, **reading):
        if isinstance(source, str):
            (folder / "new.csv").write_text(source)
            source = folder / "new.csv"
        new = read_new_rows(source, training.columns, None, reading)
        parser = NewRowParser(
            training.card.kinds,
            training.columns,
            profile_columns(open_table(training.content_hash).features),
            new.card,
            new.delimiter,
        )
        whole = pa.concat_tables(new.batches)
        parts = [
            plain(parser.parse(new.select_features(whole.slice(start, batch)))) for start in range(0, len(whole), batch)
        ]
        ids = list(map(str, identifiers(whole[new.identifier]).to_pylist()))
        return pa.concat_tables(parts).to_pandas().assign(order_id=ids), " ".join(parser.notes())

    return read


WRITERS = {
    "german.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "shouting.tsv": lambda table, path: (
        table.assign(plan=table["plan"].str.upper()).rename(columns=str.upper).iloc[:, ::-1]
    ).to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "book.xlsx": lambda table, path: table.astype({"region": int}).to_excel(path, index=False),
    "unlabelled.parquet": lambda table, path: table.drop(columns="value").to_parquet(path),
    "lines.json": lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
    "packed.csv.gz": lambda table, path: table.drop(columns="value").to_csv(path, index=False),
}


@pytest.mark.parametrize("rows", [1, 2, 60])
@pytest.mark.parametrize("name", WRITERS)
def test_any_format_gives_the_same_rows(read, orders, tmp_path, name, rows):
    table = orders(rows, seed=3)
    WRITERS[name](table, tmp_path / name)
    typed, notes = read(tmp_path / name)
    pd.testing.assert_frame_equal(typed, table[typed.columns], check_dtype=False)
    assert notes == ""


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        (HEADER + "1,9.125,0,pro,001,03/04/2024,hi\n", "weight", 9.125),
        (HEADER.replace(",", ";") + "1;9,125;0;pro;001;2024-03-04;hi\n", "weight", 9.125),
        (HEADER.replace(",", ";") + "1;9.125;0,5;pro;001;2024-03-04;hi\n", "weight", 9125),
        (HEADER + "1,9,0,pro,001,03/04/2024,hi\n", "placed", pd.Timestamp("2024-03-04")),
        (HEADER + "1,9,0,pro,001,03/04/2024,hi\n2,9,0,pro,001,23/04/2024,hi\n", "placed", pd.Timestamp("2024-04-03")),
    ],
)
def test_an_ambiguous_cell_follows_the_file_and_then_the_training_data(read, text, column, expected):
    assert read(text)[0][column][0] == expected


def rows_ending_in(weight="9.5", plan="pro", placed="2024-03-04"):
    return HEADER + "1,9.5,0,pro,001,2024-03-04,hi\n" * 9 + f"2,{weight},0,{plan},001,{placed},hi\n"


@pytest.mark.parametrize("batch", [3, 100])
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"weight": "9..5"}, "'9..5' in data row 10"),
        ({"weight": '"9,5"'}, "'9,5' in data row 10"),
        ({"weight": "9k"}, "different units"),
        ({"placed": "2024-13-45"}, "'2024-13-45' in data row 10"),
    ],
)
def test_a_malformed_cell_stops_the_scoring(read, cell, message, batch):
    with pytest.raises(TierbenchError, match=message):
        read(rows_ending_in(**cell), batch)


def test_words_and_new_levels_are_counted(read):
    typed, notes = read(rows_ending_in(weight="heavy", plan="gold"), batch=3)
    assert typed["weight"].isna().tolist() == [False] * 9 + [True]
    assert "'weight', 1 cell that held no number counted as missing, such as 'heavy' in data row 10" in notes
    assert "'plan', 1 cell had a level that the study never saw, such as 'gold'" in notes
    assert read(rows_ending_in(weight="n/a"))[1] == read(rows_ending_in(weight="9..5"), missing=["9..5"])[1] == ""


def test_spreadsheet_errors_and_infinities_are_counted(read, orders):
    assert "such as '#DIV/0!' in data row 10" in read(rows_ending_in(weight="#DIV/0!"))[1]
    assert "'weight', 2 cells that held no number" in read(orders(3).assign(weight=[9, 1e999, -1e999]))[1]


@pytest.mark.parametrize("label", ["Average", "Total loss"])
def test_every_row_keeps_its_place(read, label):
    rows = ["1,9.5,0,pro,001,2024-03-04,hi", ",,,,,,", "2,8.5,0,pro,001,2024-03-04,hi"]
    typed, _ = read(HEADER + "\n".join([*rows, f"{label},7.5,0,pro,001,2024-03-04,hi"]))
    assert typed["weight"].fillna(0).tolist() == [9.5, 0, 8.5, 7.5]


def test_a_row_of_totals_that_adds_up_is_not_scored(read):
    assert len(read(rows_ending_in() + "Total,95,0,,,,")[0]) == 10


def test_a_missing_header_is_named(read):
    with pytest.raises(TierbenchError, match="has no header"):
        read(rows_ending_in().removeprefix(HEADER))


def test_missing_columns_are_named(read, orders):
    with pytest.raises(TierbenchError, match=r"lacks 2 of the model's columns: 'weight', 'plan'.*'mass'"):
        read(orders(5).drop(columns="plan").rename(columns={"weight": "mass"}))
