"""Other metrics than AUC and NMSE, and rows that count for more than others."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from tables import customers, run

import tierbench
from tierbench import TierbenchError
from tierbench.algorithms.base import FitContext, centre
from tierbench.algorithms.builtin import BUILT_IN
from tierbench.algorithms.data import TrainingData
from tierbench.analysis.metrics import METRICS
from tierbench.datasets.sampling.view import DataView

THEIRS = {
    "auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "average_precision": metrics.average_precision_score,
    "nmse": lambda *rows, sample_weight: 1 - metrics.r2_score(*rows, sample_weight=sample_weight),
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
    "rmsle": metrics.root_mean_squared_log_error,
}
PLUGIN = """
    import tierbench
    from sklearn.metrics import d2_pinball_score
    from sklearn.neighbors import KNeighborsRegressor

    tierbench.register_metric("pinball", d2_pinball_score, task="regression", perfect=1)
    tierbench.register("neighbours", tier="classical", regressor=KNeighborsRegressor())
"""


def weighted(table):
    return table.assign(w=np.random.default_rng(5).integers(1, 9, len(table)))


@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, each) for name in METRICS for each in ([0] if METRICS[name].task == "regression" else [2, 3])],
)
def test_a_metric_equals_scikit_learns(name, classes, has_weights):
    random = np.random.default_rng(0)
    actual = random.integers(classes, size=300) if classes else random.lognormal(size=300)
    predicted = (actual + random.random(300)).round(1)
    if classes:
        predicted = np.eye(classes)[actual] + random.integers(1, 5, (300, classes))
        predicted = (predicted / predicted.sum(axis=1, keepdims=True))[:, 1 if classes == 2 else slice(None)]
    weights = random.lognormal(size=300) if has_weights else None
    expected = THEIRS[name](actual, predicted, sample_weight=weights)
    assert METRICS[name].measure(actual, predicted, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "task", "goodness"),
    [
        ("log_loss", "binary", metrics.d2_log_loss_score),
        ("brier", "multiclass", metrics.d2_brier_score),
        ("mae", "regression", metrics.d2_absolute_error_score),
        ("auc", "binary", lambda *rows, **weights: 2 * metrics.roc_auc_score(*rows, **weights) - 1),
    ],
)
def test_a_study_is_scored_by_its_metric_and_weights(tmp_path, name, task, goodness):
    study = run(tmp_path, weighted(customers(task, 500)), ["glm", "svm"], metric=name, weight="w")
    analysed = study.analyze().tables["algorithm_scores"].set_index("algorithm")
    for job in study.results.itertuples():
        saved = study.predictions(algorithm=job.algorithm)
        columns = sorted(saved.filter(like="prediction_")) or "prediction"
        rows, weights = (saved["actual"], saved[columns]), {"sample_weight": saved["weight"]}
        assert (job.metric, job.n_features) == (name, 5)
        assert job.score == pytest.approx(THEIRS[name](*rows, **weights))
        assert analysed["goodness"][job.algorithm] == pytest.approx(goodness(*rows, **weights))
    # The SVM's margins have become probabilities that are about as good as the GLM's.
    assert analysed["goodness"].min() > max(0.3, analysed["goodness"].max() - 0.07)
    assert study.answer["low"] < study.answer["gain"] < study.answer["high"]
    again = tierbench.analyze(study.folder / "results.csv").tables["algorithm_scores"]
    assert list(again["goodness"]) == pytest.approx(list(analysed["goodness"]))


@pytest.mark.parametrize("name", ["mae", "rmsle"])
def test_a_metric_changes_what_is_fitted(tmp_path, name):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=1500).round(3)})
    table["y"] = (20 * np.exp(table["a"] / 4 + random.normal(0, 1.2, 1500))).round(2)
    usual, own = (run(tmp_path, table, out=tmp_path / each, metric=each).predictions() for each in ("nmse", name))
    assert THEIRS[name](own["actual"], own["prediction"]) < 0.92 * THEIRS[name](usual["actual"], usual["prediction"])
    scores = run(tmp_path, table, ["glm", "naive_bayes"], metric=name, ensemble=["stack", "weighted"]).results["score"]
    assert len(scores) == 4 and scores[2:].max() < 1.01 * scores[0]


def test_a_wide_neighbourhood_is_calibrated_on_its_own_scale(tmp_path):
    tuned = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.normal(size=(600, 4)).round(3)).add_prefix("x")
        table["y"] = table["x0"] + table["x1"] / 2 + random.logistic(size=600) > 0.4
        job = run(tmp_path, table, "knn", metric="log_loss", out=tmp_path / str(seed)).results.iloc[0]
        tuned.append(json.loads(job["params"])["neighbours"])
        assert job["score"] < 0.93 * job["chance"]
    assert max(tuned) == 255


@pytest.mark.xdist_group("nets")
@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("entry", BUILT_IN, ids=lambda entry: entry.name)
def test_every_algorithm_follows_the_heavier_rows(entry, n_classes):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(800, 3)).astype(np.float32), np.arange(800) % 2
    algorithm, weights = entry.load(), np.where(y, 1.8, 0.2)
    params = centre(algorithm.space(DataView(None, np.arange(800), y, n_classes)))
    train = TrainingData(x, y if n_classes else y.astype(float), n_classes, weights=weights)
    predicted = algorithm.fit(
        train, params | {"steps": 3} if isinstance(algorithm, tierbench.Stepwise) else params, FitContext(0)
    )(random.normal(size=(300, 3)).astype(np.float32))
    margin_of_a_share = entry.name == "svm" and n_classes
    assert algorithm.takes_weights
    assert predicted.reshape(300, -1)[:, -1].mean() == pytest.approx(0.8 if margin_of_a_share else 0.9, abs=0.09)


def test_a_plugins_metric_is_reported_without_its_code_and_a_model_without_weights_says_so(bench):
    bench.write("mine.py", PLUGIN)
    bench.write("a.csv", weighted(customers("regression")))
    bench(
        "run a.csv --target y --plugin mine.py --metric pinball --weight w --out out --repeats 0 --splits 2",
        *("--algorithm", "glm", "--algorithm", "neighbours"),
    )
    study = tierbench.load(bench.folder / "out")
    saved = study.predictions(algorithm="glm").query("split == 0")
    expected = metrics.d2_pinball_score(saved["actual"], saved["prediction"], sample_weight=saved["weight"])
    assert study.results["score"][0] == pytest.approx(expected)
    assert study.answer["low"] < study.answer["gain"] < min(study.answer["high"], 0)
    assert "Weights were left out of fitting neighbours" in " ".join(bench("report out").stdout.split())
    assert "pass it with --plugin" in bench("train out --out model", status=2).stderr


def test_each_task_takes_its_own_metric_from_a_study_file(bench):
    for task in ("binary", "regression"):
        bench.write(f"{task}.csv", customers(task))
    settings = 'datasets = ["binary.csv", "regression.csv"]\ntarget = "y"\nalgorithms = ["glm"]\nrepeats = 1\n'
    bench.write("study.toml", f'{settings}metric = ["average_precision", "rmse"]')
    assert "goodness" in bench("run --study study.toml --out out").stdout
    assert set(bench.results()["metric"]) == {"average_precision", "rmse"}
    assert "No job is left" in bench("run --study out/study.toml --out out").stderr
    refused = bench("run --study study.toml --metric rmse --out out", status=2).stderr
    assert "5 of its jobs made with another metric for 'binary'" in refused


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ({"w": -2}, {}, "weight 'w' is negative in data row 8"),
        ({"w": None}, {}, "weight 'w' is missing or no number in data row 8"),
        ({"w": "heavy"}, {}, "weight 'w' is missing or no number in data row 8"),
        ({}, {"weight": "plan"}, "weight 'plan' must hold numbers"),
        ({}, {"weight": "y"}, "cannot also be the weight"),
        ({}, {"metric": "logloss"}, "Did you mean 'log_loss'"),
        ({}, {"metric": "brier"}, "is for regression, and the metric brier is not"),
        ({}, {"metric": ["mae", "rmse"]}, "one metric for each task"),
        ({"y": -1}, {"metric": "rmsle", "keep": "y"}, "has -1 in data row 8"),
    ],
)
def test_bad_weights_and_metrics_stop_the_run(tmp_path, cells, options, message):
    table = weighted(customers("regression")).astype(object)
    for name, value in cells.items():
        table.loc[7, name] = value
    with pytest.raises(TierbenchError, match=message):
        run(tmp_path, table, **{"weight": "w"} | options)


def test_rows_of_no_weight_are_left_out(tmp_path):
    study = run(tmp_path, customers().assign(w=np.arange(300) % 3), weight="w")
    assert study.results["n_train"][0] + study.results["n_test"][0] == 200
