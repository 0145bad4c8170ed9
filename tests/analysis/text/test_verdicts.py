"""The verdict finds a planted answer, and says how sure it is."""

import re

import numpy as np
import pytest
from made_up import failing, one_dataset, results, tier_table

from tierbench.analysis.api import analyze

CELLS = {("classification", "small"): 10, ("regression", "small"): 10}


@pytest.mark.parametrize(
    ("gains", "headline"),
    [
        ((0, 0, 0), "The statistical tier is enough."),
        ((0, 0.05, 0.05), "The classical tier pays."),
        ((0, 0.05, 0.1), "The advanced tier pays."),
        ((0, 0.05), "The classical tier pays."),
        ((0, 0, 0, 0.05), "The frontier tier pays."),
    ],
)
def test_the_cheapest_tier_that_is_not_worse_is_chosen(gains: tuple[float, ...], headline: str) -> None:
    assert analyze(tier_table(CELLS, gains, noise=0.003)).answer.headline == headline


def test_the_margin_sets_what_matters() -> None:
    assert analyze(tier_table(CELLS, (0, 0.05, 0.05), noise=0.003), margin=0.1).answer.tier == "statistical"


def test_a_higher_tier_that_is_as_good_and_faster_is_chosen() -> None:
    assert analyze(tier_table(CELLS, noise=0.003, time_step=-1)).answer.tier != "statistical"


def test_gains_are_told_in_auc_and_nmse_and_where_they_change() -> None:
    table = tier_table(CELLS, noise=0.0001)
    table.loc[table.eval("tier == 'advanced' and task == 'regression'"), "goodness"] += 0.2
    table.loc[table.eval("tier == 'advanced' and task == 'classification'"), "goodness"] -= 0.04

    verdict = analyze(table).verdict

    assert "lowers AUC by 0.020" in verdict
    assert "lowers NMSE by 0.200" in verdict
    assert "The choice changes to statistical for classification." in verdict


def test_weak_evidence_gives_a_choice_a_bound_and_the_rows_that_settle_it() -> None:
    study = one_dataset((0.3, 0.3, 0.3), rows=300, seed=1)
    analysis = analyze(study.table, predictions=study.predictions)
    bound = analysis.tables["tier_gains"].query("against == 'statistical'")["ci_high"].max()

    assert analysis.answer.tier == "statistical"
    assert f"gains at most {bound:.3f} in AUC" in analysis.verdict
    assert int(re.search(r"About ([\d,]+) rows, in place of 1,000", analysis.verdict)[1].replace(",", "")) > 1000
    assert "manova" not in analysis.tables


def test_weak_evidence_across_datasets_asks_for_more_of_them() -> None:
    assert re.search(r"gains at most .* datasets, in place of 20,", analyze(tier_table(CELLS, seed=1)).verdict)


def test_a_tiers_winner_is_picked_by_cross_validation_and_charged_the_whole_search() -> None:
    table = results(2).query("tier == 'statistical'")
    table = table.assign(score=[0.9, 0.7, 0.2, 0.6], cv_score=[0.6, 0.8, 0.5, 0.4], seconds=[1, 3, 2, 6])

    best, mean = (analyze(table, tier_score=rule).tables["tier_scores"] for rule in ("best", "mean"))

    np.testing.assert_allclose(best[["goodness", "seconds"]], [[0.4, 4], [0.4, 8]])
    np.testing.assert_allclose(mean[["goodness", "seconds"]], [[0.6, 2], [0.6, 4]])


def test_disagreement_between_best_and_mean_is_flagged() -> None:
    verdict = analyze(failing(results(8, (0, 0, 0.1)), "algorithm in ['gru', 'lstm']")).verdict

    assert verdict.startswith("The advanced tier pays.")
    assert "by their mean algorithm, the choice would be the statistical tier" in verdict


def test_one_quick_algorithm_that_does_as_well_as_the_chosen_tier_is_named() -> None:
    table = results(20, (0, 0.05, 0.08))
    assert "alone" not in analyze(table, margin=0.04).verdict
    table.loc[table["algorithm"] == "xgboost", "seconds"] = 2

    analysis = analyze(table, margin=0.04)

    assert analysis.answer.tier == "classical"
    assert re.search(
        r"xgboost alone does at least as well as the classical tier, and is \d+ times as fast", analysis.verdict
    )
    assert "alone does" not in analyze(table.query("dataset < 'data_05'"), margin=0.04).verdict


def test_thin_evidence_in_a_part_is_not_told_as_a_change_of_choice() -> None:
    table = tier_table(CELLS, gains=(0, 0.05, 0.05), noise=0.0001)
    regression = table.eval("tier != 'statistical' and task == 'regression'")
    table.loc[regression, "goodness"] += np.resize([0.1, 0.1, -0.1, -0.1], regression.sum())

    verdict = analyze(table).verdict

    assert "The classical tier also leads for regression, but not beyond doubt." in verdict
    assert "changes" not in verdict
