"""Awkward but ordinary tables work, and nothing leaks into a score."""

import numpy as np
import pandas as pd
import pytest

import tierbench


def awkward_tables(customers):
    random = np.random.default_rng(1)
    rare = customers("multiclass", 200).rename(columns={"age": "age [years] <new>"})
    rare.loc[:2, "y"] = "rare"
    rare.loc[3, "y"] = "once"
    rare["plan"] = np.where(np.arange(200) % 9, rare["plan"], [f"unseen {row}" for row in range(200)])
    rare["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 9000, 200), unit="h")
    rare["comment"] = [" ".join(random.choice(["late", "kind", "very", "rude", "staff", "box"], 9)) for _ in range(200)]
    # Each column is empty or constant in most 20% draws of the rows.
    sparse = pd.DataFrame({"gap": [1.0, 2.0, 3.0] + [np.nan] * 97, "flat": ["b"] * 3 + ["a"] * 97})
    sparse["y"] = random.normal(size=100)
    return {"rare": rare, "sparse": sparse}


def shuffled_tables(customers):
    random = np.random.default_rng(2)
    tables = {}
    for task in ("binary", "regression"):
        table = customers(task, 3000)
        shops = [f"shop {number}" for number in random.integers(0, 1200, 3000)]
        tables[f"shuffled_{task}"] = table.assign(y=random.permutation(table["y"].to_numpy()), shop=shops)
    return tables


def tables_with_other_test_rows(customers, folder):
    table = customers("regression").assign(shop=[f"shop {row % 70}" for row in range(300)])
    split = tierbench.run(table, target="y", splits=1, algorithm="baseline", repeats=0, out=folder, quiet=True)
    after, changed = table.copy(), split.predictions()["row"].unique()[::2]
    after.loc[changed, ["age", "spend", "y"]] *= 1000
    after.loc[changed, ["plan", "shop"]] = "a new level"
    after.loc[changed, "visits"] = np.nan
    return {"before": table, "after": after}


@pytest.fixture(scope="module")
def study(module_bench, customers):
    """All nine algorithms on every table that needs them, so that the nets are compiled once."""
    whole = tables_with_other_test_rows(customers, module_bench.folder / "split")
    no_draws = module_bench.write("study.toml", "[repeat_limits]\n" + "".join(f"{name} = 0\n" for name in whole))
    tables = awkward_tables(customers) | whole
    return tierbench.run(
        tables, target="y", splits=1, study=no_draws, jobs=1, out=module_bench.folder / "out", quiet=True
    )


@pytest.mark.xdist_group("nets")
def test_awkward_columns_and_rare_classes_work_for_every_algorithm(study):
    results = study.results.query("dataset in ['rare', 'sparse']")
    assert len(results) == 90
    assert set(results["status"]) == {"ok"}, results["error"].dropna().tolist()
    assert results.query("dataset == 'rare' and axis == 'full'")["score"].min() > 0.6
    assert results.query("dataset == 'sparse'")["score"].between(0.8, 2).all()


def test_a_draw_with_one_class_is_skipped_and_one_with_a_lone_case_is_left_untuned(tmp_path, customers):
    table = customers(rows=200).assign(y=["yes"] * 4 + ["no"] * 196)
    study = tierbench.run(table, target="y", splits=1, algorithm=["glm", "mlp"], repeats=5, out=tmp_path, quiet=True)
    small = study.results.query("axis == 'rows' and fraction == 0.2")
    assert small["status"].value_counts().to_dict() == {"ok": 6, "skipped": 4}
    assert small["cv_score"].isna().all()
    assert list(small["score"].isna()) == list(small["status"] == "skipped")
    assert not study.failures


@pytest.mark.parametrize(
    "chosen", [{"algorithm": ["glm", "knn", "xgboost"]}, pytest.param({"tier": "all"}, marks=pytest.mark.simulation)]
)
def test_a_shuffled_target_gives_chance_even_beside_many_levels(tmp_path, customers, chosen):
    results = tierbench.run(
        shuffled_tables(customers), target="y", splits=1, repeats=0, out=tmp_path, quiet=True, **chosen
    ).results
    assert set(results["n_features"]) == {6}
    count = len(chosen.get("algorithm", range(9)))
    # The standard error of AUC on 900 test rows is 0.02.
    for column in ("score", "cv_score"):
        assert results.query("metric == 'auc'")[column].between(0.44, 0.56).sum() == count
        assert results.query("metric == 'nmse'")[column].between(0.98, 1.06).sum() == count


def test_a_column_of_18000_levels_is_used(tmp_path):
    random = np.random.default_rng(3)
    shops = random.permutation(np.arange(54_000) % 18_000)
    table = pd.DataFrame({"shop": [f"shop {number}" for number in shops], "noise": random.normal(size=54_000)})
    table["y"] = random.normal(size=18_000)[shops] + random.normal(size=54_000)
    study = tierbench.run(
        table,
        target="y",
        split="random",
        algorithm=["glm", "xgboost"],
        repeats=0,
        memory_limit="300MB",
        out=tmp_path,
        quiet=True,
    )
    assert (study.results["score"] < 0.85).sum() == 2


@pytest.mark.xdist_group("nets")
def test_changing_test_rows_changes_no_fitted_model(study):
    before, after = (study.results.set_index(["dataset", "algorithm"]).loc[name] for name in ("before", "after"))
    pd.testing.assert_frame_equal(after[["cv_score", "params"]], before[["cv_score", "params"]])
    assert (after["score"] != before["score"]).all()
    old, new = (study.predictions(dataset=name) for name in ("before", "after"))
    untouched = old["row"].unique()[1::2]
    old, new = (rows[rows["row"].isin(untouched)] for rows in (old, new))
    assert len(new) == 9 * 45
    assert list(new["prediction"]) == pytest.approx(list(old["prediction"]), rel=1e-6)


def test_a_linear_model_gets_hours_as_categories(tmp_path):
    random = np.random.default_rng(4)
    hours = random.integers(0, 24, 1500)
    demand = np.isin(hours, [8, 17]) * 3 + random.normal(size=1500) / 2
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, 1500) * 24 + hours, unit="h")
    noise = random.normal(size=1500)
    tables = {
        "numbers": pd.DataFrame({"PickupHour": hours, "noise": noise, "y": demand}),
        "fractions": pd.DataFrame({"hour": hours + random.random(1500), "noise": noise, "y": demand}),
        "dates": pd.DataFrame({"picked_up": stamps, "noise": noise, "y": demand}),
    }
    results = tierbench.run(tables, target="y", splits=1, algorithm="glm", repeats=0, out=tmp_path, quiet=True).results
    assert (results["score"] < 0.35).sum() == 3


def test_words_in_free_text_are_used(tmp_path):
    random = np.random.default_rng(5)
    vocabulary = [f"word{number}" for number in range(300)]
    angry = random.random(600) < 0.4
    said = np.where(angry ^ (random.random(600) < 0.1), "refund", "thanks")
    notes = [" ".join([*random.choice(vocabulary, 8), word]) for word in said]
    table = pd.DataFrame({"note": notes, "noise": random.normal(size=600), "y": angry})
    results = tierbench.run(
        table, target="y", splits=1, tier="statistical", repeats=0, out=tmp_path, quiet=True
    ).results
    assert (results["score"] > 0.8).sum() == 2


def test_a_plain_signal_is_found_in_few_rows_and_far_from_zero(tmp_path):
    random = np.random.default_rng(6)
    table = pd.DataFrame(random.normal(size=(300, 2)), columns=["signal", "noise"])
    y = table["signal"] + 0.3 * random.normal(size=300)
    tables = {"near": table.assign(y=y), "above": table.assign(y=y + 1e9), "below": table.assign(y=y - 1e9)}
    results = tierbench.run(
        tables, target="y", splits=1, tier="statistical", repeats=0, out=tmp_path, quiet=True
    ).results
    assert (results["score"] < 0.14).sum() == 6
