"""Under a true null, the decisive test and the bootstrap reject about 5% of the time.

With SIMULATIONS=2000 in the environment, `make simulations` measures the rates more closely.
"""

import os

import numpy as np
import pandas as pd
import pytest
from made_up import TASKS, auc_draws, nmse_draws, predicted_rows, results, tier_table
from scipy import stats

from tierbench.analysis.inputs.results import check_jobs
from tierbench.analysis.scores.prediction_scan import scan_predictions
from tierbench.analysis.stats import bootstrap as boot
from tierbench.analysis.stats.design import TierPanel
from tierbench.analysis.stats.manova import run_manova

pytestmark = pytest.mark.simulation

RUNS = int(os.environ.get("SIMULATIONS", "200"))
TWO_BY_TWO = [(task, size) for task in TASKS for size in ("small", "medium")]
STUDIES = {
    "balanced": ({(task, size): 10 for task in TASKS for size in ("small", "medium", "large")}, ()),
    "unbalanced": (dict(zip(TWO_BY_TWO, (9, 4, 3, 7), strict=True)), (1, 2, 2, 1)),
    "small": ({("classification", "small"): 8}, ()),
}


def assert_near_five_percent(name: str, rejections: list[bool]) -> None:
    print(f"{name}: {np.mean(rejections):.1%} of {RUNS}")
    assert stats.binom.ppf(0.001, RUNS, 0.045) <= sum(rejections) <= stats.binom.isf(0.001, RUNS, 0.055)


def null_panel(study: str, seed: int) -> TierPanel:
    cells, spread = STUDIES[study]
    table = tier_table(cells, spread=spread, time_step=0, seed=seed)
    rows = table.assign(tier_rank=pd.factorize(table["tier"])[0], log_seconds=np.log(table["seconds"]))
    return TierPanel(rows, tuple(table["tier"].unique()))


@pytest.mark.parametrize(
    ("study", "test"), [("balanced", "Pillai"), ("unbalanced", "sign-flip"), ("small", "sign-flip")]
)
def test_the_decisive_test_holds_its_level(study: str, test: str) -> None:
    effects = [run_manova(null_panel(study, seed), only=["tier"]).effect("tier") for seed in range(RUNS)]

    assert np.mean([effect.decided_by == test for effect in effects]) > 0.9
    assert_near_five_percent(study, [effect.significant for effect in effects])
    print(f"{study}, Pillai alone: {np.mean([effect.p_pillai < 0.05 for effect in effects]):.1%}")


@pytest.mark.parametrize("task", TASKS)
def test_the_bootstrap_holds_its_level_over_three_pairs(task: str) -> None:
    rejections = []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        signal = rng.normal(size=200)
        actual = signal + rng.normal(size=200)
        if task == "classification":
            actual = (actual > 0.5).astype(int)
        measure = nmse_draws if task == "regression" else auc_draws
        draws = [measure(predicted_rows(actual, signal + rng.normal(0, 0.5, 200))) for _ in range(3)]
        rejections.append(any(boot.percentile_interval(draws[i] - draws[i - 1], 3).significant for i in range(3)))

    assert_near_five_percent(f"bootstrap, {task}", rejections)


def line(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return new @ np.linalg.lstsq(x, y)[0]


def neighbours(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return y[np.argpartition(abs(new[:, :1] - x[:, 0]), 3)[:, :3]].mean(axis=1)


@pytest.mark.parametrize(("learner", "splits"), [(line, 2), (neighbours, 3), (neighbours, 10)])
@pytest.mark.parametrize("task", TASKS)
def test_an_interval_over_splits_stays_within_its_level(task: str, learner, splits: int) -> None:
    """One learner is refitted on every split, to each of two sets of columns that are equally good."""
    rejections, naive = [], []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(2, 300, 5))
        y = x[0, :, 0] + x[1, :, 0] + rng.normal(size=300)
        y, measure = (y, nmse_draws) if task == "regression" else (1.0 * (y > 0), auc_draws)
        gaps = []
        for _ in range(splits):
            test, train = np.split(rng.permutation(300), [90])
            one, other = (measure(predicted_rows(y[test], learner(own[train], y[train], own[test]), test)) for own in x)
            gaps.append(one - other)
        rejections.append(boot.percentile_interval(boot.over_splits(np.array(gaps))).significant)
        naive.append(np.array(gaps)[:, 0])

    naive_rate = np.mean(stats.ttest_1samp(naive, 0, axis=1).pvalue < 0.05)
    print(f"{task}, {learner.__name__}, {splits} splits: {np.mean(rejections):.1%}, and a t test {naive_rate:.1%}")
    assert sum(rejections) <= stats.binom.isf(0.001, RUNS, 0.055)
    assert splits < 10 or naive_rate > 0.2


@pytest.mark.parametrize("count", [8, 200])
def test_the_bootstrap_holds_its_level_by_drawing_whole_groups(count: int) -> None:
    groups, rejections = np.arange(2000) % count, {"groups": [], "rows": []}
    jobs = check_jobs(results(2).query("task == 'regression' and tier == 'statistical'")).rows
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        actual, *errors = rng.normal(size=(3, count))[:, groups] + rng.normal(0, 0.2, (3, 2000))
        for unit, found in rejections.items():
            drawn = groups if unit == "groups" else None
            saved = iter([predicted_rows(actual, actual + error / 2, groups=drawn) for error in errors])
            one, other = scan_predictions(jobs, lambda *_, saved=saved: next(saved), resample=True).bootstraps.values()
            found.append(boot.percentile_interval(one.score - other.score).significant)

    assert_near_five_percent(f"{count} groups", rejections["groups"])
    print(f"{count} groups, drawn as rows: {np.mean(rejections['rows']):.1%}")
    assert np.mean(rejections["rows"]) > 0.3
