"""Each shortcut agrees with the plain way of doing the same."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost
from scipy.special import softmax
from sklearn import ensemble, kernel_approximation, linear_model, metrics, naive_bayes, neighbors, svm, tree

from tierbench.algorithms.advanced import boosting
from tierbench.algorithms.base import FitContext, grid
from tierbench.algorithms.classical import random_forest
from tierbench.algorithms.classical.knn import KNN
from tierbench.algorithms.classical.mlp import MLP
from tierbench.algorithms.classical.svm import SVM, nystroem
from tierbench.algorithms.data import Fold, TargetCoding, TrainingData
from tierbench.algorithms.statistical.glm import GLM, LINKS
from tierbench.algorithms.statistical.naive_bayes import NaiveBayes
from tierbench.analysis.measuring import auc
from tierbench.analysis.metrics import metric_for

EFFORT = FitContext(seed=0)


def make_fold(n_classes, seed=0, rows=400):
    random = np.random.default_rng(seed)
    x = random.normal(size=(2 * rows, 6)).astype(np.float32)
    latent = x[:, 0] + x[:, 1] * x[:, 2] / 2 + random.normal(size=2 * rows) / 2
    y = np.digitize(latent, [0, 1][: n_classes - 1]) if n_classes else np.exp(latent / 3)
    coding = TargetCoding(n_classes, np.arange(n_classes))
    return Fold(TrainingData(x[:rows], y[:rows], n_classes), x[rows:], y[rows:], coding, metric_for(n_classes))


def plain(model, fold):
    model.fit(fold.train.x, fold.train.y)
    if not fold.train.n_classes:
        return model.predict(fold.held_out)
    chances = model.predict_proba(fold.held_out)
    return chances[:, 1] if fold.train.n_classes == 2 else chances


def test_auc_equals_scikit_learns_with_ties():
    random = np.random.default_rng(0)
    actual, scores = random.integers(0, 2, 500), random.integers(0, 9, 500)
    assert auc(actual, scores) == pytest.approx(metrics.roc_auc_score(actual, scores))


@pytest.mark.parametrize(
    ("family", "n_classes", "model"),
    [
        ("binomial", 2, lambda penalty: linear_model.LogisticRegression(alpha=penalty, tol=1e-8)),
        ("multinomial", 3, lambda penalty: linear_model.LogisticRegression(alpha=penalty, tol=1e-8)),
        ("gaussian", 0, lambda penalty: linear_model.Ridge(penalty)),
        ("poisson", 0, lambda penalty: linear_model.PoissonRegressor(alpha=penalty / 400, tol=1e-8)),
        ("gamma", 0, lambda penalty: linear_model.GammaRegressor(alpha=penalty / 400, tol=1e-8)),
    ],
)
def test_the_glm_path_equals_separate_fits(family, n_classes, model):
    fold, penalties = make_fold(n_classes), [0.1, 10, 1000]
    path = GLM().predict_many(fold, [{"family": family, "penalty": penalty} for penalty in penalties], EFFORT)
    highest = np.inf
    if LINKS[family] == "log":
        x, highest = fold.train.x, fold.train.y.max()
        fold = replace(fold, held_out=fold.held_out.clip(x.min(axis=0), x.max(axis=0)))
    for penalty, predicted in zip(penalties, path, strict=True):
        np.testing.assert_allclose(predicted.squeeze(), plain(model(penalty), fold).clip(max=highest), atol=0.01)


@pytest.mark.parametrize(("family", "n_classes"), [("gaussian", 0), ("binomial", 2), ("multinomial", 3)])
def test_the_glm_with_more_features_than_rows_equals_scikit_learns(family, n_classes):
    narrow = make_fold(n_classes, rows=60)
    noise = np.random.default_rng(1).normal(size=(120, 150)).astype(np.float32)
    x, held_out = np.hstack([narrow.train.x, noise[:60]]), np.hstack([narrow.held_out, noise[60:]])
    x[1] = x[0]
    fold = replace(narrow, train=TrainingData(x, narrow.train.y, n_classes), held_out=held_out)
    predicted = GLM().fit(fold.train, {"family": family, "penalty": 3}, EFFORT)(held_out)
    model = linear_model.LogisticRegression(alpha=3, tol=1e-8) if n_classes else linear_model.Ridge(3)
    np.testing.assert_allclose(predicted.squeeze(), plain(model, fold), atol=0.01)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_one_neighbour_query_equals_one_for_each_k(n_classes):
    fold = make_fold(n_classes)
    candidates = grid({"features": ["equal"], "neighbours": [3, 31], "weights": ["uniform", "distance"]})
    model = neighbors.KNeighborsClassifier if n_classes else neighbors.KNeighborsRegressor
    for params, predicted in zip(candidates, KNN().predict_many(fold, candidates, EFFORT), strict=True):
        expected = plain(model(params["neighbours"], weights=params["weights"]), fold)
        np.testing.assert_allclose(predicted.squeeze(), expected, atol=1e-4)


def test_naive_bayes_equals_scikit_learns_on_categories():
    random = np.random.default_rng(0)
    x = random.integers(0, 4, (6000, 3)).astype(np.float32)
    y = np.digitize(x[:, 0] - x[:, 1] + 2 * random.normal(size=6000), [-1, 1])
    predicted = NaiveBayes().fit(TrainingData(x, y, 3), {"smoothing": 0, "temperature": 1}, EFFORT)(x)
    np.testing.assert_allclose(predicted, naive_bayes.CategoricalNB(alpha=1 / 3).fit(x, y).predict_proba(x), atol=0.005)


def test_naive_bayes_with_normal_curves_agrees_with_scikit_learns():
    fold = make_fold(2, rows=3000)
    predicted = NaiveBayes().fit(fold.train, {"smoothing": "normal", "temperature": 1}, EFFORT)(fold.held_out)
    assert np.abs(predicted[:, 1] - plain(naive_bayes.GaussianNB(), fold)).mean() < 0.02


def test_nystroem_features_give_scikit_learns_kernel():
    x = make_fold(0).train.x
    theirs = kernel_approximation.Nystroem(gamma=0.2, n_components=80, random_state=0).fit(x)
    ours, expected = nystroem(theirs.components_, 0.2)(x), theirs.transform(x)
    np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=0.005)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_svm_path_equals_liblinear_on_the_exact_kernel(n_classes):
    fold, strengths = make_fold(n_classes), [0.1, 1, 10]
    embed = nystroem(fold.train.x, 0.5 / fold.train.x.var(axis=0).sum())
    path = SVM().predict_many(fold, [{"gamma": 0.5, "C": strength} for strength in strengths], EFFORT)
    for strength, predicted in zip(strengths, path, strict=True):
        # liblinear does not halve its loss, and penalises the intercept unless that is scaled up.
        model = svm.LinearSVC(C=strength / 2, dual=False, intercept_scaling=100, tol=1e-9)
        expected = model.fit(embed(fold.train.x), fold.train.y).decision_function(embed(fold.held_out))
        np.testing.assert_allclose(predicted.squeeze(), expected, atol=0.02)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_approximate_svm_scores_like_the_exact_one(n_classes):
    fold = make_fold(n_classes, rows=2000)
    exact = (svm.SVC if n_classes else svm.SVR)(gamma=0.5 / 6).fit(fold.train.x, fold.train.y)
    expected = fold.skill((exact.decision_function if n_classes else exact.predict)(fold.held_out))
    predicted = SVM().fit(fold.train, {"gamma": 0.5, "C": 1}, EFFORT)(fold.held_out)
    assert fold.skill(predicted) == pytest.approx(expected, abs=0.015)


def test_a_tree_cut_back_equals_one_grown_small():
    fold, sizes = make_fold(0), [2, 20, 90]
    # With one feature no tie is broken at random.
    x, held_out = fold.train.x[:, :1], fold.held_out[:, :1]
    cut = random_forest.predict_pruned(tree.DecisionTreeRegressor().fit(x, fold.train.y).tree_, held_out, sizes)
    for size, predicted in zip(sizes, cut, strict=True):
        grown = tree.DecisionTreeRegressor(min_samples_split=size).fit(x, fold.train.y)
        np.testing.assert_allclose(predicted[:, 0], grown.predict(held_out))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_forest_agrees_with_scikit_learns(n_classes):
    fold = make_fold(n_classes)
    kind = ensemble.RandomForestClassifier if n_classes else ensemble.RandomForestRegressor
    expected = plain(kind(200, max_features=2, min_samples_split=10, random_state=0), fold)
    predicted = random_forest.RandomForest().fit(fold.train, {"breadth": 1, "min_samples_split": 10}, EFFORT)
    assert np.corrcoef(predicted(fold.held_out).ravel(), expected.ravel())[0, 1] > 0.99


def test_boosting_in_steps_equals_one_call_of_xgboost():
    fold, params = make_fold(2), {"max_depth": 4, "min_child_weight": 1, "colsample_bynode": 0.8}
    learner = boosting.XGBoost().learn(fold.train, params, EFFORT)
    stepped = [next(learner)(fold.held_out) for _ in range(3)]
    matrix = xgboost.DMatrix(fold.train.x, fold.train.y)
    booster = xgboost.train(
        boosting.XGBoost().settings(fold.train, params, EFFORT), matrix, 3 * boosting.ROUNDS_PER_STEP
    )
    np.testing.assert_allclose(stepped[-1], booster.predict(xgboost.DMatrix(fold.held_out)), atol=1e-5)


@pytest.mark.parametrize("algorithm", [boosting.XGBoost(), MLP()], ids=type)
def test_stopping_early_does_not_flatter_the_cv_score(algorithm):
    folds = [make_fold(2, seed, rows=150) for seed in range(3)]
    params = {"max_depth": 6, "min_child_weight": 1, "colsample_bynode": 0.8, "layers": (64,), "alpha": 0.03}
    (trial,) = algorithm.evaluate(folds, [params], EFFORT)
    refits = [fold.skill(algorithm.fit(fold.train, trial.params, EFFORT)(fold.held_out)) for fold in folds]
    assert np.mean(refits) - 0.02 < trial.skill <= np.mean(refits)


@pytest.mark.xdist_group("graphs")
@pytest.mark.parametrize(("cell", "layers"), [("GRU", 3), ("LSTM", 5)])
def test_the_compiled_graph_trains_like_keras(cell, layers):
    import keras

    from tierbench.algorithms.advanced import net_graph as nets
    from tierbench.algorithms.advanced.recurrent import STEPS, build_net

    graph, random = nets.compiled(build_net, cell, 16, 128, 8), np.random.default_rng(0)
    x = random.normal(size=(7 * nets.BATCH, STEPS, 128)).astype(np.float32)
    y = np.digitize(x[:, 0, 0], [-0.5, 0.5]).astype(np.float32)
    start, settings = graph.initial_state(random, 128), nets.Hyperparameters.of(0.01, 0.2, 3, layers)
    trained = graph.train(start, settings, x, y)

    models, (first, repeated, last) = [], graph.split(start.weights)
    for position, weights in [(0, first), *((1, each) for each in repeated[:layers]), (2, last)]:
        models.append(build_net(cell, 16, 128, 8)[position])
        models[-1].set_weights(nets.Block(models[-1]).unpack(weights))
    stock = keras.Sequential([*models, keras.layers.Lambda(lambda output: output[:, :3])])
    optimiser = keras.optimizers.AdamW(0.01, weight_decay=0.2, beta_2=0.99, epsilon=1e-8)
    stock.compile(optimiser, keras.losses.SparseCategoricalCrossentropy(from_logits=True), run_eagerly=True)
    stock.fit(x, y, batch_size=nets.BATCH, shuffle=False, verbose=0)

    before, after = (softmax(graph.predict(state.weights, settings, x)[:, :3], axis=1) for state in (start, trained))
    assert np.abs(after - before).max() > 0.1
    np.testing.assert_allclose(after, softmax(stock(x), axis=1), atol=0.01)


@pytest.mark.xdist_group("graphs")
def test_a_long_training_averages_only_its_recent_weights():
    from tierbench.algorithms.advanced import net_graph as nets
    from tierbench.algorithms.advanced.recurrent import build_net

    graph = nets.compiled(build_net, "GRU", 16, 128, 8)
    start = graph.initial_state(np.random.default_rng(0), 32)
    late = start._replace(updates=start.updates + 100_000, average=0 * start.weights)
    x = np.zeros((5 * nets.BATCH, *graph.row_shape), dtype=np.float32)
    trained = graph.train(late, nets.Hyperparameters.of(0, 0, 0, 3), x, x[:, 0, 0])
    np.testing.assert_allclose(trained.average, start.weights * (1 - 0.998**5), rtol=1e-3)
