"""Where the textbook form of an algorithm would score far below the others."""

import numpy as np
import pandas as pd
import pytest

import tierbench
from tierbench.algorithms.base import FitContext
from tierbench.algorithms.classical.knn import KNN
from tierbench.algorithms.data import LaterParts, TrainingData
from tierbench.algorithms.statistical.glm import GLM
from tierbench.algorithms.stepwise import epochs
from tierbench.algorithms.trend import TREND, split_trend

EFFORT = FitContext(seed=0)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_a_log_link_does_not_run_away_beyond_its_training_rows(family):
    x = np.random.default_rng(0).uniform(size=(500, 2)).astype(np.float32)
    y = np.exp(2 * x.sum(axis=1))
    predict = GLM().fit(TrainingData(x, y, 0), {"family": family, "penalty": 0.01}, EFFORT)
    inside, later, corner = predict(np.array([[0.5, 0.5], [1.5, 0], [1, 1]], dtype=np.float32)).ravel()
    assert [inside, later] == pytest.approx([np.exp(2), np.exp(2)], rel=0.02)
    assert corner == pytest.approx(y.max())


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_identical_neighbours_vote_together(n_classes, weights, parts):
    random = np.random.default_rng(0)
    levels = random.integers(0, 4, 800)
    points = np.eye(4, dtype=np.float32)
    y = np.digitize(levels / 4 + random.normal(size=800), [0, 1][: n_classes - 1]) if n_classes else levels + 0.5
    y = y if n_classes else y + random.normal(size=800)
    part = TrainingData(points[levels], y, n_classes)
    rest = LaterParts(parts - 1, 800 * (parts - 1), lambda: iter([part] * (parts - 1)))
    params = {"features": "equal", "weights": weights, "neighbours": 3}
    predicted = KNN().fit(TrainingData(part.x, y, n_classes, rest=rest), params, EFFORT)(points)
    expected = [part.indicators()[levels == level].mean(axis=0) for level in range(4)]
    np.testing.assert_allclose(predicted, expected, atol=1e-4)


@pytest.mark.parametrize(("rows", "batches"), [(30, [16, 8, 8]), (120, [16, 12, 12]), (400, [40, 40, 40])])
def test_a_net_is_first_judged_after_sixteen_batches(rows, batches):
    steps = epochs(TrainingData(np.zeros((rows, 1)), np.arange(rows), 0), 10, np.random.default_rng(0))
    assert [len(next(steps)[1]) / 10 for _ in batches] == batches


@pytest.mark.xdist_group("graphs")
def test_a_new_lstm_responds_to_its_inputs_about_as_much_as_a_new_gru():
    from tierbench.algorithms.advanced.net_graph import Hyperparameters, compiled
    from tierbench.algorithms.advanced.recurrent import STEPS, build_net

    random, settings = np.random.default_rng(0), Hyperparameters.of(0, 0, 0, 3)
    x = random.normal(size=(300, STEPS, 128)).astype(np.float32)
    graphs = (compiled(build_net, cell, 16, 128, 8) for cell in ("LSTM", "GRU"))
    outputs = (graph.predict(graph.initial_state(random, 128).weights, settings, x) for graph in graphs)
    lstm, gru = (output.std(axis=0).mean() for output in outputs)
    assert 0.5 < lstm / gru < 2


def results_of(table, folder, **options):
    return tierbench.run(table, target="y", splits=1, repeats=0, out=folder, quiet=True, **options).results


@pytest.mark.parametrize("noise_columns", [0, 60])
def test_the_glm_follows_a_bend_even_among_too_many_numbers_to_bend_them_all(tmp_path, noise_columns):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2000, noise_columns + 1))).add_prefix("x")
    table["y"] = table.iloc[:, -1].abs() + random.normal(size=2000) / 2
    # A straight line explains nothing, and the truth leaves 0.41.
    assert results_of(table, tmp_path, algorithm="glm")["score"].item() < 0.55


def test_trees_follow_a_trend_beyond_their_training_rows(tmp_path):
    random, day = np.random.default_rng(0), np.arange(900)
    table = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"), "x": random.normal(size=900)})
    table["y"] = day / 100 + table["x"].abs() + random.normal(size=900) / 2
    results = results_of(table, tmp_path, algorithm=["random_forest", "xgboost"], time_column="day")
    # Trees that stay level after the last training day do worse than the test rows' mean, which scores 1.
    assert results["score"].max() < 0.35


def test_the_trend_is_taken_from_every_part():
    x = np.random.default_rng(0).normal(size=(2, 500, 1)).astype(np.float32)
    later = TrainingData(x[1], 3.0 * x[1, :, 0], 0)
    train = TrainingData(x[0], 3.0 * x[0, :, 0], 0, rest=LaterParts(1, 500, lambda: iter([later])))
    left, trend = split_trend(train, {TREND: True})
    assert [part.y.std() < 0.05 for part in left.parts()] == [True, True]
    assert trend(np.array([[4.0]])) == pytest.approx([12], rel=0.02)
