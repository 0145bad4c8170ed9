from collections import Counter

import numpy as np
import pandas as pd
import pytest

import tierbench
from tierbench.datasets.sampling.draws import draw
from tierbench.datasets.sampling.variants import Axis, Variant, rounds

EVERY_VARIANT = [variant for each in rounds(10, (0.2, 0.8)) for variant in each]


def draws(dataset, axis, fraction=None):
    chosen = [each for each in EVERY_VARIANT if each.axis is axis and fraction in (None, each.fraction)]
    return [draw(dataset.content_hash, variant, 0) for variant in chosen]


def sides(drawn):
    """Each pair of rows to fit on and rows to score on."""
    rows = drawn.train.rows
    return [(rows, drawn.test.rows), *((rows[fitted], rows[scored]) for fitted, scored in drawn.folds(drawn.train))]


def test_split_is_stratified_and_shared(load, customers):
    dataset = load(customers("multiclass"))
    (full,) = draws(dataset, Axis.FULL)
    totals = np.bincount([*full.train.target, *full.test.target])
    assert np.abs(np.bincount(full.test.target) - 0.3 * totals).max() <= 0.5
    assert sorted([*full.train.rows, *full.test.rows]) == list(range(300))
    assert len(EVERY_VARIANT) == 41
    assert all(np.array_equal(draw(dataset.content_hash, each, 0).test.rows, full.test.rows) for each in EVERY_VARIANT)
    assert not np.array_equal(draw(dataset.content_hash, Variant(), 1).test.rows, full.test.rows)


def test_row_draws_are_balanced(load, customers):
    dataset = load(customers("multiclass"))
    (full,) = draws(dataset, Axis.FULL)
    drawn = Counter(row for each in draws(dataset, Axis.ROWS) for row in each.train.rows)
    assert drawn == dict.fromkeys(full.train.rows, 10)
    for fraction in (0.2, 0.8):
        found = draws(dataset, Axis.ROWS, fraction)
        assert len({each.train.rows.tobytes() for each in found}) == 10
        for each in found:
            assert np.abs(np.bincount(each.train.target) - fraction * np.bincount(full.train.target)).max() < 1


@pytest.mark.parametrize("count", [1, 2, 4, 5, 13])
def test_column_draws(load, count):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, count + 1))).rename(columns={count: "y"})
    drawn = [each.train.features.column_names for each in draws(load(frame), Axis.COLUMNS)]
    times = Counter(name for names in drawn for name in names)
    assert all(drawn)
    assert times == dict.fromkeys(map(str, range(count)), 10 if count > 1 else 20)


def test_classes_of_one_and_two_rows(load, customers):
    frame = customers("multiclass")
    frame.loc[:2, "y"] = ["one", "two", "two"]
    dataset = load(frame)
    assert (
        set(draw(dataset.content_hash, Variant(), 0).train.target) == set(range(len(dataset.classes))) == set(range(5))
    )


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("rule", ["copies", "groups", "both"])
def test_copies_and_groups_stay_on_one_side(load, customers, task, rule):
    frame = customers(task, 600).assign(family=np.arange(600) // 3)
    if rule != "groups":
        frame = pd.concat([frame, frame[:150].assign(family=lambda copy: copy["family"] + 1000)], ignore_index=True)
    dataset = load(frame, **({"drop": "family"} if rule == "copies" else {"group_column": "family"}))
    keys = [frame[["age", "spend"]].astype(str).sum(axis=1)] + [frame["family"]] * (rule != "copies")
    (full,) = draws(dataset, Axis.FULL)
    assert len(full.test) / len(frame) == pytest.approx(0.3, abs=0.01)
    assert full.test.target.mean() == pytest.approx(full.train.target.mean(), rel=0.15)
    for drawn in (full, *draws(dataset, Axis.ROWS)[:2]):
        assert len(drawn.folds(drawn.train)) == 3
        assert all(set(key[fitted]).isdisjoint(key[scored]) for key in keys for fitted, scored in sides(drawn))


@pytest.mark.parametrize("days", [5, 100])
def test_time_runs_forward(load, customers, days):
    when = pd.Timestamp("2024") + pd.to_timedelta(np.random.default_rng(0).permutation(300) % days, "D")
    dataset = load(customers().assign(when=when), time_column="when")
    (full,) = draws(dataset, Axis.FULL)
    assert abs(len(full.test) - 90) <= 150 / days
    assert len(full.folds(full.train)) == (3 if days > 5 else full.train.table()["when"].nunique() - 1)
    for drawn in (full, *draws(dataset, Axis.ROWS)):
        assert all(when[fitted].max() < when[scored].min() for fitted, scored in sides(drawn))


def test_view_types(load, shop):
    shop["remark"] = [f"this is remark number {row}" for row in range(120)]
    table = draw(load(shop).content_hash, Variant(), 0).train.table()
    assert list(map(str, table.dtypes)) == ["datetime64[us]", "float64", "float64", "category", "str"]
    assert table["town"].cat.categories.is_monotonic_increasing


@pytest.mark.parametrize(("fraction", "cycle"), [(0.1, 10), (0.3, 10), (0.5, 2), (0.75, 4)])
def test_any_fraction_draws_every_row_equally_often(load, customers, fraction, cycle):
    dataset = load(customers(rows=200))
    drawn = [draw(dataset.content_hash, Variant(Axis.ROWS, fraction, repeat), 0).train.rows for repeat in range(cycle)]
    assert [len(rows) for rows in drawn] == [round(140 * fraction)] * cycle
    assert set(np.unique(np.concatenate(drawn), return_counts=True)[1]) == {round(cycle * fraction)}


def test_any_share_can_be_drawn_and_draws_stay_balanced(bench):
    shares = "--fraction 0.125 --fraction 0.3333333 --fraction 0.004 --fraction 1"
    bench(f"run synthetic:rows=4000,columns=8 {shares} --algorithm naive_bayes --splits 1 --repeats 2 --out out")
    drawn = bench.results().query("axis == 'rows'").groupby("fraction")["n_train"].mean()
    assert drawn.to_dict() == pytest.approx({0.004: 11.2, 0.125: 350, 0.333333: 933}, abs=1)
    content_hash = next(iter(tierbench.load(bench.folder / "out").manifest.datasets.values())).content_hash
    rows = np.concatenate([draw(content_hash, Variant(Axis.ROWS, 0.375, repeat), 0).train.rows for repeat in range(8)])
    assert set(np.unique(rows, return_counts=True)[1]) == {3}
    assert "shares from 0.0001 to 1" in bench("run credit_scoring --fraction 20", status=2).stderr
