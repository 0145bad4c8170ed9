"""One table, saved in many ways, has one content hash and so the same scores."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile

import numpy as np
import pandas as pd
import py7zr
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tierbench.datasets.cards import CardToScore
from tierbench.datasets.columns.convert import convert
from tierbench.datasets.errors import DataError
from tierbench.datasets.limits import MAX_COLUMNS
from tierbench.datasets.sources import archives
from tierbench.datasets.sources.locate import card_files
from tierbench.datasets.storage.typed_table import open_table
from tierbench.datasets.table import parse as reading


@settings(max_examples=30, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
    ends=st.sampled_from([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]]),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d", "%Y%m%dT000000"]),
    title=st.sampled_from([[], ["Customers, 2024", ""], ["Report{0}{0}{0}{0}{0}"], ["Exported:{0}2024-01-31"]]),
    gap=st.sampled_from([[], [""], ["  "], ["{0}{0}{0}{0}{0}"]]),
    quoting=st.sampled_from([0, 1]),
    pad=st.booleans(),
)
def test_delimited_text(load, shop, sep, decimal, encoding, ends, dates, title, gap, quoting, pad):
    written = shop.assign(town=" " + shop["town"] + " ", y=shop["y"] + " ") if pad else shop
    lines = written.to_csv(index=False, sep=sep, decimal=decimal, date_format=dates, quoting=quoting).splitlines()
    title, gap = ([line.format(sep) for line in each] for each in (title, gap))
    lines = [*title, *lines[:9], *gap, *lines[9:], *gap]
    text = "".join(line + ends[number % len(ends)] for number, line in enumerate(lines))
    assert load(text.encode(encoding)).content_hash == load(shop).content_hash


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1252", ["Besançon", "Málaga", "Köln"]),
        ("cp1252", ["São João", "Conceição", "£"]),
        ("cp1252", ["£ a", "café", "Größe"]),
        ("utf-8", ["a—b", "à", "–"]),
        ("utf-8", ["€", "£", "°"]),
        ("utf-8", ["−5", "ÅÄÖ", "µg/m³"]),
        ("utf-16-le", ["Lyon", "Nice", "Köln"]),
        ("cp1251", ["Москва", "Казань", "Нижний Новгород"]),
        ("cp1250", ["Łódź", "Plzeň", "Győr"]),
        ("cp1253", ["Αθήνα", "Πάτρα", "Ηράκλειο"]),
        ("cp949", ["서울", "부산", "인천"]),
        ("cp932", ["東京都", "おおさか", "さっぽろ市"]),
        ("gb18030", ["北京市", "上海市", "广州市"]),
    ],
)
def test_code_pages(load, shop, encoding, towns):
    shop = shop.drop(columns="balance (£)").assign(town=towns * 40)
    told = {"encoding": encoding} if encoding in ("utf-16-le", "cp1250") else {}
    assert load(shop.to_csv(index=False).encode(encoding), **told).content_hash == load(shop).content_hash


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize(("cell", "value"), [("£5", 5), ("5 €", 5), ("–5", -5), ("5°", "5°"), ("é", "é")])
def test_a_lone_sign_far_down(load, encoding, cell, value):
    rows = "a,0\nb,1\nb,0\na,1\n" if isinstance(value, str) else "1,0\n2,1\n2,0\n1,1\n"
    assert load.table(f"x,y\n{rows * 70_000}{cell},1\n".encode(encoding)).features["x"][-1].as_py() == value


@pytest.mark.parametrize(
    ("encoding", "cell"), [("mac_roman", "–5"), ("cp850", "1\u00a0234"), ("cp1250", "5ą"), ("utf-16-le", "5")]
)
def test_another_encoding_changes_no_number_silently(load, shop, encoding, cell):
    text = shop[["visits", "y"]].assign(visits=[*range(119), cell]).to_csv(index=False)
    with pytest.raises(DataError, match=r"data row 120|--encoding"):
        load(text.encode(encoding))


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def seven_zipped(text):
    with py7zr.SevenZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(text, "shop.csv")
    return content.getvalue()


def tarred(text, name="data/shop.csv"):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo(name)).size = len(text)
        archive.addfile(member, io.BytesIO(text))
    return content.getvalue()


def zipped_on_a_mac(text):
    return zipped({"shop.csv": text, "__MACOSX/._shop.csv": b"x", "README.txt": b"Hello"})


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, seven_zipped, tarred, zipped_on_a_mac])
def test_archives_whole_and_cut_short(load, shop, pack):
    packed = pack(shop.to_csv(index=False).encode())
    assert load(packed).content_hash == load(shop).content_hash
    with pytest.raises(DataError, match="damaged or cut short"):
        load(packed[: len(packed) // 2])


def test_other_formats(load, shop, tmp_path):
    with pd.ExcelWriter(tmp_path / "shop.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="Notes")
        shop.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    shop.to_json(tmp_path / "shop.jsonl", orient="records", lines=True, date_format="iso")
    kinds = ["string", 'date "yyyy-MM-dd"', "numeric", "numeric", "string", "{Yes,No}"]
    attributes = "".join(f"@attribute '{name}' {kind}\n" for name, kind in zip(shop, kinds, strict=True))
    rows = shop.assign(town="'" + shop["town"] + "'").astype(str).fillna("?").agg(",".join, axis=1)
    (tmp_path / "shop.arff").write_text(f"% A comment\n@relation shop\n{attributes}@data\n" + "\n".join(rows), "utf-8")
    for name in ("shop.xlsx", "shop.jsonl", "shop.arff"):
        assert load(tmp_path / name).content_hash == load(shop).content_hash, name


def test_partitioned_parquet(load, shop, tmp_path):
    shop = shop.sort_values("y", ignore_index=True)
    shop.to_parquet(tmp_path / "parts", partition_cols=["y"])
    assert load(tmp_path / "parts").content_hash == load(shop).content_hash


def test_two_tables_need_a_choice(load, shop, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "years.xlsx", engine="xlsxwriter") as book:
        shop.to_excel(book, sheet_name="This year", index=False)
        shop[:50].to_excel(book, sheet_name="Last year", index=False)
    archive = zipped({"a.csv": shop.to_csv(index=False), "b.csv.gz": gzip.compress(shop[:50].to_csv().encode())})
    for data, option, choice in [(path, "sheet", "last year"), (archive, "file", "b.csv")]:
        with pytest.raises(DataError, match=f"--{option}"):
            load(data)
        assert load(data, **{option: choice}).rows == 50


@pytest.mark.parametrize("sep", [",", " "])
@pytest.mark.parametrize("columns", [["town", "y"], ["visits", "balance (£)", "y"], ["joined", "town", "y"]])
def test_no_header(load, shop, columns, sep):
    dataset = load(shop[columns].fillna(0).to_csv(index=False, header=False, sep=sep), target=f"column{len(columns)}")
    assert dataset.rows == len(shop)


def test_aligned_columns(load, shop):
    aligned = shop.to_csv(index=False, quoting=1, sep=";").replace(";", "  ;   ")
    assert load(aligned).content_hash == load(shop).content_hash
    numbers = shop[["balance (£)", "y"]].set_axis(["balance", "y"], axis=1)
    assert load(numbers.to_string(index=False)).content_hash == load(numbers).content_hash


def test_odd_names(load, shop):
    body = shop.to_csv(index=False, header=False)
    dataset = load(f',a,a,a_2,"[b]\n<c>", Churn \n{body}', target="CHURN")
    assert [column.name for column in dataset.columns] == ["column1", "a", "a_3", "a_2", "[b] <c>", "Churn"]
    assert load(f"0,1,2,3,4,5\n{body}", target="5").rows == len(shop)
    assert load(f"joined,balance,visits,town,y\n{body}").columns[0].reason == "identifier"  # as R writes row names


def test_frame_with_odd_names_and_mixed_cells(load, shop):
    frame = pd.DataFrame({0: [1, "2.5", None] * 40, ("a", "b"): ["x", 7, [1]] * 40, 2: shop["y"]})
    table = load.table(frame, target=2)
    assert table.features.slice(0, 3).to_pydict() == {"0": [1, 2.5, None], "a b": ["x", "7", "[1]"]}


def test_rows_that_are_not_data_are_named(load, shop):
    header, *rows = shop.to_csv(index=False).splitlines()
    total = f"Total,,{shop['balance (£)'].sum():.2f},,,"
    dataset = load("\n".join(["X1,X2,X3,X4,X5,X6", header, *rows[:70], header, *rows[70:], total]))
    assert dataset.content_hash == load(shop).content_hash
    assert all(
        words in " ".join(note.text for note in dataset.notes) for words in ("line 1 ", "repeat the header", "totals")
    )


@pytest.mark.parametrize(
    ("top", "middle", "bottom", "said"),
    [
        ([], ["", "Loans outside the policy"], ["", "", "Total funded: 460", '"Acme, Inc."'], "remarks, not data: 3"),
        ([], [], [",,,,,", "Source: finance,,,,,", "Printed 2024-01-01,,,,,"], "remarks, not data: 2"),
        ([], ["-" * 40], ["(120 rows)"], "remarks, not data: 2"),
        ([], ["--,-,--,--,--,-"], [], "dashes"),
        ([], [",,,,,"], [], "empty: 1"),
        (["Account,123,Currency,EUR,Page,1", ""], [], [], "line 1 "),
    ],
)
def test_report_furniture_is_named(load, shop, top, middle, bottom, said):
    lines = shop.to_csv(index=False).splitlines()
    dataset = load("\n".join([*top, *lines[:70], *middle, *lines[70:], *bottom]))
    assert dataset.content_hash == load(shop).content_hash
    assert said in " ".join(note.text for note in dataset.notes)


@pytest.mark.parametrize("end", ["\nJane Do", "\n\nC-004", "\n\nJane Doe,2021-01-01", "\n\nSome remark\nC,1"])
def test_a_cut_row_is_no_remark(load, shop, end):
    text = shop.to_csv(index=False).rstrip() + end
    with pytest.raises(DataError, match=f"Line {len(text.splitlines())} .*fewer"):
        load(text)


def test_a_last_row_with_a_gap_and_a_level_called_average_stays(load, shop):
    shop.loc[119, ["visits", "town"]] = np.nan, "Average"
    assert load(shop.to_csv(index=False)).rows == 120


def test_empty_rows_can_keep_their_place(load, shop):
    lines = shop.to_csv(index=False).splitlines()
    table = load.table("\n".join([*lines[:3], ",,,,,", *lines[3:], ",,,,,"]), kind=CardToScore)
    assert table.source_rows.tolist() == [0, 1, *range(3, 121)]


def test_subtotals_go_only_if_they_add_up(load, shop):
    shop = shop.assign(y=np.arange(120) % 17 + 0.5)
    parts = [shop[:50], shop[50:]]
    totals = [pd.DataFrame({"customer": ["East Total"], "y": part["y"].sum()}) for part in parts]
    report = pd.concat([parts[0], totals[0], parts[1], totals[1]])
    assert load(report.to_csv(index=False)).content_hash == load(shop).content_hash
    assert load(shop.assign(customer=["Total loss", "Repair"] * 60).to_csv(index=False)).rows == 120


@pytest.mark.parametrize("sep", ["\t", "~", "\x01"])
def test_cells_that_only_begin_with_a_quote(load, sep):
    titles = ['"Up" remake', '5" nail', "Plain"] * 20
    text = f"x{sep}y\n" + "".join(f"{title}{sep}{row % 2}\n" for row, title in enumerate(titles))
    assert load.table(text).features["x"].to_pylist() == titles


def test_spaces_and_a_tab_align_columns(load):
    text = "".join(f'{row % 7}.5   {row % 5}\t"ford torino {row % 3}"\n' for row in range(60))
    first = load.table(text, target="column1").features.to_pylist()[1]
    assert first == {"column2": 1, "column3": "ford torino 1"}


def test_typed_formats_lose_no_digits(load):
    arff = "@relation r\n@attribute x INTEGER\n@attribute y {0,1}\n@data\n" + "0.5,0\n2.5,0\n0.5,1\n2.5,1\n" * 15
    assert load.table(arff).features["x"].to_pylist()[:2] == [0.5, 2.5]
    codes = [str(10**17 + 1), str(10**17 + 2), "null"] * 20
    lines = "".join(f'{{"x": {code}, "y": {row % 2}}}\n' for row, code in enumerate(codes))
    assert load.table(lines).features["x"].to_pylist()[:3] == [*codes[:2], None]


@pytest.mark.parametrize("at", [1, 2, 60, 120])
@pytest.mark.parametrize(
    ("line", "problem"),
    [("C,2021-01-01,5", "fewer"), ("C,2021-01-01,5,1,a,No,7", "more"), ('C,2021-01-01,5,1,a,"No', "quote")],
)
def test_a_broken_line_is_named(load, shop, at, line, problem):
    lines = shop.assign(town="a").to_csv(index=False).splitlines()
    lines[at] = line
    with pytest.raises(DataError, match=f"Line {at + 3} .*{problem}"):
        load("Title\n\n" + "\n".join(lines))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,y\n", "no data rows"),
        (b"<!DOCTYPE html><p>Sign in</p>", "no table in it"),
        (bytes(range(256)) * 20, "not a table"),
        (b'{"y": 1}\n{"y": ', "Line 2"),
        (b"PAR1 and no more", "Parquet"),
        (b"a,y\n" + b"x" * 2_100_000 + b",1\n", "Line 2 .* longer"),
        (b"a,y\n" + b"1,1\n" * 900 + b"x" * 2_100_000 + b",1\n", "Line 902 .* longer"),
        (zipped({"../evil.csv": b"a,y"}), "outside its folder"),
        (tarred(b"a,y", "/evil.csv"), "outside its folder"),
        ((b"a," * MAX_COLUMNS + b"y\n") * 3, "20,001 columns"),
    ],
    ids=range(11),
)
def test_refusals(load, content, message):
    with pytest.raises(DataError, match=message):
        load(content)


@pytest.mark.parametrize("pack", [gzip.compress, zipped_on_a_mac, seven_zipped])
def test_expansion_is_bounded(load, monkeypatch, pack):
    monkeypatch.setattr(archives, "FREE_EXPANSION", 1000)
    with pytest.raises(DataError, match="times its size"):
        load(pack(b"0" * 3_000_000))


def test_unchanged_content_is_not_read_again_but_any_change_is(load, shop, tmp_path, monkeypatch):
    shop.to_csv(path := tmp_path / "a.csv", index=False)
    first, stamp = load(path), path.stat()
    with monkeypatch.context() as patch:
        patch.delattr(reading, "parse_table")
        assert load(path.read_bytes()).content_hash == first.content_hash
    path.write_bytes(path.read_bytes().replace(b"Lyon", b"Nice"))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    unlabelled_first = pd.concat([shop[:1].assign(y=None), shop])
    others = [
        load(path),
        load(shop, time_column="joined"),
        load(shop, positive="Yes", drop="town"),
        load(unlabelled_first),
    ]
    assert len({each.content_hash for each in (first, *others)}) == 5


def test_schema_replays_on_new_rows(load, shop):
    dataset = load(shop.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y"))
    new_rows = reading.read_raw(dataset.card, card_files(dataset.card)).table
    expected = open_table(dataset.content_hash).features
    for row in range(0, 120, 10):  # one row alone could not show its date order
        for column in (each for each in dataset.columns if each.role == "feature"):
            assert (
                convert(column, new_rows[column.name][row : row + 1])[0].as_py() == expected[column.name][row].as_py()
            )


def test_an_empty_first_row_can_keep_its_place(load, shop):
    header, *rows = shop.to_csv(index=False).splitlines()
    assert load.table("\n".join([header, ",,,,,", *rows]), kind=CardToScore).source_rows[0] == 1


def test_one_line_of_values_is_not_taken_for_a_header(load):
    with pytest.raises(DataError, match="--header 0"):
        load("name,y")
    with pytest.raises(DataError, match="column1"):
        load("Good,1.5,2")
