"""A model to ship: one file, which needs nothing else and runs no code."""

import io
import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import tables
from sklearn.metrics import get_scorer, r2_score, roc_auc_score

import tierbench
from tierbench import TierbenchError
from tierbench.model.file import ARRAYS, DOCUMENT, FORMAT_VERSION

STORED = Path(__file__).with_name("formats")
PLUGIN = """
    import tierbench
    from sklearn.base import BaseEstimator
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import Ridge

    class Mean(BaseEstimator):
        def fit(self, x, y):
            self.mean_ = y.mean()
        def predict(self, x):
            return x[:, 0] * 0 + self.mean_

    class Zero(tierbench.Algorithm):
        def space(self, data):
            return {}
        def fit(self, train, params, context):
            return lambda x: x[:, 0] * 0

    tierbench.register("ridge", tier="classical", regressor=Ridge())
    tierbench.register("trees", tier="classical", regressor=ExtraTreesRegressor(20))
    tierbench.register("mean", tier="classical", regressor=Mean())
    tierbench.register("zero", tier="classical", algorithm=Zero())
"""


@pytest.fixture(scope="module")
def order_model(order_study, tmp_path_factory):
    tierbench.train(order_study, out=(path := tmp_path_factory.mktemp("model") / "orders.model"), quiet=True)
    return path


def rewritten(path, copy, change):
    with ZipFile(path) as old, ZipFile(copy, "w") as new:
        new.writestr(DOCUMENT, change(old.read(DOCUMENT).decode()))
        new.writestr(ARRAYS, old.read(ARRAYS))
    return copy


def test_the_file_alone_scores_rows_and_finds_drift_without_a_model_library(bench, order_model, orders):
    new = orders(200, seed=1)
    bench.write("new.csv", new.drop(columns="value").assign(noise=new["noise"] + 2))
    elsewhere = {"TIERBENCH_CACHE": str(bench.folder / "empty"), "PYTHONPROFILEIMPORTTIME": "1"}
    done = bench("predict", shutil.copy(order_model, bench.folder), "new.csv", env=elsewhere, fresh=True)
    scored = pd.read_csv(io.StringIO(done.stdout), dtype={"order_id": str})
    assert scored["order_id"].equals(new["order_id"]) and (scored["value"] - new["value"]).abs().mean() < 2
    assert "1 column drifted" in done.stderr and "  noise: " in done.stderr
    assert "tensorflow" not in done.stderr and "xgboost" not in done.stderr
    model = tierbench.load_model(order_model)
    assert model.predict(new.assign(noise=new["noise"] + 2)) == pytest.approx(scored["value"])
    assert model.predict(new[3:4]) == pytest.approx(model.predict(new)[3:4])
    assert "would be lost" in bench("predict", order_model, "new.csv", "--out", order_model, status=2).stderr


def test_it_learns_from_all_rows_and_holds_none_unless_it_says_so(bench, orders):
    table = orders().rename(columns={"value": "y"})
    tables.run(bench.folder, table, ["glm", "knn"])
    said = {name: bench(f"train out --algorithm {name} --out {name}").stderr for name in ("glm", "knn")}
    assert "on all 600 rows" in said["glm"] and "holds them" not in said["glm"] and "holds them" in said["knn"]
    with ZipFile(bench.folder / "glm") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(text.encode() in content for text in [*table["remark"], *table["order_id"] + '"', str(bench.folder)])
    assert table["weight"][:3].to_numpy().tobytes() not in content
    assert "would be lost" in bench("train out --out train.csv", status=2).stderr


@pytest.mark.parametrize("labels", [("yes", "no"), (1, 0), (True, False), ("bad", "good")])
def test_classes_are_as_scikit_learn_expects_and_prices_decide_the_class(tmp_path, labels):
    table, new = (each.assign(y=np.where(each["y"], *labels)) for each in (tables.offers(600), tables.offers(400, 1)))
    study = tables.run(tmp_path, table, "svm", benefit=10, cost=2)
    model = tierbench.train(study, out=tmp_path / "model", quiet=True)
    assert list(model.classes_) == sorted(labels) and model.threshold_ == pytest.approx(0.2)
    chances = model.predict_proba(new)
    assert get_scorer("roc_auc")(model, new, new["y"]) == roc_auc_score(new["y"], chances[:, 1]) > 0.8
    acts = chances[:, list(model.classes_).index(labels[0])] > 0.2
    assert list(model.predict(new)) == list(np.where(acts, *labels))
    assert list(tierbench.predict(tmp_path / "model", new, quiet=True)["act"]) == list(acts)


@pytest.mark.xdist_group("nets")
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("ensemble", ["average:statistical", "weighted:classical", "stack:advanced"])
def test_every_algorithm_ships(built_in_study, tmp_path, task, ensemble):
    """Training itself checks that the file predicts as the libraries' own models do."""
    options = {"dataset": f"customers_{task}", "algorithm": ensemble, "out": tmp_path / "model", "quiet": True}
    model, new = tierbench.train(built_in_study, **options), tables.customers(task, seed=1)
    if task == "regression":
        assert r2_score(new["y"], model.predict(new)) > 0.6
    else:
        assert get_scorer("roc_auc_ovr")(model, new, new["y"]) > 0.85


def test_a_trend_a_selection_and_an_index_ship_too(bench):
    table = tables.customers("regression", 900).assign(day=pd.date_range("2020-01-01", periods=900))
    table["y"] += np.arange(900)
    bench.write("small.toml", "tuning_rows = 200")
    options = {"time_column": "day", "features": "screen", "study": bench.folder / "small.toml"}
    study = tables.run(bench.folder, table, ["knn", "random_forest", "xgboost"], **options)
    later = table[-100:].assign(day=table["day"][-100:] + pd.Timedelta(days=100))
    for name in ("random_forest", "xgboost", "knn"):
        model = tierbench.train(study, algorithm=name, out=bench.folder / "model", quiet=True)
        rise = (model.predict(later[model.feature_names_in_]) - model.predict(table[-100:])).mean()
        assert "region" not in model.feature_names_in_
        assert rise == pytest.approx(0 if name == "knn" else 100, abs=50)


def test_a_scikit_learn_plugin_ships_and_a_plugins_own_code_does_not(bench):
    bench.write("mine.py", PLUGIN)
    table = tables.customers("regression")
    tables.run(bench.folder, table, ["ridge", "trees", "mean", "zero"], plugin=bench.folder / "mine.py")
    bench("train out --plugin mine.py --algorithm trees --out model")
    bench("train out --plugin mine.py --algorithm ridge --out model")
    for name in ("mean", "zero"):
        refused = bench(f"train out --plugin mine.py --algorithm {name} --out model", status=2)
        assert "cannot be saved" in refused.stderr
    assert r2_score(table["y"], tierbench.load_model(bench.folder / "model").predict(table)) > 0.7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"Scorer"', '"subprocess:Popen"'), "is damaged"),
        (lambda text: text.replace('"<f8"', '"|O"'), "is damaged"),
        (lambda text: text[:-20], "is damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format": 99}), "has format 99"),
    ],
)
def test_a_file_that_is_not_a_model_of_this_release_is_refused(order_model, tmp_path, change, message):
    with pytest.raises(TierbenchError, match=message):
        tierbench.load_model(rewritten(order_model, tmp_path / "changed", change))
    (tmp_path / "cut").write_bytes(order_model.read_bytes()[:-100])
    with pytest.raises(TierbenchError, match="not a whole model file"):
        tierbench.load_model(tmp_path / "cut")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_files_of_every_format_predict_as_they_did(version):
    """They were trained on the tables of these tests, and are never made again."""
    folder, models = STORED / str(version), sorted((STORED / str(version)).glob("*.model"))
    assert models
    for path in models:
        scored = tierbench.predict(path, folder / "rows.csv", quiet=True)
        pd.testing.assert_frame_equal(scored, pd.read_csv(path.with_suffix(".csv")), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("has_rows", [True, False])
def test_a_file_is_explained_on_given_or_made_up_rows(bench, order_model, orders, has_rows):
    new = orders(300, seed=1)
    bench.write("new.csv", new)
    done = bench("explain --out why", order_model, *["--data", "new.csv", "--row", 7] * has_rows)
    importance, reasons, bins = (
        pd.read_csv(bench.folder / f"why/{name}.csv") for name in ("importance", "reasons", "calibration")
    )
    assert list(importance["column"][:3]) == ["weight", "plan", "remark"]
    assert reasons["base"][0] + reasons["shap"].sum() == pytest.approx(reasons["prediction"][0])
    assert ("made up" in done.stderr) != has_rows
    if has_rows:
        assert reasons["prediction"][0] == pytest.approx(tierbench.load_model(order_model).predict(new)[7])
    assert bins["rows"].sum() == 600 and np.allclose(bins["predicted"], bins["actual"], atol=1)
    assert "Mean outcome" in (bench.folder / "why/explanation.html").read_text()


def test_an_ensemble_is_explained(tmp_path):
    study = tables.run(tmp_path, tables.customers(rows=400), ["glm", "naive_bayes"], ensemble="stack")
    found = tierbench.explain(study, algorithm="stack:statistical", row=3, out=tmp_path / "why", quiet=True)
    scored = tierbench.predict(study, tables.customers(rows=400)[3:4], algorithm="stack:statistical", quiet=True)
    assert found.reasons["base"][0] + found.reasons["shap"].sum() == pytest.approx(scored["y"].item())
    assert found.importance["column"][0] == "age" and "of glm and naive_bayes" in found.model
    assert found.calibration["rows"].sum() == 120 and found.calibration.corr()["predicted"]["actual"] > 0.9
