"""Under a true null, the decisive test rejects about 5% of the time.

With SIMULATIONS=2000 in the environment, `make simulations` measures the rates more closely.
"""

import os

import numpy as np
import pandas as pd
import pytest
from made_up import TASKS, tier_table
from scipy import stats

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
