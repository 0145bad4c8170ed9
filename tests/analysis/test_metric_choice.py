"""The analysis knows a metric only through its `Metric` object."""

from dataclasses import replace

import numpy as np
import pytest
from made_up import context_for, one_dataset, results

from tierbench.analysis.api import analyze
from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.measuring import nmse
from tierbench.analysis.metrics import METRICS, NMSE

# NMSE as a percentage of the variance explained, which has another direction and another scale.
EXPLAINED = replace(
    NMSE,
    name="explained",
    label="Explained",
    chance=0.0,
    perfect=100.0,
    measure=lambda *rows: 100 * (1 - nmse(*rows)),
    jackknife=lambda *rows: 100 * (1 - NMSE.jackknife(*rows)),
    limits=(-np.inf, 100),
    explanation="Explained runs up to 100.",
    skill_formula="Explained / 100",
)


def test_a_new_metric_is_named_scaled_and_given_intervals(monkeypatch, tmp_path) -> None:
    monkeypatch.setitem(METRICS, EXPLAINED.name, EXPLAINED)
    study = one_dataset((0.6, 0.3, 0.3), task="regression", rows=300)
    table = study.table.assign(metric=EXPLAINED.name, **100 * (1 - study.table[["score", "cv_score"]]))

    usual = analyze(study.table, predictions=study.predictions)
    new = analyze(table, predictions=study.predictions, context=context_for(table))
    page = new.write(tmp_path).read_text(encoding="utf-8")

    gains, usual_gains = new.tables["tier_gains"], usual.tables["tier_gains"]
    np.testing.assert_allclose(gains[["difference", "ci_low"]], -100 * usual_gains[["difference", "ci_high"]])
    assert new.answer["headline"] == usual.answer["headline"]
    assert "raises Explained by" in page and "Explained (higher is better)" in page and "NMSE" not in page


@pytest.mark.parametrize(
    ("cells", "message"),
    [({"metric": "nmse"}, "must be auc, .* for classification"), ({"score": 1.5}, "between 0 and 1")],
)
def test_a_metric_must_fit_its_task_and_a_score_its_metric(cells: dict, message: str) -> None:
    with pytest.raises(AnalysisError, match=message):
        analyze(results(1).assign(**cells))
