import numpy as np
import pytest
from scipy.special import expit, softmax

from tierbench.algorithms.calibration import Calibration


def calibrate(scores, actual):
    return Calibration.fit(scores, actual, scores)(scores)


@pytest.mark.parametrize(
    "distort",
    [lambda odds: odds / 4 + 1, lambda odds: expit(6 * odds), lambda odds: 0.3 + expit(odds) / 5, expit],
    ids=["margins", "overconfident", "timid", "right"],
)
def test_binary_scores_become_the_true_probabilities_in_the_same_order(distort):
    random = np.random.default_rng(0)
    odds = np.sort(random.normal(-1, 1.5, 4000))
    calibrated = calibrate(distort(odds), (random.random(4000) < expit(odds)).astype(int))
    assert np.abs(calibrated - expit(odds)).mean() < 0.02
    assert (np.diff(calibrated) >= 0).all()


@pytest.mark.parametrize("distort", [lambda odds: odds / 3 - 1, lambda odds: softmax(4 * odds, axis=1)])
def test_multiclass_scores_become_the_true_probabilities(distort):
    random = np.random.default_rng(0)
    odds = random.normal([0, 0.5, -1], 1, (4000, 3))
    calibrated = calibrate(distort(odds), (odds + random.gumbel(size=odds.shape)).argmax(axis=1))
    assert np.abs(calibrated - softmax(odds, axis=1)).mean() < 0.025
    assert np.allclose(calibrated.sum(axis=1), 1)


def test_a_few_separable_rows_do_not_give_certainty():
    actual = np.arange(20) % 2
    assert calibrate(actual.astype(float), actual)[:2] == pytest.approx([1 / 12, 11 / 12], 0.01)


def test_a_final_model_that_is_more_confident_than_its_folds_is_scaled_back():
    random = np.random.default_rng(0)
    odds = random.normal(-1, 1.5, 4000)
    actual = (random.random(4000) < expit(odds)).astype(int)
    bolder = Calibration.fit(expit(odds / 3), actual, expit(odds / 2))
    remembering = Calibration.fit(expit(odds), actual, expit(odds + 6 * actual - 3))
    assert np.abs(bolder(expit(odds / 2)) - expit(odds)).mean() < 0.02
    assert np.abs(remembering(expit(odds)) - expit(odds)).mean() < 0.02


def test_a_constant_model_gives_the_share_of_the_class():
    for seed in range(10):
        random = np.random.default_rng(seed)
        actual, by_fold = (random.random(100) < 0.3).astype(int), np.repeat(random.normal(0.3, 0.01, 4), 25)
        constant = np.full(100, actual.mean())
        assert np.allclose(Calibration.fit(by_fold, actual, constant)(constant), actual.mean(), atol=0.01)
