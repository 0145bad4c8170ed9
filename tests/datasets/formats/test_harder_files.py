"""Files of statistics programs and business systems, headers of two rows, and other libraries' frames."""

import io

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter

from tierbench.datasets.errors import DataError


@pytest.fixture
def plain(shop):
    return shop.rename(columns={"balance (£)": "balance"})


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_spss_and_stata_give_their_value_labels(load, plain, tmp_path, write):
    coded = plain.assign(y=(plain["y"] == "Yes") + 1)
    write(coded, tmp_path / "data", variable_value_labels={"y": {1: "No", 2: "Yes"}})
    assert (dataset := load(tmp_path / "data")).classes == ("No", "Yes")
    assert dataset.content_hash == load(plain).content_hash


def test_numbers_with_labels_on_only_a_few_values_stay_numbers(load, plain, tmp_path):
    labels = {"liking": {0: "Not at all", 10: "Very much", 11: "Don't know"}}
    pyreadstat.write_sav(plain.assign(liking=[*range(12)] * 10), tmp_path / "data", variable_value_labels=labels)
    assert load.table(tmp_path / "data", split="random").features["liking"].to_pylist()[:12] == [*range(11), None]


def test_a_sas_transport_file_is_read_and_a_cut_file_is_refused(load, plain, tmp_path):
    plain = plain.drop(columns="town")
    pyreadstat.write_xport(plain, tmp_path / "data")
    assert load(tmp_path / "data").content_hash == load(plain).content_hash
    pyreadstat.write_sav(plain, tmp_path / "data")
    with pytest.raises(DataError, match="cannot be read as a file of SPSS"):
        load((tmp_path / "data").read_bytes()[:-900])


@pytest.mark.parametrize("page", ["{}", "<html><body><table><tr><td>Report<td>2024</table>{}</body></html>"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_table_in_html(load, shop, page, encoding):
    html = page.format(shop.to_html(index=False, na_rep="&nbsp;", escape=False))
    assert load(html.encode(encoding)).content_hash == load(shop).content_hash


def test_a_head_without_a_row_is_the_header(load):
    rows = "".join(f"<tr><td>{n % 7}<td>{n % 3 // 2}" for n in range(60))
    assert load.table(f"<table><thead><th>x<th>y</thead>{rows}</table>", split="random").features.column_names == ["x"]


def test_a_cell_that_spans_rows_gives_each_its_value(load):
    rows = "".join(f"<tr>{'' if n % 20 else f'<td rowspan=20>shop {n}'}<td>{n % 7}<td>{n % 3 // 2}" for n in range(60))
    table = load.table(f"<table><tr><th>shop<th>x<th>y{rows}</table>", split="random")
    assert table.features["shop"].to_pylist()[19:21] == ["shop 0", "shop 20"]


def workbook(write):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        write(book.add_worksheet())
    return content.getvalue()


@pytest.mark.parametrize("form", ["xlsx", "html", "csv"])
@pytest.mark.parametrize("parts", [("Online", "Store"), (2023, 2024)])
def test_a_header_of_two_rows_is_joined(load, shop, form, parts):
    numbers = shop["balance (£)"].to_numpy()
    rows = [[row % 5, *numbers[[row, row - 1, row - 2, row - 3]], row % 7 // 4] for row in range(100)]

    def write(sheet):
        for name, *cells in (("Region", 1, 0, 2, 0), ("Sales", 1, 1, 1, 2), ("Returns", 1, 3, 1, 4), ("y", 1, 5, 2, 5)):
            sheet.merge_range(*cells, name)
        sheet.merge_range(0, 0, 0, 5, "Sales by region")
        for at, row in enumerate([[None, *parts, *parts], *rows], start=2):
            sheet.write_row(at, 0, row)

    upper = "<th rowspan=2>Region<th colspan=2>Sales<th colspan=2>Returns<th rowspan=2>y"
    lower = "".join(f"<th>{part}" for part in 2 * parts)
    body = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows)
    content = {
        "xlsx": workbook(write),
        "html": f"<table><tr>{upper}<tr>{lower}{body}",
        "csv": "Region,Sales,,Returns,,y\n,Online,Store,Online,Store,\n"
        + pd.DataFrame(rows).to_csv(index=False, header=False),
    }
    dataset, parts = load(content[form], split="random"), ("Online", "Store") if form == "csv" else parts
    names = [f"{group} {part}" for group in ("Sales", "Returns") for part in parts]
    assert ([column.name for column in dataset.columns], dataset.rows) == (["Region", *names, "y"], 100)


@pytest.mark.parametrize("formatted_only", [False, True])
def test_a_stray_cell_far_away_is_refused_before_it_takes_memory(load, formatted_only):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["x", "y"], *([n % 7, n % 3 // 2] for n in range(60))]):
            sheet.write_row(at, 0, row)
        sheet.write("ZZ100000", None if formatted_only else "note", book.add_format({"bold": True}))
    if formatted_only:
        assert load(content.getvalue()).rows == 60
        return
    with pytest.raises(DataError, match="row 100,000 and column 702, but is nearly empty"):
        load(content.getvalue())


def test_a_page_whose_cells_span_millions_of_others_is_refused(load):
    with pytest.raises(DataError, match="nearly empty"):
        load("<table><tr><td colspan=19000 rowspan=9000>x" + "<tr>" * 9000)


class OtherFrame:
    """A frame of any library that speaks Arrow, with the types that Polars gives its text."""

    def __init__(self, table):
        self.columns, self.table = table.column_names, table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


def test_arrow_tables_and_frames_that_speak_arrow(load, shop):
    table = pa.Table.from_pandas(shop)
    views = table.set_column(4, "town", table["town"].cast(pa.string_view()))
    views = views.set_column(5, views.column_names[5], views[5].cast(pa.string_view()).dictionary_encode())
    assert load(table).content_hash == load(OtherFrame(views)).content_hash == load(shop).content_hash
