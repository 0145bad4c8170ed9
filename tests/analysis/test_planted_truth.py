"""Through the commands: the verdict finds what was planted in the data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RUN = "run planted.csv --target y --algorithm glm --algorithm xgboost --splits 1 --repeats 0 --jobs 1 --out out"
HEADLINES = {
    "linear": "Use glm: the statistical tier is enough.",
    "interacting": "Use xgboost: the advanced tier pays.",
}

pytestmark = pytest.mark.usefixtures("blank_figures")


def planted(shape: str, task: str, rows: int = 3000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 4)).round(3), columns=[*"abcd"])
    outcome = table.eval({"linear": "a + b - c / 2", "interacting": "2 * a * b + c * d"}[shape])
    outcome += rng.normal(0, 0.5, rows)
    return table.assign(y=outcome.round(3) if task == "regression" else np.where(outcome > 0, "yes", "no"))


@pytest.mark.parametrize(
    ("shape", "task"),
    [
        ("interacting", "regression"),
        pytest.param("interacting", "classification", marks=pytest.mark.simulation),
        pytest.param("linear", "regression", marks=pytest.mark.simulation),
        pytest.param("linear", "classification", marks=pytest.mark.simulation),
    ],
)
def test_the_verdict_finds_the_planted_truth_and_follows_the_margin(command, tmp_path, shape: str, task: str) -> None:
    planted(shape, task).to_csv(tmp_path / "planted.csv", index=False)

    shown = command(tmp_path, RUN)

    out, headline = tmp_path / "out", HEADLINES[shape]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert headline in shown
    assert f"<h1>{headline}</h1>" in page
    assert ("Typical error" if task == "regression" else "caught in the top 10%") in page
    scores = pd.read_csv(out / "results.csv").sort_values("algorithm")["score"]
    np.testing.assert_allclose(pd.read_csv(out / "tables/side_by_side.csv")["score"], scores, rtol=1e-6)

    command(tmp_path, "report out --margin 0.99 --tier-score mean --format markdown")

    assert "## Use glm: the statistical tier is enough." in (out / "report.md").read_text(encoding="utf-8")


def test_analyze_writes_the_tables_or_names_the_fault(command, bench) -> None:
    command(bench.folder, "analyze --out out", Path(__file__).parent / "stats/r_reference/inputs/richness.csv")
    bench.write("bad.csv", "dataset,task\na,regression\n")

    written = {path.stem for path in (bench.folder / "out/tables").iterdir()}
    assert written > {"manova", "univariate", "contrasts", "ranks", "checks", "richness_manova", "richness_univariate"}
    assert "no column 'tier'" in bench("analyze bad.csv --out bad", status=2).stderr
