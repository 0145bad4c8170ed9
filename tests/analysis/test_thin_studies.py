"""With little or damaged evidence, the analysis gives what is valid and says what it left out."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import context_for, failing, one_dataset, results, tier_table
from rich.console import Console

from tierbench.analysis.api import analyze
from tierbench.analysis.report.terminal import leaderboard, summary

ONE_CELL = {("regression", "small"): 8}
CASES: dict[str, tuple[Callable[[], pd.DataFrame], str]] = {
    "one dataset without predictions": (lambda: results(1), "there is no interval"),
    "five datasets": (lambda: results(5), "a test needs 1 more dataset"),
    "one tier": (lambda: results(6).query("tier == 'classical'"), "nothing to compare"),
    "all failed": (lambda: failing(results(2), "seconds > 0"), "Every job failed"),
    "a tier failed": (lambda: failing(results(7), "tier == 'statistical'", "timeout"), "statistical 14 of 14"),
    "a tier skipped": (lambda: failing(results(2), "tier == 'advanced'", "skipped"), "advanced tier is left out"),
    "all skipped": (lambda: failing(results(1), "seconds > 0", "skipped"), "no verdict yet"),
    "unfinished": (lambda: results(3).iloc[:-2], "some jobs have not run: data_02"),
    "unfinished draws": (lambda: results(1, repeats=1).iloc[:-1], "have not run: 1 draw"),
    "no cross-validation": (lambda: results(1).assign(cv_score=np.nan), "no cross-validation scores"),
    "no skill": (lambda: results(4).query("metric == 'nmse'").assign(score=np.inf), "better than chance"),
    "constant goodness": (lambda: tier_table(ONE_CELL).assign(goodness=0.5), "Goodness is dropped from every test"),
    "all constant": (lambda: tier_table(ONE_CELL).assign(goodness=0.5, seconds=0), "Tier cannot be tested"),
    "too many tiers": (lambda: tier_table(ONE_CELL, (0,) * 5), "only the sign-flip test"),
    "mixed machines": (lambda: results(1).assign(machine=[*"aaaabbbbb"]), "2 types of machine"),
    "capped rows": (lambda: results(1).assign(rows_used=[500] + [700] * 8), "Only 500 of the 700"),
    "a capped winner": (lambda: results(1).assign(rows_used=[500] + [700] * 8), "rows was used by glm."),
    "tuned on a sample": (lambda: results(1).assign(tuned_on=100), "A sample of 100 of the 700"),
    "an unfinished split": (lambda: pd.concat([results(1), results(1).assign(split=1)[:-1]]), "not run: 1 split"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_report_says_what_is_missing(case: str, tmp_path: Path) -> None:
    make, expected = CASES[case]
    analysis, console = analyze(make()), Console(width=80, record=True)
    console.print(leaderboard(make()), summary(analysis.findings, analysis.answer))
    page = analysis.write(tmp_path).read_text(encoding="utf-8")
    text = re.sub("<[^>]+>", " ", page[page.index("<body>") : page.index("<script>")])

    assert expected in text
    assert not re.search(r"\b(nan|inf|None)\b", text + console.export_text())
    assert ("manova" in analysis.tables) == (make()["dataset"].nunique() >= 6 and case != "one tier")


@pytest.mark.parametrize(
    ("counts", "model"),
    [((4, 4, 3, 3), "task * size"), ((5, 5, 5, 0), "task + size"), ((6, 1, 6, 0), "task"), ((6, 0, 5, 0), "1")],
)
def test_the_model_is_the_richest_that_the_cells_allow(counts: tuple[int, ...], model: str) -> None:
    cells = [(task, size) for task in ("classification", "regression") for size in ("small", "medium")]

    assert analyze(tier_table(dict(zip(cells, counts, strict=True)))).findings.evidence.tests.manova.model == model


def test_identical_tiers_leave_only_the_exact_sign_flip_test() -> None:
    table = tier_table(ONE_CELL, time_step=3)
    table.loc[table["tier"] == "advanced", "goodness"] = table.loc[table["tier"] == "classical", "goodness"].to_numpy()

    tables = analyze(table).tables

    assert "tier" not in set(tables["manova"]["effect"])
    assert tables["effects"].set_index("effect").loc["tier", ["decided_by", "p"]].tolist() == ["sign-flip", 2 / 2**8]


def test_a_failure_scores_zero_but_a_skip_is_left_out() -> None:
    table = results(1).query("tier == 'statistical'").assign(score=0.9)

    def goodness(status: str) -> float:
        return (
            analyze(failing(table, "algorithm == 'glm'", status), tier_score="mean").tables["tier_scores"].goodness[0]
        )

    assert (goodness("out_of_memory"), goodness("skipped")) == pytest.approx((0.4, 0.8))


@pytest.mark.parametrize(
    ("dependence", "groups", "warned"), [("groups", 50, False), ("groups", 2, True), ("time", 50, True)]
)
def test_rows_that_the_bootstrap_cannot_draw_together_get_a_caveat(dependence: str, groups: int, warned: bool) -> None:
    study = one_dataset((1, 0.5, 0.5))
    context = context_for(study.table)
    context = replace(context, datasets=(replace(context.datasets[0], dependence=dependence),))

    def grouped(*job):
        return replace(study.predictions(*job), groups=np.arange(1000) % groups)

    assert ("may be too narrow" in analyze(study.table, predictions=grouped, context=context).verdict) == warned


def test_a_dataset_that_the_study_calls_unfinished_is_left_out() -> None:
    table = results(3)
    analysis = analyze(table, context=context_for(table, unfinished=("data_01",)))

    assert set(analysis.tables["tier_scores"]["dataset"]) == {"data_00", "data_02"}
    assert "data_01" in analysis.verdict
