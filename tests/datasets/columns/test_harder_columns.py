"""Columns and targets that look like something else."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import tierbench
from tierbench.datasets.errors import DataError

NUMBERS = list(map(str, range(100, 130)))
DAYS = pd.date_range("2023-01-13", periods=12, freq="29D")


@pytest.mark.parametrize(
    ("cell", "number"),
    [("2000 or more", 2000), ("<5", 5), ("340+", 340), ("≥ 1.5", 1.5), ("over 90", 90), ("1401-1600", 1500.5)],
)
@pytest.mark.parametrize("times", [1, 20])
def test_a_bound_or_a_range_among_numbers_is_a_number(load, cell, number, times):
    kind, values = load.column([*[cell] * times, *NUMBERS])
    assert (kind, values[0], values[-1]) == ("number", number, 129)


@pytest.mark.parametrize("cell", ["1401-1600 cc", "about 12", "2019-20"])
def test_any_other_cell_with_digits_among_numbers_is_named(load, cell):
    with pytest.raises(DataError, match=f"'{cell}' in data row 1"):
        load.column([*[cell] * 12, *NUMBERS])


@pytest.mark.parametrize("cells", [["18-24", "25-34", "35-44", "45-54", "55-64", "65+"], ["0", "1", "2", "3+"]])
def test_bands_stay_a_category(load, cells):
    assert load.column(cells) == ("category", cells)


@pytest.mark.parametrize(
    ("codes", "are_missing"),
    [
        ([99999999] * 2, True),
        ([-999] * 90, True),
        ([99998] * 2 + [99999] * 2, True),
        ([365243] * 3, True),
        ([99999999], False),
        ([300] * 5, False),
        ([0] * 50, False),
    ],
)
def test_a_repeated_code_far_outside_the_rest_is_missing(load, codes, are_missing):
    x = np.r_[codes, 200 + np.arange(100) % 17]
    frame = pd.DataFrame({"x": x, "y": np.random.default_rng(0).integers(0, 2, len(x))})
    assert load.table(frame).features["x"].null_count == are_missing * len(codes)
    assert load.table(frame, keep="x").features["x"].null_count == 0


@pytest.mark.parametrize(
    "months",
    [
        "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    ],
)
@pytest.mark.parametrize("form", ["{}. {} {}", "{} de {} de {}", "Montag, {} {} {}"])
def test_months_in_other_languages(load, months, form):
    cells = [form.format(day.day, months.split()[day.month - 1], day.year) for day in DAYS]
    assert load.column(cells) == ("date", list(DAYS))


@pytest.mark.parametrize(
    ("name", "kind"), [("OrderDate", "date"), ("Lieferdatum", "date"), ("sales_to_date", "number")]
)
@pytest.mark.parametrize("as_text", [False, True])
def test_serial_numbers_are_dates_where_the_name_says_so(load, shop, name, kind, as_text):
    days = (shop["joined"] - pd.Timestamp("1899-12-30")).dt.days
    frame = shop.assign(joined=days).rename(columns={"joined": name})
    first = load.table(frame.to_csv(index=False) if as_text else frame).features[name][0].as_py()
    assert first == (shop["joined"][0] if kind == "date" else days[0])


def test_features_that_all_differ_are_no_identifiers(load, shop):
    random = np.random.default_rng(0)
    words = [random.choice(each.split(), 120) for each in ("red blue green", "wool silk linen", "hat coat scarf")]
    frame = shop.assign(
        mileage=np.sort(random.choice(200_000, 120, replace=False)),
        wait=pd.to_timedelta(random.choice(300_000, 120, replace=False), "s"),
        title=[f"{a} {b} {c}{n}" for n, (a, b, c) in enumerate(zip(*words, strict=True))],
        price_index=random.choice(200_000, 120, replace=False),
        Kundennummer=np.sort(random.choice(200_000, 120, replace=False)),
    )
    dataset = load(text := frame.to_csv(index=False))
    assert [column.name for column in dataset.columns if column.role == "dropped"] == ["customer", "Kundennummer"]
    for source in (text, frame):
        assert load.table(source).features["wait"].to_pylist() == pytest.approx(frame["wait"] / pd.Timedelta("1h"))


def test_text_without_spaces_carries_its_signal(tmp_path):
    random = np.random.default_rng(0)
    y = random.random(400) < 0.5
    mood = np.where(y ^ (random.random(400) < 0.15), "满意", "失望")
    letters = random.choice([*"我们今天收到产品服务价格物流"], (400, 2, 6))
    frame = pd.DataFrame({"t": ["".join([*a, word, *b]) for (a, b), word in zip(letters, mood, strict=True)], "y": y})
    study = tierbench.run(frame, target="y", algorithm="glm", splits=1, repeats=0, jobs=1, out=tmp_path, quiet=True)
    assert study.results["score"].item() > 0.78


def test_spellings_of_yes_and_no_are_two_levels(load):
    assert load.column(["yes", "no", "yes", "no", "TRUE", "0"]) == ("category", ["yes", "no"] * 3)


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["good", "bad", "good", "NA"], {}, ("good", "bad")),
        (["low", "mid", "top", "NA"], {}, ("low", "mid", "top")),
        (["good", "bad", "NA"], {"keep": "y"}, ("bad", "good", "NA")),
        (["EU", "APAC", "NA"], {}, ("APAC", "EU", "NA")),
        (["Ja", "Ja", "Nein"], {}, ("Nein", "Ja")),
        (["X", "", ""], {"positive": "X"}, ("(blank)", "X")),
        (["yes", "yes", "Y", ""], {"positive": "yes"}, ("(blank)", "yes")),
        (["1", "", ""], {"positive": "1"}, ("(blank)", "1")),
    ],
)
def test_the_classes_of_a_target(load, shop, labels, options, classes):
    assert load(shop.assign(y=np.resize(labels, 120)).to_csv(index=False), **options).classes == classes


def test_a_target_that_is_marked_or_blank_says_how_to_read_it(load, shop):
    with pytest.raises(DataError, match="add `--positive X`"):
        load(shop.assign(y=["X", None] * 60))


@pytest.mark.parametrize(("labels", "stray"), [((1, 2), 0), ((0, 1), 9), (("stayed", "left"), "lefr")])
def test_a_stray_code_beside_two_classes_stops_the_run(load, shop, labels, stray):
    frame = shop.assign(y=[*labels * 8, stray, *(labels * 52)[1:]], visits=shop["visits"].fillna(0))
    with pytest.raises(DataError, match=f"'{stray}' in 1 row, first in data row 17.*`--missing y={stray}`"):
        load(frame)
    assert len((dataset := load(frame, missing=f"y={stray}")).classes) == 2
    assert (dataset.rows, dataset.columns[3].missing) == (119, 0)
    assert len(load(frame, task="classification").classes) == 3


def test_one_stop_names_every_doubtful_column_with_options_to_paste(bench, customers):
    table = customers("regression")
    table = table.assign(
        since=[f"{1 + n % 12:02}/{1 + n % 11:02}/2024" for n in table.index],
        size=[f"{n} {'kg' if n % 9 else 'lb'}" for n in table.index + 1],
        rooms=["about 3" if n == 7 else n % 40 for n in table.index],
        twice=2 * table["y"],
    )
    bench.write("data.csv", table)
    run = "run data.csv --target y --algorithm baseline --splits 1 --repeats 0"

    said = bench(run, status=2).stderr

    for cause in ("day or the month first", "different units", "'about 3' in data row 8", "'twice' alone"):
        assert cause in said
    bench(run, *shlex.split(re.search("`(--.*?)`", said)[1]))


@pytest.mark.parametrize("bound", ["4 or more", "4 oder mehr", "4以上"])
def test_a_bound_among_a_few_numbers_is_a_number(load, bound):
    assert load.column(["0", "1", "2", "3", bound]) == ("number", [0, 1, 2, 3, 4])


def test_a_range_with_a_unit_among_a_few_numbers_is_named(load):
    with pytest.raises(DataError, match=r"'1401-1600 cc' in data row 6.*`--kind x=number`"):
        load.column(["998", "1197", "1398", "1598", "1798", "1401-1600 cc"])


def test_a_code_of_nines_beside_a_short_scale_is_missing(load):
    frame = pd.DataFrame({"x": [1, 2, 3, 4, -999] * 12, "y": np.random.default_rng(0).integers(0, 2, 60)})
    assert load.table(frame).features["x"].to_pylist() == [1, 2, 3, 4, None] * 12


@pytest.mark.parametrize("cells", [["P1DT2H30M0S", "PT45M"], ["1d 2h 30m", "45m"], ["26 h 30 min", "45 min"]])
def test_durations_with_letters_are_hours(load, cells):
    assert load.column(cells) == ("number", [26.5, 0.75])


@pytest.mark.parametrize("form", ["%-d. %-m. %Y", "%Y. %m. %d.", "%Y년 %-m월 %-d일"])
def test_dates_with_spaces(load, form):
    assert load.column([day.strftime(form) for day in DAYS]) == ("date", list(DAYS))


def test_a_code_far_from_two_classes_stops_the_run_in_more_rows(load, shop):
    with pytest.raises(DataError, match="'-99' in 10 rows"):
        load(shop.assign(y=[0, 1] * 55 + [-99] * 10))
