"""The analyst's questions: is a new model better than the one in use, and what is that worth?"""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from tables import customers, offers, run

import tierbench
from tierbench import TierbenchError

MODELS = ["glm", "svm"]


def truth(table):
    return 2 * table["a"] * table["b"] + table["c"]


def profits(saved, benefit, cost):
    saved = saved.assign(profit=1000 * saved["act"] * (saved["actual"] * benefit - cost), weight=saved.get("weight", 1))
    by_split = saved.groupby(["algorithm", "split"]).apply(lambda own: np.average(own["profit"], weights=own["weight"]))
    return by_split.groupby("algorithm").mean()


@pytest.mark.parametrize(
    ("written", "ranking"),
    [
        (lambda c: c, lambda c: c),
        (lambda c: (600 - 50 * c).round(2), lambda c: c),
        (lambda c: np.where(c > 0, "yes", "no"), lambda c: c > 0),
        (lambda c: (c <= 0).astype(int), lambda c: c > 0),
        (lambda c: pd.cut(c, [-9, -1, 1, 9], labels=["low", "medium", "high"]), lambda c: np.digitize(c, [-1, 1])),
        (lambda c: np.where(c > 0, 1, np.nan), lambda c: c > 0),
        (lambda c: (40 * c + 150).round().astype(int).map("{:03}".format), lambda c: (40 * c + 150).round()),
    ],
    ids=["score", "lower is likelier", "rule", "reversed rule", "grades", "1 or blank", "leading zeros"],
)
def test_the_incumbent_is_scored_on_the_same_rows_and_is_no_feature(tmp_path, written, ranking):
    table = offers()
    study = run(tmp_path, table.assign(now=written(table["c"])), MODELS, incumbent="now")
    results, rows = study.results.set_index("algorithm"), table.iloc[study.predictions(algorithm="svm")["row"]]
    assert results["score"]["incumbent"] == pytest.approx(roc_auc_score(rows["y"], ranking(rows["c"])))
    assert results["n_features"]["glm"] == 3
    assert (study.answer["baseline"], study.answer["recommended"], study.answer["finding"]) == (
        "incumbent",
        "svm",
        "pays",
    )
    assert study.answer["headline"] == "Replace the incumbent with svm: the change pays."
    assert "fitted on these rows" not in (study.folder / "report.html").read_text()


@pytest.mark.parametrize("gap", [np.nan, -99])
def test_a_good_incumbent_is_kept_and_its_gaps_count_as_such_rows_do(tmp_path, gap):
    table = offers()
    # The rows without a score are among the likeliest, so neither 0 nor the median would stand for them.
    study = run(
        tmp_path, table.assign(now=truth(table).where(truth(table) < 2.5, gap)), MODELS, incumbent="now", repeats=1
    )
    rows = table.iloc[study.predictions(algorithm="svm")["row"]]
    assert study.results["score"][0] == pytest.approx(roc_auc_score(rows["y"], truth(rows)), abs=0.005)
    assert study.answer["recommended"] == "incumbent" and study.answer["headline"].startswith("Keep the incumbent")
    assert set(study.status) == {"ok"}
    with pytest.raises(TierbenchError, match="recommends keeping the incumbent"):
        tierbench.train(study, out=tmp_path / "model")


def test_an_incumbent_that_was_fitted_on_these_rows_is_named(tmp_path):
    table = offers()
    x, y = table[["a", "b", "c"]], table["y"]
    remembered = RandomForestClassifier(20, random_state=0).fit(x, y).predict_proba(x)[:, 1]
    assert (
        "fitted on these rows" in run(tmp_path, table.assign(now=remembered), MODELS, incumbent="now").analyze().verdict
    )
    amounts = table.assign(y=table["c"] + np.random.default_rng(1).normal(size=len(table)))
    amounts["now"] = LinearRegression().fit(x, amounts["y"]).predict(x).round(3)
    study = run(tmp_path, amounts, incumbent="now", metric="mae", out=tmp_path / "line")
    assert "looks as though it was fitted on these rows" in (study.folder / "report.html").read_text()
    rows = amounts.iloc[study.predictions(algorithm="glm")["row"]]
    assert study.results["score"][0] == pytest.approx((rows["y"] - rows["now"]).abs().mean())


def test_the_money_is_that_of_a_plain_calculation_and_new_amounts_run_nothing(bench):
    table = offers()
    bench.write("a.csv", table.assign(now=table["c"]))
    command = "run a.csv --target y --incumbent now --algorithm glm --algorithm svm --splits 2 --repeats 0 --out out"
    printed = " ".join(bench(f"{command} --benefit 50 --cost 20").stdout.split())
    answer = json.loads((bench.folder / "out/answer.json").read_text())
    saved = pd.read_csv(bench.write("saved.csv", bench("export out --predictions").stdout))
    earned, money = profits(saved, 50, 20), answer["money"]
    assert saved["act"].equals((saved["probability"] > 0.4).astype(int)) and money["threshold"] == pytest.approx(0.4)
    assert (money["profit"], money["gain"]) == pytest.approx((earned["svm"], earned["svm"] - earned["incumbent"]))
    assert 0 < money["low"] < money["gain"] < money["high"]
    assert answer["headline"].startswith("Replace the incumbent with svm: it earns") and "is above 40.0%" in printed
    page = (bench.folder / "out/report.html").read_text()
    assert "Act on everyone" in page and "Act on no one" in page
    for amounts in ("--benefit 80 --cost 20", ""):
        assert "No job is left" in bench(f"{command} {amounts}").stderr
        assert tierbench.load(bench.folder / "out").answer["money"]["threshold"] == pytest.approx(0.25)


def test_no_model_of_a_study_goes_unpriced_and_a_useless_one_is_called_so(tmp_path):
    table = offers(600).assign(y=np.random.default_rng(3).random(600) < 0.2)
    run(tmp_path, table, ["glm", "knn"])
    with pytest.raises(TierbenchError, match="also has 'knn', which must run again to be priced"):
        run(tmp_path, table, "glm", benefit=10, cost=6)
    study = run(tmp_path, table, ["glm", "knn"], benefit=10, cost=6)
    assert study.answer["headline"].startswith("No model does better than acting on no one.")


def test_no_quantity_is_planned_below_zero(tmp_path):
    table = offers(600)
    table["y"] = np.random.default_rng(1).poisson(np.exp(table["c"]))
    study = run(tmp_path, table, cost_over=5, cost_under=1)
    model = tierbench.train(study, out=tmp_path / "model", quiet=True)
    assert study.predictions()["with_offset"].min() == model.predict(table).min() == 0


def test_the_threshold_owes_nothing_to_the_test_rows(tmp_path):
    table, options = offers().rename(columns={"y": "bought"}), {"target": "y", "cost_over": 1, "cost_under": 4}
    table["y"] = (10 * table["c"] + np.random.default_rng(1).normal(0, 3, len(table))).round(2)
    first = run(tmp_path, table, **options)
    table.loc[first.predictions()["row"], "y"] += 2
    second = run(tmp_path, table, **options, out=tmp_path / "shifted")
    assert first.answer["money"]["offset"] == second.answer["money"]["offset"] == pytest.approx(0.84 * 3, abs=0.35)
    saved = first.predictions()
    excess = saved["with_offset"] - saved["actual"]
    assert first.answer["money"]["profit"] == pytest.approx(-1000 * np.maximum(excess, -4 * excess).mean())


@pytest.mark.parametrize("is_known_before", [True, False])
def test_amounts_in_columns_guide_the_action_only_if_they_are_known_before_it(tmp_path, is_known_before):
    random, table = np.random.default_rng(1), offers()
    table = table.assign(value=random.lognormal(4, 1, 1500).round(1), w=random.integers(1, 4, 1500))
    table["postage"] = random.choice([15, 30], 1500)
    if not is_known_before:
        table["value"] = table["value"].where(table["y"] == 1)
    study = run(tmp_path, table, MODELS, splits=2, benefit="Value", cost="postage", weight="w")
    saved = study.predictions()
    earned = profits(saved, saved["benefit"], saved["cost"])
    assert study.answer["money"]["gain"] == pytest.approx(earned["svm"] - earned["glm"])
    assert set(study.results["n_features"]) == {4 + is_known_before}
    assert (saved["act"] == (saved["probability"] * saved["benefit"] > saved["cost"])).all() == is_known_before
    # Without the value, rows that are no cases must not be told apart by it.
    assert saved.query("actual == 0")["act"].mean() > 0.15


def test_the_recommendation_follows_the_money(tmp_path):
    random, table = np.random.default_rng(1), offers(2500)
    # The few valuable rows follow a rule of their own, which the incumbent knows.
    valuable = random.random(2500) < 0.08
    table["now"] = np.where(valuable, random.choice([0.01, 0.99], 2500), 0.3)
    table["y"] = np.where(valuable, table["now"] > 0.5, table["y"]).astype(int)
    table = table.assign(value=np.where(valuable, 1000, 2), price=np.where(valuable, 400, 1))
    assert run(tmp_path, table, "svm", incumbent="now").answer["recommended"] == "svm"
    priced = run(tmp_path, table, "svm", incumbent="now", benefit="value", cost="price", out=tmp_path / "priced")
    assert priced.answer["recommended"] == "incumbent" and priced.answer["money"]["gain"] < 0 < priced.answer["gain"]


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("binary", {"benefit": 5}, "Give both --benefit and --cost"),
        ("binary", {"benefit": 40, "cost": 50}, "not even a sure case"),
        ("binary", {"benefit": -5, "cost": 1}, "an amount of 0 or more"),
        ("binary", {"benefit": 5, "cost": "visits"}, "cost 'visits' is missing or no number in data row"),
        ("binary", {"benefit": "spent", "cost": 1}, "Did you mean 'spend'"),
        ("binary", {"cost_over": 1, "cost_under": 2}, "are for a numeric target"),
        ("regression", {"benefit": 5, "cost": 1}, "are for a target with two classes"),
        ("multiclass", {"incumbent": "age"}, "for a number or two classes"),
    ],
)
def test_goals_that_do_not_fit_the_table_stop_the_run(tmp_path, task, options, message):
    with pytest.raises(TierbenchError, match=message):
        run(tmp_path, customers(task), **options)


def test_all_datasets_have_an_incumbent_or_none(tmp_path):
    run(tmp_path, customers(), incumbent="age")
    with pytest.raises(TierbenchError, match="'data' would have no incumbent"):
        tierbench.run(offers(), target="y", algorithm="glm", out=tmp_path / "out", quiet=True)
