"""Splits and ensembles with a planted answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import failing, predicted_rows, results, study_of
from rich.console import Console

from tierbench.analysis.api import analyze
from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.inputs.results import read_table
from tierbench.analysis.report.terminal import leaderboard

pytestmark = pytest.mark.usefixtures("blank_figures")


def split_study(rows: int, splits: int):
    """glm always gives a row the same prediction. xgboost is far better, and wavers by 0.2."""
    rng = np.random.default_rng(0)
    actual, bias = rng.normal(0, 1, rows), rng.normal(0, 0.6, rows)
    saved = {}
    for split in range(splits):
        test = rng.permutation(rows)[: rows * 3 // 10]
        for name, error in (("glm", bias[test]), ("xgboost", rng.normal(0, 0.2, len(test)))):
            saved["orders", name, split] = predicted_rows(actual[test] + 1e6, actual[test] + 1e6 + error, test)
    return study_of(saved)


@pytest.mark.parametrize("rows", [2000, 200_000])
def test_consistency_finds_the_winner_and_the_wavering(rows: int) -> None:
    study = split_study(rows, 4)
    table = analyze(study.table, predictions=study.predictions).tables["consistency"].set_index("algorithm")
    scores = study.table.groupby("algorithm")["score"]

    assert table["wins"].to_dict() == {"glm": 0, "xgboost": 4}
    np.testing.assert_allclose(table[["mean", "sd"]], scores.agg(["mean", "std"]))
    np.testing.assert_allclose(table["row_sd"], [0, 0.2], atol=0.015)
    np.testing.assert_allclose(table["row_sd_share"], [0, 0.2 / np.hypot(1, 0.2)], atol=0.015)


def test_one_dataset_with_splits_gets_a_verdict_and_a_narrower_interval(tmp_path: Path) -> None:
    one, five = (
        analyze(each.table, predictions=each.predictions)
        for each in map(split_study, (2000, 2000), (1, 5), strict=True)
    )
    single, pooled = (each.tables["tier_gains"].iloc[0] for each in (one, five))

    assert five.answer["finding"] == "pays"
    assert pooled.ci_low < 0.2**2 - 0.6**2 < pooled.ci_high
    assert (pooled.ci_high - pooled.ci_low) / (single.ci_high - single.ci_low) == pytest.approx(0.7, abs=0.2)
    assert "5 of 5" in five.write(tmp_path).read_text()


def test_ties_share_a_win_and_a_failure_never_wins() -> None:
    table = pd.concat([results(1).assign(split=split, score=0.4) for split in range(2)], ignore_index=True)
    wins = analyze(failing(table, "algorithm == 'glm'")).tables["consistency"].set_index("algorithm")["wins"]

    assert (wins.pop("glm"), set(wins)) == (0, {2 / 8})


def test_splits_are_no_extra_datasets() -> None:
    table = results(8)
    repeated = pd.concat([table.assign(split=split) for split in range(5)])
    ordered = pd.concat([table, repeated.query("split > 0 and dataset != 'data_00'")])

    pd.testing.assert_frame_equal(analyze(ordered).tables["contrasts"], analyze(table).tables["contrasts"])


def test_ensembles_change_no_tier_score_test_or_verdict(tmp_path: Path) -> None:
    table = results(8)
    glm = table.query("algorithm == 'glm'")
    perfect = 1.0 * (glm["metric"] == "auc")
    stack = glm.assign(algorithm="stack:statistical", score=perfect, cv_score=perfect, seconds=9e3)
    both = pd.concat([table, failing(stack, "dataset == 'data_00'")[:-1]])
    both.to_csv(tmp_path / "results.csv", index=False)

    plain, found = analyze(table), analyze(read_table(tmp_path / "results.csv"))
    console = Console(width=80, record=True)
    console.print(leaderboard(both))
    board = console.export_text()

    assert found.verdict == plain.verdict
    for name in plain.tables.keys() - {"algorithm_scores"}:
        pd.testing.assert_frame_equal(found.tables[name], plain.tables[name])
    assert found.tables["ensembles"]["datasets"].tolist() == [7]
    assert board.index("naive_bayes") < board.index("stack:statistical") < board.index("classical")


def test_an_ensemble_shows_its_gain_cost_and_weights(tmp_path: Path) -> None:
    rng = np.random.default_rng(0)
    actual, one, other = rng.normal(0, [[1], [0.5], [0.6]], (3, 3000))
    errors = {"svm": one, "knn": other, "weighted:classical": (one + other) / 2}
    saved = {("orders", name, 0): predicted_rows(actual, actual + error) for name, error in errors.items()}
    study = study_of(saved, {"svm": 2, "knn": 6, "weighted:classical": 9})

    analysis = analyze(study.table.assign(params='{"svm": 0.5, "knn": 0.5}'), predictions=study.predictions)
    row = analysis.tables["ensembles"].iloc[0]

    assert row.ci_low < (0.5**2 + 0.6**2) / 4 - 0.5**2 < row.ci_high < 0
    assert [row.seconds, row.best_member_seconds, row.tier_seconds] == pytest.approx([9, 2, 8])
    assert "svm 0.50, knn 0.50" in analysis.write(tmp_path).read_text()
    assert "weighted:classical" in set(analysis.tables["measures"]["algorithm"])


def test_an_ensemble_without_members_is_refused() -> None:
    with pytest.raises(AnalysisError, match="its tier has no members"):
        analyze(results(1).query("algorithm == 'glm'").assign(algorithm="stack:statistical"))
