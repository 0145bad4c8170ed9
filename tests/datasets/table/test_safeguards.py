import numpy as np
import pandas as pd
import pytest

from tierbench.datasets.errors import DataError
from tierbench.datasets.sampling.draws import draw
from tierbench.datasets.sampling.variants import Variant


@pytest.fixture
def random():
    return np.random.default_rng(5)


def test_identifiers_and_constants_are_left_out(load, shop, random):
    rows = len(shop)
    shop = shop.assign(
        line=range(rows),
        shuffled=random.permutation(rows) + 500,
        AccountNo=random.choice(10**8, rows),
        same=1,
        blank=None,
        income=random.choice(10**8, rows),
        number_of_views=random.choice(10**8, rows),
        flag=["x", None] * 60,
        remark=[f"the order number {number} came late" for number in range(rows)],
    )
    dropped = {column.name: column.reason for column in load(shop).columns if column.role == "dropped"}
    identifiers = dict.fromkeys(["customer", "shuffled", "AccountNo"], "identifier")
    assert dropped == identifiers | {"line": "row number", "same": "constant", "blank": "empty"}
    assert all(repr(name) in load.said(shop) for name in dropped)
    assert "line" in load.table(shop, keep="LINE").features.column_names


@pytest.mark.parametrize("again", [10, 120])
def test_rows_exported_twice_do_not_hide_an_identifier(load, shop, again):
    dataset = load(pd.concat([shop, shop[:again]]))
    assert dataset.columns[0].reason == "identifier"
    assert f"Copies stay on one side of every split ({again} duplicate rows" in dataset.split.reason


def test_many_levels_are_neither_identifier_nor_leak(load, random):
    rows = 40_000
    frame = pd.DataFrame({"shop [code]": [f"s{row % 18_000}" for row in range(rows)], "y": random.integers(0, 2, rows)})
    assert len(load.table(frame).features["shop [code]"].unique()) == 18_000


def test_too_many_classes(load):
    with pytest.raises(DataError, match="300 classes"):
        load(pd.DataFrame({"x": [1, 2] * 150, "y": [f"k{row}" for row in range(300)]}))


LEAKS = {
    "label": ("binary", lambda y: y.map({"yes": "closed", "no": "open"})),
    "presence": ("binary", lambda y: pd.Series(np.sin(y.index)).where(y == "yes")),
    "date": ("binary", lambda y: pd.Series(pd.date_range("2020", periods=len(y))).where(y == "yes")),
    "code": ("multiclass", lambda y: y.map({"low": 2, "mid": 1, "top": 3})),
    "curve": ("regression", lambda y: np.exp(y / 20)),
}


@pytest.mark.parametrize(("task", "make"), LEAKS.values(), ids=LEAKS)
@pytest.mark.parametrize("rows", [60, 600])
def test_a_leak_stops_the_run(load, customers, task, make, rows):
    frame = customers(task, rows)
    frame["after"] = make(frame["y"])
    with pytest.raises(DataError, match=r"'after'.*--drop.*--keep"):
        load(frame)
    assert load(frame, keep="after").n_features == load(frame, drop="after").n_features + 1


def test_a_sum_is_a_leak_even_with_gaps(load, customers, random):
    frame = customers().assign(casual=random.poisson(90, 300), registered=random.poisson(90, 300))
    frame["y"] = frame["casual"] + frame["registered"]
    frame.loc[:9, "casual"] = np.nan
    with pytest.raises(DataError, match=r"formula of 'casual', 'registered'\."):
        load(frame)


@pytest.mark.parametrize("positives", [2, 3, 20])
def test_wide_noise_is_no_leak(load, random, positives):
    frame = pd.DataFrame(random.normal(size=(60, 300))).assign(y=np.arange(60) < positives)
    assert load(frame).n_features == 300


def test_a_dominant_column_is_questioned(load, customers, random):
    frame = customers()
    frame["duration"] = (frame["y"] == "yes") * 2.5 + random.normal(size=300)
    assert any("'duration'" in note.text and note.kind == "caution" for note in load(frame).notes)
    assert "prediction time" in load.said(frame)


def test_time_and_group_columns_are_suggested(load, shop):
    notes = load.said(shop.assign(store_id=np.arange(120) % 20))
    assert all(words in notes for words in ("'joined'", "--time-column", "'store_id'", "--group-column"))


def test_rows_that_are_equal_by_chance_are_counted_but_not_grouped(load, random):
    frame = pd.DataFrame(random.integers(0, 3, (300, 3)), columns=["a", "b", "y"])
    assert load.table(frame).copies is None
    assert f"its {frame.duplicated(['a', 'b']).sum()} duplicate rows" in load.said(frame)


@pytest.mark.parametrize("copies", [0, 90])
def test_test_rows_change_nothing_in_training(load, customers, random, copies):
    frame = pd.concat([customers(), customers()[:copies]], ignore_index=True)
    before = draw(load(frame).content_hash, Variant(), 0)
    tested = before.table.source_rows[before.test.rows]
    frame.loc[tested, ["age", "visits"]] = random.normal(1e6, 1, (len(before.test), 2))
    frame.loc[tested, "plan"] = "an unseen level"
    after = draw(load(frame).content_hash, Variant(), 0)
    pd.testing.assert_frame_equal(before.train.table(), after.train.table())
    assert [rows.tolist() for _, rows in before.folds(before.train)] == [
        rows.tolist() for _, rows in after.folds(after.train)
    ]
