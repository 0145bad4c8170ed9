"""Through the real command line: the verdict finds what was planted in the data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RUN = "run planted.csv --target y --algorithm glm --algorithm xgboost --repeats 0 --jobs 1 --out out"


def planted(shape: str, task: str, rows: int = 3000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 4)).round(3), columns=[*"abcd"])
    outcome = table.eval({"linear": "a + b - c / 2", "interacting": "2 * a * b + c * d"}[shape])
    outcome += rng.normal(0, 0.5, rows)
    return table.assign(y=outcome.round(3) if task == "regression" else np.where(outcome > 0, "yes", "no"))


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    ("shape", "headline"), [("linear", "The statistical tier is enough."), ("interacting", "The advanced tier pays.")]
)
def test_the_verdict_finds_the_planted_truth(bench, shape: str, task: str, headline: str) -> None:
    bench.write("planted.csv", planted(shape, task))

    done = bench(RUN)

    page = (bench.folder / "out/report.html").read_text(encoding="utf-8")
    assert headline in done.stdout + done.stderr
    assert f"<h1>{headline}</h1>" in page
    assert ("Typical error" if task == "regression" else "caught in the top 10%") in page
    models = pd.read_csv(bench.folder / "out/tables/side_by_side.csv")
    np.testing.assert_allclose(models["score"], bench.scores()["score"], rtol=1e-6)


def test_report_takes_a_margin_and_a_format(bench) -> None:
    bench.write("planted.csv", planted("interacting", "regression", rows=600))
    bench(RUN)

    bench("report out --margin 0.99 --tier-score mean --format markdown")

    assert "## The statistical tier is enough." in (bench.folder / "out/report.md").read_text(encoding="utf-8")


def test_analyze_writes_the_tables_or_names_the_fault(bench) -> None:
    bench("analyze --out out", Path(__file__).parent / "r_reference/inputs/richness.csv")
    bench.write("bad.csv", "dataset,task\na,regression\n")

    written = {path.stem for path in (bench.folder / "out/tables").iterdir()}
    assert written > {"manova", "univariate", "contrasts", "ranks", "checks", "richness_manova", "richness_univariate"}
    assert "no column 'tier'" in bench("analyze bad.csv --out bad", status=2).stderr
