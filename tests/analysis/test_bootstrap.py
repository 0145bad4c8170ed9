"""The vectorised measures agree with scikit-learn's on the same weights."""

import numpy as np
import pandas as pd
import pytest
from made_up import one_dataset
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score

from tierbench.analysis.stats import bootstrap as boot
from tierbench.analysis.study import analyze


@pytest.mark.parametrize("classes", [2, 3])
def test_auc_of_each_stratified_draw_equals_scikit_learns(classes: int) -> None:
    rng = np.random.default_rng(0)
    actual = rng.integers(classes, size=80)
    tied = rng.multinomial(8, np.ones(classes) / classes, size=80) / 8
    scores = tied[:, 1] if classes == 2 else tied
    measure = boot.weighted_auc(actual, scores)

    def plain(weights: np.ndarray) -> np.ndarray:
        assert (weights[actual == 1].sum(axis=0) == (actual == 1).sum()).all()
        areas = [roc_auc_score(actual, scores, sample_weight=draw, multi_class="ovr") for draw in weights.T[:5]]
        return np.resize(areas, weights.shape[1])

    draws = boot.bootstrap({"fast": measure, "plain": plain}, actual)

    assert len(draws["fast"]) == boot.DRAWS + 1
    np.testing.assert_allclose(draws["fast"][:6], draws["plain"][:6])


def test_nmse_of_a_draw_equals_one_minus_r2() -> None:
    rng = np.random.default_rng(0)
    actual, predicted = rng.normal(1e6, 1, (2, 50))
    weights = rng.multinomial(50, np.ones(50) / 50, size=4).T

    expected = [1 - r2_score(actual, predicted, sample_weight=draw) for draw in weights.T]
    np.testing.assert_allclose(boot.weighted_nmse(actual, predicted)(weights), expected)


def test_rows_tied_at_the_cut_share_the_top_tenth() -> None:
    actual, once = np.array([1, 1, 0, 0, 0, 1, 1] + [0] * 13), np.ones((20, 1))

    assert boot.caught_in_top(actual, np.array([9, 5, 5, 5, 5] + [0] * 15))(once) == pytest.approx((1 + 1 / 4) / 4)
    assert boot.caught_in_top(actual, np.zeros(20))(once) == pytest.approx(0.1)


def test_the_top_tenth_of_a_draw_is_that_of_its_repeated_rows() -> None:
    rng = np.random.default_rng(0)
    actual, scores = np.arange(1000) % 2, rng.normal(size=1000)
    weights = rng.multinomial(500, np.ones(500) / 500, size=2).T.reshape(-1, 1)
    drawn = np.repeat(np.arange(1000), weights[:, 0])

    expected = actual[drawn[np.argsort(-scores[drawn])[:100]]].sum() / 500
    assert boot.caught_in_top(actual, scores)(weights) == pytest.approx(expected)


def test_side_by_side_gives_the_error_in_the_targets_units() -> None:
    study = one_dataset((0.5, 0.3, 0.2), task="regression", rows=300)
    models = analyze(study.table, predictions=study.predictions).tables["side_by_side"].set_index("algorithm")
    glm = study.predictions("orders", "glm")

    assert set(models.index) == {"glm", "svm", "xgboost", "gru"}
    assert models.loc["glm", "value"] == pytest.approx(mean_absolute_error(glm["actual"], glm["prediction"]))
    assert models.eval("value_low < value < value_high and score_low < score < score_high").all()


def test_multiclass_scores_are_matched_to_their_labels() -> None:
    actual = pd.Series(["b", "c", "a"] * 20)
    perfect = (
        pd.get_dummies(actual, prefix="prediction", dtype=float).iloc[:, ::-1].assign(row=range(60), actual=actual)
    )
    table = one_dataset((1, 1, 1), rows=60).table

    models = analyze(table, predictions=lambda *_: perfect).tables["side_by_side"]

    assert (models[["score", "value"]] == 1).all(axis=None)
