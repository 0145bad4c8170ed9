"""Studies side by side, with a planted difference."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import failing, predicted_rows, study_of
from scipy import stats

from tierbench.analysis.api import compare_sides
from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.gains.studies import ComparedStudy
from tierbench.utils.output_folder import INDEX


def side(label: str, errors: dict[str, float], datasets: int = 1, seconds: float = 1, first_row: int = 0, **choices):
    saved = {}
    for number in range(datasets):
        actual, noise = np.random.default_rng(number).normal(size=(2, 2000))
        for name, error in errors.items():
            saved[f"data_{number}", name, 0] = predicted_rows(
                actual, actual + error * noise, first_row + np.arange(2000)
            )
    study = study_of(saved, dict.fromkeys(errors, seconds))
    contents = {f"data_{number}": f"hash {number}" for number in range(datasets)}
    return ComparedStudy(label, study.table, study.predictions, contents, {"seed": 0, "features": "none"} | choices)


def compare(*sides: ComparedStudy):
    return compare_sides(sides, "best", 0.01)


@pytest.mark.parametrize("datasets", [1, 2, 6])
def test_it_finds_what_helped_what_hurt_and_the_cost(datasets: int) -> None:
    before = side("plain", {"glm": 0.7, "knn": 0.6, "xgboost": 0.5}, datasets)
    after = side("pca", {"glm": 0.7, "knn": 0.4, "xgboost": 0.6}, datasets, seconds=3, features="pca")

    found = compare(before, after)
    table = found.table.set_index("name")

    assert table.loc[["best model", "glm", "knn", "xgboost", "classical", "advanced"], "outcome"].tolist() == [
        *("better", "negligible", "better", "worse", "better", "worse")
    ]
    assert table.loc["best model", "difference"] == pytest.approx(0.4**2 - 0.5**2, abs=0.01)
    assert table["time_ratio"].tolist() == pytest.approx([3] * len(table))
    assert "pca differs in features (pca in place of none)." in found.verdict
    assert ("these fitted models only" in found.verdict) == (datasets < 6)
    assert "machine" not in found.verdict


def test_the_interval_across_datasets_is_near_the_paired_t_interval() -> None:
    before, after = side("a", {"glm": 0.7}, 6), side("b", {"glm": 0.5}, 6)
    best = compare(before, after).table.iloc[0]

    expected = stats.ttest_rel(after.table["score"], before.table["score"]).confidence_interval()
    assert (best.ci_low, best.ci_high) == pytest.approx(expected, abs=np.ptp(expected) / 3)


def test_only_the_same_data_are_paired_whatever_their_names() -> None:
    before, after = side("a", {"glm": 0.5, "knn": 0.1}, 4), side("b", {"glm": 0.5}, 3)
    names = {"data_0": "renamed", "data_1": "data_1", "data_2": "data_2"}
    renamed = replace(
        after,
        table=after.table.replace(names),
        predictions=lambda name, *job: after.predictions(name.replace("renamed", "data_0"), *job),
        contents={"renamed": "hash 0", "data_1": "edited", "data_2": "hash 2"},
    )

    found = compare(before, renamed)

    assert found.table.query("level == 'dataset'")["name"].tolist() == ["data_0", "data_2"]
    assert set(found.table["difference"]) == {0}
    for note in ("data_1: the name is the same", "data_3: only a has", "knn: only a has"):
        assert f"Left out {note}" in found.verdict


def test_other_test_rows_are_not_paired() -> None:
    with pytest.raises(AnalysisError, match="data_0: its test rows differ"):
        compare(side("a", {"glm": 0.5}), side("b", {"glm": 0.5}, first_row=1))


def test_without_predictions_the_seed_vouches_for_the_rows_and_nothing_is_claimed() -> None:
    before, after = side("a", {"glm": 0.5}), replace(side("b", {"glm": 0.2}), predictions=lambda *_: None)

    assert compare(before, after).table["outcome"].unique().tolist() == ["no interval"]
    with pytest.raises(AnalysisError, match="test rows differ"):
        compare(before, replace(after, choices={"seed": 1}))


def test_other_machines_and_failures_are_named(tmp_path: Path) -> None:
    before, after = side("a", {"glm": 0.5}), side("<b>", {"glm": 0.5})
    broken = failing(after.table.assign(machine="faster", status="ok", error=""), "seconds > 0")

    found = compare(before, replace(after, table=broken), side("c", {"glm": 0.5}))
    page = found.write(tmp_path).read_text()

    assert found.table.query("level == 'best'")["outcome"].tolist() == ["worse", "negligible"]
    assert "The times do not compare, because the types of machine differ" in page
    assert "In &lt;b&gt;, 1 job failed" in page
    assert {path.name for path in tmp_path.iterdir()} == {"comparison.html", "comparison.csv", INDEX}
