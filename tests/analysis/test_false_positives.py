"""Under a true null, the decisive test and the bootstrap reject about 5% of the time.

SIMULATIONS=2000 pytest -s tests/analysis/test_false_positives.py measures the rates more closely.
"""

import os

import numpy as np
import pandas as pd
import pytest
from made_up import TASKS, tier_table
from scipy import stats

from tierbench.analysis.scores import Panel
from tierbench.analysis.stats import bootstrap as boot
from tierbench.analysis.stats.manova import run_manova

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


def null_panel(study: str, seed: int) -> Panel:
    cells, spread = STUDIES[study]
    table = tier_table(cells, spread=spread, time_step=0, seed=seed)
    rows = table.assign(tier_rank=pd.factorize(table["tier"])[0], log_seconds=np.log(table["seconds"]))
    return Panel(rows, tuple(table["tier"].unique()))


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
        measure, strata = (boot.weighted_nmse, 0 * actual) if task == "regression" else (boot.weighted_auc, actual)
        models = {model: measure(actual, signal + rng.normal(0, 0.5, 200)) for model in range(3)}
        draws = boot.bootstrap(models, strata)
        rejections.append(
            any(boot.percentile_interval(draws[i] - draws[i - 1 if i else 2], 3).significant for i in models)
        )

    assert_near_five_percent(f"bootstrap, {task}", rejections)
