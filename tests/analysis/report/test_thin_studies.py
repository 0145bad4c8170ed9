"""With little or damaged evidence, the analysis gives what is valid and says what it left out."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import context_for, failing, one_dataset, results, tier_table
from rich.console import Console

from tierbench.analysis.api import analyze
from tierbench.analysis.report.terminal import leaderboard, summary
from tierbench.analysis.stats.design import choose_design

ONE_CELL = {("regression", "small"): 8}
# Each case makes a table, and lists what its report must say.
CASES = {
    "one dataset without predictions, on mixed machines and samples": (
        lambda: results(1).assign(machine=[*"aaaabbbbb"], rows_used=[500] + [700] * 8, tuned_on=100),
        *("takes the test predictions", "2 types of machine"),
        *("Only 500 of the 700", "rows was used by glm.", "A sample of 100 of the 700"),
    ),
    "five datasets": (lambda: results(5), "that takes 1 more dataset"),
    "one tier": (lambda: results(6).query("tier == 'classical'"), "nothing to compare"),
    "all failed": (lambda: failing(results(2), "seconds > 0"), "Every job failed"),
    "a tier failed": (lambda: failing(results(7), "tier == 'statistical'", "timeout"), "statistical 14 of 14"),
    "a tier skipped": (lambda: failing(results(2), "tier == 'advanced'", "skipped"), "advanced tier is left out"),
    "all skipped": (lambda: failing(results(1), "seconds > 0", "skipped"), "no verdict yet"),
    "unfinished": (lambda: results(3).iloc[:-2], "some jobs have not run: data_02"),
    "unfinished draws": (lambda: results(1, repeats=1).iloc[:-1], "have not run: 1 draw"),
    "no cross-validation": (lambda: results(1).assign(cv_score=np.nan), "no cross-validation scores"),
    "no skill": (lambda: results(4).query("metric == 'nmse'").assign(score=np.inf), "No model beats a guess"),
    "constant goodness": (lambda: tier_table(ONE_CELL).assign(goodness=0.5), "Goodness is dropped from every test"),
    "all constant": (lambda: tier_table(ONE_CELL).assign(goodness=0.5, seconds=0), "Tier cannot be tested"),
    "too many tiers": (lambda: tier_table(ONE_CELL, (0,) * 5), "only the sign-flip test"),
    "an unfinished split": (lambda: pd.concat([results(1), results(1).assign(split=1)[:-1]]), "not run: 1 split"),
}
# These differ from a whole study only in their notes, so their figures have nothing new to draw.
USUAL_FIGURES = ("five datasets", "unfinished", "an unfinished split", "no cross-validation")


@pytest.mark.parametrize("case", CASES)
def test_the_report_says_what_is_missing(case: str, tmp_path: Path, request: pytest.FixtureRequest) -> None:
    if case in USUAL_FIGURES:
        request.getfixturevalue("blank_figures")
    make, *expected = CASES[case]
    table = make()
    analysis, console = analyze(table), Console(width=80, record=True)
    console.print(leaderboard(table), summary(analysis.findings, analysis.opening))
    page = analysis.write(tmp_path).read_text(encoding="utf-8")
    text = re.sub("<[^>]+>", " ", page[page.index("<body>") : page.index("<script>")])

    assert [phrase for phrase in expected if phrase not in text] == []
    assert not re.search(r"\b(nan|inf|None)\b", text + console.export_text())
    assert ("manova" in analysis.tables) == (table["dataset"].nunique() >= 6 and case != "one tier")


@pytest.mark.parametrize(
    ("counts", "model"),
    [((4, 4, 3, 3), "task * size"), ((5, 5, 5, 0), "task + size"), ((6, 1, 6, 0), "task"), ((6, 0, 5, 0), "1")],
)
def test_the_model_is_the_richest_that_the_cells_allow(counts: tuple[int, ...], model: str) -> None:
    cells = [(task, size) for task in ("classification", "regression") for size in ("small", "medium")]
    subjects = tier_table(dict(zip(cells, counts, strict=True))).drop_duplicates("dataset")

    assert choose_design(subjects).model == model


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


@pytest.mark.parametrize(("dependence", "groups", "warned"), [("groups", 50, False), ("time", 50, True)])
def test_rows_whose_ties_were_not_saved_get_a_caveat(dependence: str, groups: int, warned: bool) -> None:
    study = one_dataset((1, 0.5, 0.5))
    table = study.table.query("algorithm in ['glm', 'svm']")
    context = context_for(table)
    context = replace(context, datasets=(replace(context.datasets[0], dependence=dependence),))

    def grouped(*job):
        return replace(study.predictions(*job), groups=np.arange(1000) % groups)

    assert ("may be too narrow" in analyze(table, predictions=grouped, context=context).verdict) == warned


def test_a_dataset_that_the_study_calls_unfinished_is_left_out() -> None:
    table = results(3)
    analysis = analyze(table, context=context_for(table, unfinished=("data_01",)))

    assert set(analysis.tables["tier_scores"]["dataset"]) == {"data_00", "data_02"}
    assert "data_01" in analysis.verdict
