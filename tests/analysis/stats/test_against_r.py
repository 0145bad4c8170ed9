"""The tables equal R's on the five synthetic cases."""

from pathlib import Path

import pandas as pd
import pytest

from tierbench.analysis.api import analyze
from tierbench.analysis.inputs.results import read_table

REFERENCE = Path(__file__).parent / "r_reference"
MODELS = {
    "balanced": "task * size",
    "unbalanced": "task * size",
    "empty_cell": "task + size",
    "one_task": "1",
    "richness": "task * size",
}


@pytest.mark.parametrize("case", MODELS)
def test_tables_equal_r(case: str) -> None:
    analysis = analyze(read_table(REFERENCE / "inputs" / f"{case}.csv"))
    prefix = "richness_" if case == "richness" else ""
    names = ["manova", "univariate"] if prefix else ["manova", "univariate", "contrasts", "ranks", "checks"]

    assert analysis.findings.evidence.tests.manova.model == MODELS[case]
    for name in names:
        answers = pd.read_csv(REFERENCE / "expected" / f"{name}.csv")
        expected = answers[answers["case"] == case].drop(columns="case").reset_index(drop=True)
        assert len(expected) > 0
        pd.testing.assert_frame_equal(analysis.tables[prefix + name], expected, check_dtype=False, rtol=1e-8, atol=0)
