"""Where the textbook form of an algorithm would score far below the others."""

import numpy as np
import pytest

from tierbench.algorithms.base import FitContext
from tierbench.algorithms.classical.knn import KNN
from tierbench.algorithms.data import LaterParts, TrainingData
from tierbench.algorithms.statistical.glm import GLM, LOG_LINKED
from tierbench.algorithms.stepwise import epochs

EFFORT = FitContext(seed=0)


@pytest.mark.parametrize("family", LOG_LINKED)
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
    from tierbench.algorithms.advanced.net_training import compiled
    from tierbench.algorithms.advanced.recurrent import STEPS, build_net

    random = np.random.default_rng(0)
    x = random.normal(size=(300, STEPS, 32)).astype(np.float32)
    graphs = (compiled(build_net, cell, 32, 8) for cell in ("LSTM", "GRU"))
    lstm, gru = (graph.predict(graph.initial_state(random, 32).weights, x).std(axis=0).mean() for graph in graphs)
    assert 0.5 < lstm / gru < 2
