"""New rows are read as the training rows were, or refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tierbench
from tierbench import TierbenchError
from tierbench.datasets.columns.profile import profile_columns
from tierbench.datasets.columns.replay import NewRowParser
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sources.lookup import find_card
from tierbench.datasets.storage.typed_table import open_table
from tierbench.datasets.table.new_rows import read_new_rows


def loans(rows=200, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "rate": random.integers(5, 400, rows) / 1000,
            "term": random.integers(6, 72, rows),
            "insured": random.random(rows) < 0.4,
            "signed_on": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 500, rows), "D"),
            "plan": random.choice(["basic", "prämie", "pro"], rows),
        }
    )
    return table.assign(
        y=(100 * table["rate"] + table["term"] / 3 + 9 * table["insured"] + random.normal(0, 3, rows)).round(2)
    )


def as_shown(table):
    """The cells as a spreadsheet shows them."""
    return table.assign(
        rate=table["rate"].map("{:.1%}".format), insured=table["insured"].map({True: "yes", False: "no"})
    )


def as_stored(table):
    """The cells as a spreadsheet holds them."""
    return table.assign(
        insured=1 * table["insured"], signed_on=(table["signed_on"] - pd.Timestamp("1899-12-30")).dt.days
    )


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "shown": lambda table, path: as_shown(table).to_csv(path, index=False, sep=";", encoding="cp1252"),
    "stored": lambda table, path: as_stored(table).to_csv(path, index=False),
    "xlsx": lambda table, path: table.to_excel(path.open("wb"), index=False, engine="xlsxwriter"),
    "html": lambda table, path: path.write_text(as_shown(table).to_html(index=False)),
    "json": lambda table, path: table.to_json(path, orient="records", date_format="iso"),
    "parquet": lambda table, path: table.to_parquet(path),
    "spss": lambda table, path: pyreadstat.write_sav(table, path),
    "stata": lambda table, path: pyreadstat.write_dta(table, path),
}


def saved(table, form, folder, name):
    WRITERS[form](table, path := folder / f"{name}.{form}")
    return path


def typed(training, new, **reading):
    """The new rows as the model gets them. It needs no model to tell."""
    dataset = prepare(find_card(training, target="y"), 0)
    rows = read_new_rows(new, dataset.columns, None, reading)
    parser = NewRowParser(
        dataset.card.kinds,
        dataset.columns,
        profile_columns(open_table(dataset.content_hash).features),
        rows.card,
        rows.delimiter,
    )
    table = pa.concat_tables(parser.parse(rows.select_features(batch)) for batch in rows.batches)
    parser.finish()
    return table.to_pydict()


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    forms=st.tuples(*[st.sampled_from(list(WRITERS))] * 2), rows=st.sampled_from([1, 3, 40]), seed=st.integers(1, 99)
)
def test_any_two_formats_give_the_model_the_same_rows(tmp_path, forms, rows, seed):
    training = saved(loans(), forms[0], tmp_path, "training")
    own, other = (typed(training, saved(loans(rows, seed), form, tmp_path, "new")) for form in forms)
    assert own == other


def test_training_and_new_rows_in_either_format_give_the_same_predictions(tmp_path):
    predictions = []
    for form in ("shown", "xlsx"):
        options = {"algorithm": "glm", "splits": 1, "repeats": 0, "jobs": 1, "quiet": True, "out": tmp_path / form}
        study = tierbench.run(saved(loans(), form, tmp_path, "training"), target="y", **options)
        new = saved(loans(20, 1), {"shown": "xlsx", "xlsx": "shown"}[form], tmp_path, "new")
        predictions.append(tierbench.predict(study, new, quiet=True)["y"])
    np.testing.assert_allclose(*predictions, rtol=1e-5)
    assert np.corrcoef(predictions[0], loans(20, 1)["y"])[0, 1] > 0.9


def written(table, column, form, factor=1):
    return table.assign(**{column: (factor * table[column]).round(9).map(form.format)})


@pytest.mark.parametrize(
    ("trained", "given"), [(("{}%", 100), ("{}", 100)), (("{}", 100), ("{}%", 100)), (("{}%", 100), ("{}", 1))]
)
def test_a_percentage_without_its_sign_follows_the_training_values(trained, given):
    new, training = loans(8, 1), written(loans(), "rate", *trained)
    expected = new["rate"] * (1 if "%" in trained[0] else 100)
    assert typed(training, written(new, "rate", *given))["rate"] == pytest.approx(list(expected))


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ("{} months", "{} years", "'term' was in months in training, and is in years here"),
        ("{} kg", "{} lbs", "'term' was in kilograms in training, and is in pounds here"),
        ("${}", "{} €", r"'term' was in \$ in training, and is in € here"),
        ("{} months", "{} mo", None),
        ("{} months", "{}", None),
        ("${}", "USD {}", None),
    ],
)
def test_another_unit_is_refused(trained, given, message):
    training, new = written(loans(), "term", trained), written(loans(1, 1), "term", given)
    if message:
        with pytest.raises(TierbenchError, match=message):
            typed(training, new)
    assert typed(training, new, keep=["term"] if message else [])["term"] == list(loans(1, 1)["term"])


def test_a_unit_in_the_columns_name_counts():
    names = {"term": "term_months"}
    with pytest.raises(TierbenchError, match="was in months in training, and is in years"):
        typed(loans().rename(columns=names), written(loans(1), "term", "{} years").rename(columns=names))


def test_one_refusal_names_every_column_that_is_unlike_its_training(bench, order_study, orders):
    new = orders(60, seed=1)
    new = new.assign(weight=1000 * new["weight"], plan=new["plan"].str[::-1], noise=["#VALUE!"] * 59 + [1])
    bench.write("new.csv", new)
    predict = f"predict {order_study.folder} new.csv --out scores.csv"

    said = bench(predict, status=2).stderr

    for cause in (
        "'weight' seems to be on another scale",
        "cell of 'noise' holds no number",
        "cell of 'plan' has a level",
    ):
        assert cause in said
    assert not (bench.folder / "scores.csv").exists()
    bench(predict, *said.split("`")[1].split())


def test_the_largest_customers_alone_are_no_other_scale():
    table = loans().assign(term=np.random.default_rng(0).lognormal(5, 2, 200).round(1))
    assert len(typed(table, table.nlargest(12, "term"))["term"]) == len(
        typed(table, table.nsmallest(12, "term"))["term"]
    )


@pytest.mark.parametrize(("labels", "header"), [(("no", "yes"), "y"), (("stayed", "left"), "y_left"), ((1, 2), "y_2")])
def test_the_header_says_whose_probability_it_is(tmp_path, run, customers, labels, header):
    table = customers()
    table["y"] = table["y"].map(dict(zip(("no", "yes"), labels, strict=True)))
    assert list(tierbench.predict(run(tmp_path, table, "y"), table[:3], quiet=True)) == ["row", header]


def test_a_cell_that_a_workbook_shows_as_a_percentage_is_one_whatever_its_neighbours(tmp_path):
    def as_text(table):
        return written(table, "rate", "{:.4f}%", 100)

    def as_workbook(table):
        with pd.ExcelWriter(path := tmp_path / f"{len(table)}.xlsx", engine="xlsxwriter") as writer:
            writer.book.add_worksheet("About")
            table.to_excel(writer, sheet_name="Loans", index=False)
            writer.sheets["Loans"].set_column(0, 0, 9, writer.book.add_format({"num_format": "0.0%"}))
            writer.sheets["Loans"].set_column(1, 1, 9, writer.book.add_format({"num_format": '0"%"'}))
        return path

    training = loans().assign(rate=np.geomspace(0.0002, 9, 200).round(6))
    for new in (training[:3], training[-2:]):
        for one, other in ((as_text, as_workbook), (as_workbook, as_text)):
            read = typed(one(training), other(new))
            assert (read["rate"], read["term"]) == (list(new["rate"]), list(new["term"]))


@pytest.mark.parametrize(
    ("trained", "given", "factor", "rows"),
    [("{}", "{}", 1000, 1), ("{}", "{}", 1 / 2.54, 5), ("{} kg", "{}", 2.2, 40), ("{}", "{} hours", 1 / 60, 5)],
)
def test_numbers_wholly_beyond_the_training_range_are_on_another_scale(trained, given, factor, rows):
    training, new = (table.assign(term=table["term"] + 150) for table in (loans(), loans(rows, 1)))
    with pytest.raises(TierbenchError, match="'term' seems to be on another scale"):
        typed(written(training, "term", trained), written(new, "term", given, factor))


def test_a_count_of_months_that_goes_on_is_no_other_scale():
    assert typed(loans(), loans(24, 1).assign(term=range(72, 96)))["term"] == list(range(72, 96))


def test_a_code_that_only_the_new_rows_have_is_missing():
    assert typed(loans(), loans(3, 1).assign(term=[99999999, 99, 12]))["term"] == [None, 99, 12]


@pytest.mark.parametrize(("column", "cell"), [("term", "n/a"), ("term", None), ("plan", "unknown")])
def test_a_column_that_has_lost_its_values_is_refused(column, cell):
    with pytest.raises(TierbenchError, match=f"Nearly every cell of '{column}'"):
        typed(loans(), loans(9, 1).assign(**{column: cell}))
