import numpy as np
import pandas as pd
import pytest

import tierbench


def assert_sums(values):
    by_row = values.groupby([name for name in ("row", "class") if name in values])
    assert np.allclose(by_row["shap"].sum() + by_row["base"].first(), by_row["prediction"].first(), atol=1e-4)


def test_a_planted_sum_is_recovered_for_the_users_own_columns(bench, order_study, orders):
    done = bench("explain --row 17 --out why", order_study.folder)
    importance, values, reasons = (
        pd.read_csv(bench.folder / "why" / f"{name}.csv") for name in ("importance", "values", "reasons")
    )
    assert list(importance["column"][:3]) == ["weight", "plan", "remark"]
    assert set(importance["column"][3:]) == {"noise", "region", "placed"} and importance["share"][3:].sum() < 0.03
    weights = values[values["column"] == "weight"]
    assert np.polyfit(weights["value"].astype(float), weights["shap"], 1)[0] == pytest.approx(10, abs=0.2)
    plans = values[values["column"] == "plan"].groupby("value")["shap"].mean()
    assert plans["pro"] - plans["basic"] == pytest.approx(25, abs=1)
    assert_sums(values)
    assert_sums(reasons)
    saved = order_study.predictions(algorithm="glm").set_index("row")["prediction"]
    assert np.allclose(values["prediction"], saved[values["row"]])
    assert set(reasons["row"]) == {17} and reasons["prediction"][0] == pytest.approx(orders()["value"][17], abs=4)
    assert "relies most on weight" in done.stdout and "For row 17" in done.stdout
    page = (bench.folder / "why" / "explanation.html").read_text()
    assert page.count("<svg") >= 5 and " src=" not in page


def test_classes_sum_to_their_probabilities_and_redundant_columns_are_found(tmp_path, run, customers):
    table = customers("multiclass", 400).rename(columns={"age": "<script>=age"})
    table = table.assign(cents=table["spend"] * 100 + 0.5, tariff=table["plan"].str.len().astype(str) + "x")
    study = run(tmp_path, table, "y", "xgboost")
    found = tierbench.explain(study, row=3, out=tmp_path / "why", quiet=True)
    assert_sums(found.values)
    scored = tierbench.predict(study, table[3:4], quiet=True)
    assert found.reasons.groupby("class")["prediction"].first().to_dict() == pytest.approx(
        scored.drop(columns="row").iloc[0].to_dict()
    )
    assert found.importance["column"][0] == "<script>=age"
    pairs = {frozenset(pair) for pair in found.redundant[["column", "other"]].to_numpy()}
    assert pairs == {frozenset({"spend", "cents"}), frozenset({"plan", "tariff"})}
    assert "<script>=" not in (tmp_path / "why" / "explanation.html").read_text()


def test_the_few_columns_that_matter_are_found_among_many(tmp_path, run):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(500, 220)).round(2)).add_prefix("c")
    target = 3 * table["c5"] - 2 * table["c110"] + table["c219"] + random.normal(0, 0.3, 500)
    found = tierbench.explain(run(tmp_path, table.assign(y=target), "y"), quiet=True)
    assert list(found.importance["column"][:3]) == ["c5", "c110", "c219"]
    assert len(found.importance) <= 51 and "other columns" in found.importance["column"].iloc[-1]
    assert_sums(found.values)
