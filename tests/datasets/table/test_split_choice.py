"""The split that is chosen from the data."""

import json

import numpy as np
import pandas as pd
import pytest

from tierbench.datasets.errors import DataError
from tierbench.datasets.sampling.draws import draw
from tierbench.datasets.sampling.variants import Variant

START = pd.Timestamp("2022-01-01")


@pytest.fixture
def random():
    return np.random.default_rng(11)


def panel(random, subjects=120, rows=5, constants=("age", "income")):
    """Nothing but the subject says anything about the target. The rows are in no order."""
    people = pd.DataFrame(
        {
            "nr": random.choice(10**5, subjects, replace=False),
            "age": random.integers(18, 80, subjects),
            "income": random.lognormal(10, 0.5, subjects).round(2),
            "y": random.choice(["yes", "no"], subjects),
        }
    )
    table = people.loc[people.index.repeat(rows), ["nr", *constants, "y"]]
    return table.assign(balance=random.normal(size=len(table))).sample(frac=1, random_state=0, ignore_index=True)


def sides(dataset, frame):
    """The frame's rows on the two sides of the test split, and of each fold."""
    drawn = draw(dataset.content_hash, Variant(), 0)
    cuts = [
        (drawn.train.rows, drawn.test.rows),
        *((drawn.train.rows[a], drawn.train.rows[b]) for a, b in drawn.folds(drawn.train)),
    ]
    return [tuple(frame.iloc[drawn.table.source_rows[rows]] for rows in cut) for cut in cuts]


def assert_apart(dataset, frame, columns):
    for fitted, scored in sides(dataset, frame):
        assert fitted.merge(scored, on=columns).empty


@pytest.mark.parametrize("constants", [("age", "income"), ("age",), ()])
@pytest.mark.parametrize("options", [{}, {"drop": "nr"}])
def test_a_subject_stays_on_one_side_whatever_its_column_is_called(load, random, constants, options):
    dataset = load(frame := panel(random, constants=constants), **options)
    assert (dataset.split.kind, dataset.split.column) == ("group", "nr")
    assert_apart(dataset, frame, "nr")


def test_constant_columns_show_a_subject_whose_targets_differ(load, random):
    frame = panel(random).assign(y=random.normal(size=600))
    assert load(frame).split.column == "nr"


def test_a_measurement_stands_in_for_a_missing_identifier_and_stays_a_feature(load, random):
    frame = panel(random).assign(height=lambda table: table["nr"] % 50).drop(columns="nr")
    dataset = load(frame)
    assert (dataset.split.column, dataset.n_features) == ("income", 4)


def test_a_label_that_identifies_subjects_is_no_feature_unless_it_is_kept(load, random):
    frame = panel(random).assign(nr=lambda table: "C" + table["nr"].astype(str))
    assert "nr" not in load.table(frame).features.column_names
    assert "nr" in load.table(frame, keep="nr").features.column_names


def test_a_household_is_kept_whole_above_its_members(load, random):
    frame = panel(random, subjects=100, rows=9).rename(columns={"nr": "home"})
    member = frame.groupby("home").cumcount() // 3
    frame["person"] = (frame["home"] * 7919 + member * 104_729) % 1_000_003
    frame = frame.assign(height=frame["person"] % 47, shoe=frame["person"] % 13)
    assert_apart(load(frame), frame, "home")


def test_a_guest_number_is_nobody(load, random):
    frame = panel(random, subjects=200)
    frame.loc[frame["nr"].rank(pct=True) < 0.4, "nr"] = 0
    dataset = load(frame.drop(columns="income"))
    assert dataset.split.column == "nr"
    assert 0.25 < len(sides(dataset, frame)[0][1]) / len(frame) < 0.35


def test_ordinary_columns_that_bear_on_the_target_change_nothing(load, random):
    rows, region = 3000, random.integers(0, 40, 3000)
    age = random.normal(45, 13, rows).clip(18, 90)
    frame = pd.DataFrame(
        {
            "region_id": region,
            "zone": [f"zone {each % 5}" for each in region],
            "born": START - pd.to_timedelta((365 * age).astype(int), "D"),
            "years": age.astype(int),
            "years_squared": age.astype(int) ** 2,
            "price": random.integers(1, 400, rows),
        }
    )
    frame["y"] = random.normal(size=40)[region] + age / 10 + frame["price"] / 100 + random.normal(size=rows)
    assert load(frame).split.kind == "random"


@pytest.mark.parametrize("relabelled", [False, True])
@pytest.mark.parametrize("values", [3, 1000])
def test_copies_stay_together(load, random, values, relabelled):
    frame = pd.DataFrame(random.integers(0, values, (500, 9)), columns=[*"abcdefghi"])
    frame["y"] = random.integers(0, 2, 500)
    copies = frame[:300].assign(**{"y": random.integers(0, 2, 300)} if relabelled else {})
    dataset = load(frame := pd.concat([frame, copies]).sample(frac=1, random_state=0))
    assert dataset.split.kind == "copies"
    assert_apart(dataset, frame, [*"abcdefghi"])


def test_copies_stay_together_although_a_column_names_their_export(load, random):
    frame = pd.DataFrame(random.uniform(10, 100, (900, 2)).round(2), columns=[*"ab"]).assign(y=random.random(900) < 0.5)
    frame = pd.concat([frame.assign(file="January"), frame[:600].assign(file="February")])
    assert_apart(load(frame), frame, [*"ab"])


def test_the_cells_of_an_experiment_are_no_copies(load, random):
    cells = pd.MultiIndex.from_product([range(5)] * 4, names=[*"abcd"]).to_frame(index=False)
    assert load(cells.assign(y=cells.a + random.normal(size=625) > 2)).split.kind == "random"


def test_fifty_states_in_a_small_table_are_no_subjects(load, random):
    state = random.integers(0, 50, 400)
    y = random.normal(size=50)[state] + 1.3 * random.normal(size=400)
    frame = pd.DataFrame({"state": [f"S{each}" for each in state], "x": random.normal(size=400), "y": y})
    assert load(frame).split.kind == "random"


def test_an_oversampled_class_stays_together(load, random):
    frame = pd.DataFrame(random.integers(0, 3, (900, 8)), columns=[*"abcdefgh"]).assign(y=np.arange(900) < 90)
    frame = pd.concat([frame, frame[:90].sample(700, replace=True, random_state=0)])
    assert_apart(load(frame), frame, [*"abcdefghy"])


def test_columns_that_go_together_explain_their_equal_rows(load, random):
    level = random.integers(0, 5, 2000)
    frame = pd.get_dummies(level).assign(a=random.integers(0, 9, 2000), b=random.integers(0, 9, 2000), twice=2 * level)
    assert load(frame.assign(y=random.random(2000) < 0.2 + level / 8)).split.kind == "random"


def events(random, effect, days=400, rows=2000):
    day = random.integers(0, days, rows)
    frame = pd.DataFrame({"when": START + pd.to_timedelta(day, "D"), "x": random.normal(size=rows)})
    return frame.assign(y=effect(day) + frame["x"] + random.normal(size=rows))


@pytest.mark.parametrize(
    "effect", [lambda day: day / 150, lambda day: np.sin(day / 20), lambda day: np.sin(day * 12345.678**2 % 7 * day)]
)
def test_events_are_tested_on_the_latest(load, random, effect):
    frame = events(random, effect)
    frame.loc[:19, "when"] = None
    dataset = load(frame)
    assert (dataset.split.kind, dataset.split.column) == ("time", "when")
    assert all(fitted["when"].max() < scored["when"].dropna().min() for fitted, scored in sides(dataset, frame))


def test_shops_that_each_take_their_own_course_are_tested_on_the_latest_weeks(load, random):
    shop, week = np.divmod(np.arange(30 * 80), 80)
    sales = 10 * random.normal(size=30)[shop] + random.normal(size=(30, 80)).cumsum(axis=1).ravel()
    frame = pd.DataFrame({"shop": shop, "week": START + pd.to_timedelta(7 * week, "D"), "y": sales})
    assert load(frame).split.kind == "time"


def test_a_long_regular_series_is_no_list_of_births(load, random):
    frame = pd.DataFrame({"month": pd.date_range("1960", periods=500, freq="MS"), "x": random.normal(size=500)})
    assert load(frame.assign(y=np.sin(frame.index / 30) + frame["x"])).split.kind == "time"


def test_a_date_that_says_nothing_changes_nothing(load, random):
    assert load(events(random, lambda day: 0)).split.kind == "random"


def test_short_lived_subjects_stay_whole_in_a_split_by_time(load, random):
    frame = panel(random, subjects=300)
    day = frame["nr"] % 700 + random.integers(0, 20, len(frame))
    frame = frame.assign(
        when=START + pd.to_timedelta(day, "D"), y=(frame["y"] == "yes") + day / 400 + frame["balance"] / 3
    )
    dataset = load(frame)
    assert dataset.split.kind == "time"
    assert_apart(dataset, frame, "nr")


def test_the_options_overrule_the_choice(load, random):
    frame = panel(random).assign(shop=np.arange(600) % 30, step=np.arange(600) // 3 * 1.5)
    frame = pd.concat([frame, frame[:100]])
    assert load.table(frame, split="random").copies is load.table(frame, split="random").groups is None
    assert load(frame, split="copies").split.kind == "copies"
    assert load(frame, group_column="shop").split.column == "shop"
    assert load(frame, time_column="step").split.column == "step"


@pytest.mark.parametrize(
    ("option", "cause"),
    [("time_column", "the last time in 't' holds 93%"), ("group_column", "one group in 't' holds 93%")],
)
def test_a_split_far_from_70_30_stops(load, customers, option, cause):
    with pytest.raises(DataError, match=cause):
        load(customers(rows=600).assign(t=np.minimum(np.arange(600) // 10, 4)), **{option: "t"})


def test_a_run_scores_no_memory_and_says_why_everywhere(bench, random):
    bench.write("loans.csv", panel(random, subjects=300))
    found = json.loads(bench("inspect loans.csv --target y --json").stdout)
    assert found["split"] == {"kind": "group", "column": "nr"}
    run = "run loans.csv --target y --algorithm decision_tree --splits 1 --repeats 0"
    line = "Each of the 300 groups in 'nr' stays on one side of every split, because"
    assert line in bench(f"{run} --out out").stderr
    assert line.replace("'", "&#39;") in (bench.folder / "out/report.html").read_text()
    assert "The split is random, as asked" in bench(f"{run} --split random --out leaky").stderr
    assert bench.results()["score"].item() < 0.6
    assert bench.results("leaky")["score"].item() > 0.8
    assert "No job is left" in bench(f"{run} --out leaky").stderr
    assert "other data or reading options" in bench(f"{run} --split auto --out leaky", status=2).stderr
