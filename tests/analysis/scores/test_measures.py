"""The other measures equal scikit-learn's, and are left empty where they are not defined."""

from itertools import permutations

import numpy as np
import pytest
from made_up import one_dataset, predicted_rows
from sklearn import metrics

from tierbench.analysis.api import analyze
from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.scores.measures import AT_TOP, TopK, classification_measures, regression_measures


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_measures_equal_scikit_learns(classes: int) -> None:
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(classes), 400)
    actual = rng.multinomial(1, chances).argmax(axis=1)
    chances[0] = np.eye(classes)[actual[0] - 1]
    test = predicted_rows(actual, chances[:, 1] if classes == 2 else chances, probabilities=True)

    found = classification_measures(test, TopK(25))

    tops = [(actual == label, chances[:, label] >= np.sort(chances[:, label])[-25]) for label in range(classes)]
    tops = tops[1:] if classes == 2 else tops
    assert found == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(actual, chances.argmax(axis=1)),
            "log_loss": metrics.log_loss(actual, chances),
            "k": 25,
            "precision_at_k": np.mean([metrics.precision_score(*top) for top in tops]),
            "recall_at_k": np.mean([metrics.recall_score(*top) for top in tops]),
            "hit_rate_at_k": 1,
            "lift_at_k": np.mean([metrics.precision_score(*top) / top[0].mean() for top in tops]),
        }
    )


def test_regression_measures_equal_scikit_learns() -> None:
    actual, predicted = np.random.default_rng(0).normal(50, 5, (2, 200))
    error = metrics.mean_absolute_error(actual, predicted)

    assert regression_measures(predicted_rows(actual, predicted)) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(actual, predicted),
            "mae": error,
            "mae_percent_of_range": 100 * error / (actual.max() - actual.min()),
        }
    )


@pytest.mark.parametrize("k", [1, 2, 3, 5, 6])
def test_ties_give_the_mean_over_every_order_of_the_file(k: int) -> None:
    actual, scores = np.array([0, 1, 0, 0, 1, 1]), np.array([9, 5, 5, 5, 5, 0])
    orders = map(np.array, permutations(range(6)))
    hits = np.array([actual[order[np.argsort(-scores[order], kind="stable")[:k]]].sum() for order in orders])

    found = classification_measures(predicted_rows(actual, scores), TopK(k))

    expected = [hits.mean() / k, hits.mean() / 3, np.mean(hits > 0), hits.mean() / k / 0.5]
    assert [found[name] for name in AT_TOP] == pytest.approx(expected)


def test_margins_between_0_and_1_are_not_taken_for_probabilities() -> None:
    binary = classification_measures(predicted_rows([0, 1, 1], [0.2, 0.6, 0.9]), TopK(1))
    several = classification_measures(predicted_rows([0, 1, 2], np.eye(3)), TopK(1))

    assert not {"accuracy", "log_loss"} & set(binary)
    assert (several["accuracy"], "log_loss" in several) == (1, False)


@pytest.mark.parametrize(("top", "k"), [("10%", 30), (0.05, 15), ("7", 7), (1, 1), (5000, 300), ("0.01%", 1)])
def test_k_is_a_share_or_a_count(top: str, k: int) -> None:
    assert TopK.parse(top).n_rows(300) == k


@pytest.mark.parametrize(("top", "k"), [("0.01%", 1), (5000, 300), (0.05, 15)])
def test_the_user_chooses_k(top: str, k: int) -> None:
    study = one_dataset((1, 1, 1), rows=300)
    tables = analyze(study.table.query("algorithm == 'glm'"), predictions=study.predictions, top=top).tables
    glm = tables["measures"].set_index("algorithm").loc["glm"]

    assert glm["k"] == k
    assert tables["side_by_side"].set_index("algorithm").loc["glm", "value"] == pytest.approx(glm["recall_at_k"])


@pytest.mark.parametrize("top", ["0", "-3", "2.5", "150%", "ten", "nan", ""])
def test_a_k_that_means_nothing_is_refused(top: str) -> None:
    with pytest.raises(AnalysisError, match="Top cannot be"):
        TopK.parse(top)
