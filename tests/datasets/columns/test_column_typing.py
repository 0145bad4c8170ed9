from datetime import datetime

import numpy as np
import pytest

from tierbench.datasets.errors import DataError

AMOUNTS = [f"{number}.5" for number in range(40)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,234.50", "($20.00)", "-$3", "$ -", "4"], [1234.5, -20, -3, 0, 4]),
        (["1.234,5 €", "−2,25 €", "1\u00a0000 €"], [1234.5, -2.25, 1000]),
        (["CHF 5.-", "CHF 7.50", "CHF 2.50-"], [5, 7.5, -2.5]),
        (['="1.5"', '="20"'], [1.5, 20]),
        (["80 m²", "45.5 m²"], [80, 45.5]),
        ([f"{hour}:{minute}" for hour in range(24) for minute in ("00", "15", "30", "45")], list(np.arange(96) / 4)),
        (["12.5%", "7 %", "0"], [0.125, 0.07, 0]),
        ([" 36 months", "1 month"], [36, 1]),
        (["1,234", "950", "1,23,456"], [1234, 950, 123456]),
        (["1'200.5", "5-", "+3", ".5", "1.2E+3"], [1200.5, -5, 3, 0.5, 1200]),
        (["1", " ", "?", "N/A", "#DIV/0!", "inf", "2"], [1, None, None, None, None, None, 2]),
        ([*AMOUNTS, "refused"], [*map(float, AMOUNTS), None]),
    ],
)
def test_numbers(load, cells, numbers):
    assert load.column(cells) == ("number", numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "NA", "Gold"],
        ["02134", "10001", "94110"],
        ["1234567890123456789", "1234567890123456788"],
        ["0", "1", "2", "3+"],
        ["1st", "2nd", "3rd"],
        ["< 1 year", "2 years", "10+ years"],
        ["1.2.10", "1.3.11"],
        ["a", "A", "b"],
        ["May", "June"],
        ["10²", "1½", "5"],
        ["08:00", "12:30"],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABC"],
        [*map(str, range(536000, 536060)), "C536379", "C536383"],
    ],
)
def test_categories_keep_their_levels(load, cells):
    assert load.column(cells) == ("category", cells)


def test_spellings_of_a_level_are_one(load):
    assert load.column(["Gold", "Gold", "GOLD", " gold", "Tin"]) == ("category", ["Gold"] * 4 + ["Tin"])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25 14:05",
        "2024-03-25T16:05:00.000+02:00",
        "3/25/2024 2:05 PM",
        "25.03.24 14:05:00",
        "Monday, March 25th, 2024 14:05",
        "25-Mar-2024 14:05 UTC",
        "25MAR2024:14:05:00",
        "20240325T140500",
        "20240325140500",
        "25-MAR-24 02.05.00.000000 PM",
        "Mon Mar 25 14:05:00 EST 2024",
    ],
)
def test_dates(load, cell):
    assert load.column([cell, "N/A"]) == ("date", [datetime(2024, 3, 25, 14, 5), None])


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["25.03.2024", "00.00.0000"], [datetime(2024, 3, 25), None]),
        (["01.2024", "12.2023"], [datetime(2024, 1, 1), datetime(2023, 12, 1)]),
        (["Mar-62", "Mar-85", "Mar-04"], [datetime(year, 3, 1) for year in (1962, 1985, 2004)]),
        (["Mar-99", "Mar-24", "Mar-54"], [datetime(year, 3, 1) for year in (1999, 2024, 2054)]),
        ([f"24/03/{day:02}" for day in range(1, 32)], [datetime(2024, 3, day) for day in range(1, 32)]),
    ],
)
def test_dates_that_the_whole_column_settles(load, cells, dates):
    assert load.column(cells) == ("date", dates)


def test_a_point_in_euros_may_separate_thousands(load):
    with pytest.raises(DataError, match="--decimal"):
        load.column(["€1.200", "€950"])


@pytest.mark.parametrize(
    ("cells", "option", "settled", "first"),
    [
        (["01/02/2024", "03/04/2024"], "--date-order", {"date_order": "dmy"}, datetime(2024, 2, 1)),
        (["1.234", "950"], "--decimal", {"decimal": ","}, 1234),
        ([*AMOUNTS, "about 12"], "--kind", {"kinds": {"x": "number"}}, 0.5),
        ([f"{each} kg" for each in AMOUNTS] + ["3 lb"], "--kind", {"kinds": {"x": "number"}}, 0.5),
        (["25/03/2024", "26/03/2024", "03/27/2024"], "--kind", {"kinds": {"x": "date"}}, datetime(2024, 3, 25)),
    ],
)
def test_an_ambiguous_column_names_its_option(load, cells, option, settled, first):
    with pytest.raises(DataError, match=f"'x'.*{option}"):
        load.column(cells, sep=";")
    assert load.column(cells, sep=";", **settled)[1][0] == first


def test_an_ambiguous_column_follows_the_others_or_is_dropped(load, shop):
    shop = shop.assign(paid=["01/02/2024", "03/04/2024"] * 60, stock=["1.234", "950"] * 60)
    features = load.table(shop.to_csv(index=False, sep=";", decimal=",", date_format="%m/%d/%Y")).features
    assert (features["paid"][0].as_py(), features["stock"][0].as_py()) == (datetime(2024, 1, 2), 1234)
    assert load(shop, drop="paid").rows == 120


def test_missing_markers(load):
    assert load.column(["-1", "-1.0", "3", "4"], missing=["-1"]) == ("number", [None, None, 3, 4])


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["No", "yes", " YES", "Y", "NA", "yes"], ("No", "yes")),
        (["TRUE", "FALSE", "true", ""], ("False", "True")),
        (["2", "1", "?"], ("1", "2")),
        (["1.0", "0.0", "1"], ("0", "1")),
        (["good", "good", "Good.", "bad"], ("good", "bad")),
        (["EU", "NA", "APAC"], ("APAC", "EU", "NA")),
        (["$1,200", "$30", "$4"], ()),
    ],
)
def test_targets(load, shop, labels, classes):
    dataset = load(shop.assign(y=np.resize(labels, len(shop))).to_csv(index=False))
    assert (dataset.classes, dataset.task) == (classes, "classification" if classes else "regression")
    assert "because" in dataset.notes[0].text


def test_rows_without_a_target_are_counted_and_keep_their_numbers(load, shop):
    shop.loc[[0, 5], "y"] = None
    assert "Left out 2 of 120 rows, which have no target." in load.said(shop)
    table = load.table(shop, positive="no")
    assert table.target.tolist() == (shop["y"][table.source_rows] == "No").tolist()
    assert table.source_rows[:5].tolist() == [1, 2, 3, 4, 6]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": None}, {}, "0 rows"),
        ({"y": "Yes"}, {}, "only one value"),
        ({"y": ["a", "b"] * 10 + [None] * 100}, {}, "20 rows"),
        ({"y": ["a"] + ["b"] * 119}, {}, "too few"),
        ({}, {"target": "visit"}, "Did you mean 'visits'"),
        ({}, {"target": "joined"}, "dates"),
        ({}, {"task": "regression"}, "not numbers"),
        ({}, {"positive": "Maybe"}, "no class 'Maybe'"),
        ({}, {"time_column": "town"}, "dates or numbers"),
        ({"few": [1, 2] * 60}, {"group_column": "few"}, "2 groups"),
        ({}, {"drop": ["joined", "balance (£)", "visits", "town"]}, "no column left"),
    ],
)
def test_bad_requests(load, shop, change, options, message):
    with pytest.raises(DataError, match=message):
        load(shop.assign(**change), **options)
