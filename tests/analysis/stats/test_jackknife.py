"""The quick jackknife agrees with a plain bootstrap that resamples rows and calls scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from made_up import one_dataset, predicted_rows
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score
from sklearn.utils import resample

from tierbench.analysis.api import analyze
from tierbench.analysis.inputs.predictions import SavedPredictions
from tierbench.analysis.metrics import AUC, NMSE
from tierbench.analysis.stats import jackknife

auc_replicates, nmse_replicates = (
    lambda test, metric=metric: jackknife.score_replicates(test, metric)[0] for metric in (AUC, NMSE)
)


def plain_recall(actual: np.ndarray, scores: np.ndarray) -> float:
    return actual[np.argsort(-scores)[:150]].sum() / actual.sum()


@pytest.fixture(params=["auc", "multiclass auc", "recall", "accuracy", "nmse"])
def case(request: pytest.FixtureRequest):
    """Give the quick replicates, the plain measure, its rows, and their strata."""
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 1500, p=[0.6, 0.15, 0.25])
    logits = np.exp(np.eye(3)[labels] + rng.normal(size=(1500, 3)))
    chances, binary, amounts = logits / logits.sum(axis=1, keepdims=True), labels == 1, rng.normal(1e6, 1, 1500)
    actual, scores, quick, plain = {
        "auc": (binary, chances[:, 1].round(1), auc_replicates, roc_auc_score),
        "multiclass auc": (labels, chances, auc_replicates, lambda *rows: roc_auc_score(*rows, multi_class="ovr")),
        "recall": (binary, chances[:, 1], lambda test: jackknife.recall_replicates(test, 150), plain_recall),
        "accuracy": (
            *(labels, chances),
            lambda test: jackknife.accuracy_replicates(test, chances.argmax(axis=1) == labels),
            lambda actual, scores: np.mean(scores.argmax(axis=1) == actual),
        ),
        "nmse": (amounts, amounts + rng.normal(0, 0.5, 1500), nmse_replicates, lambda *rows: 1 - r2_score(*rows)),
    }[request.param]
    return quick(predicted_rows(actual, scores)), plain, (actual, scores), None if request.param == "nmse" else actual


def test_the_first_replicate_is_the_measure_itself(case) -> None:
    replicates, plain, rows, _ = case

    assert len(replicates) == jackknife.BLOCKS + 1
    assert replicates[0] == pytest.approx(plain(*rows))


@pytest.mark.simulation
def test_the_replicates_have_the_spread_of_a_plain_stratified_bootstrap(case) -> None:
    replicates, plain, rows, strata = case

    expected = [plain(*resample(*rows, stratify=strata, random_state=seed)) for seed in range(300)]

    assert np.linalg.norm(replicates[1:] - replicates[0]) == pytest.approx(np.std(expected), rel=0.15)


def test_the_order_of_the_rows_changes_no_replicate() -> None:
    rng = np.random.default_rng(0)
    actual, scores, order = rng.integers(2, size=500), rng.integers(5, size=500), rng.permutation(500)
    plain, shuffled = predicted_rows(actual, scores), predicted_rows(actual[order], scores[order], order)

    np.testing.assert_allclose(auc_replicates(plain), auc_replicates(shuffled))
    np.testing.assert_allclose(jackknife.recall_replicates(plain, 50), jackknife.recall_replicates(shuffled, 50))


def test_side_by_side_gives_the_error_in_the_targets_units() -> None:
    study = one_dataset((0.5, 0.3, 0.2), task="regression", rows=300)
    models = analyze(study.table, predictions=study.predictions).tables["side_by_side"].set_index("algorithm")
    glm = study.predictions("orders", "glm", 0)

    assert set(models.index) == {"glm", "svm", "xgboost", "gru"}
    assert models.loc["glm", "value"] == pytest.approx(mean_absolute_error(glm.actual, glm.scores))
    assert models.eval("value_low < value < value_high and score_low < score < score_high").all()


def test_multiclass_scores_are_matched_to_their_labels() -> None:
    actual = pd.Series(["b", "c", "a"] * 20)
    perfect = (
        pd.get_dummies(actual, prefix="prediction", dtype=float).iloc[:, ::-1].assign(row=range(60), actual=actual)
    )
    table = one_dataset((1, 1, 1), rows=60).table

    models = analyze(table, predictions=lambda *_: SavedPredictions.from_frame(perfect)).tables["side_by_side"]

    assert (models[["score", "value"]] == 1).all(axis=None)
