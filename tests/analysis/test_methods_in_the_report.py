"""Real studies with splits, ensembles, selection and samples: their reports, exports and comparison."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import tierbench

RUN = "run shops.csv --target y --algorithm glm --algorithm naive_bayes --repeats 0 --jobs 1 --splits 2"

pytestmark = pytest.mark.xdist_group("methods_in_the_report")


@pytest.fixture(scope="module")
def bench(module_bench):
    """The target is the gap between two near twins, which PCA throws away."""
    rng = np.random.default_rng(0)
    shared, gap, noise = rng.normal(size=(3, 1200))
    columns = {"sales": shared, "costs": shared + gap / 10, "noise": noise, "shop": rng.integers(300, size=1200)}
    module_bench.write("shops.csv", pd.DataFrame(columns).assign(y=gap + rng.normal(0, 0.5, 1200) > 0))
    module_bench.write("sampled.toml", "tuning_rows = 400\nscored_rows = 200\n")
    module_bench(f"{RUN} --group-column shop --ensemble weighted --out plain/study")
    module_bench(f"{RUN} --group-column shop --features pca --out pca/study")
    module_bench(f"{RUN} --study sampled.toml --features screen --validation holdout --out sampled")
    return module_bench


def test_measures_equal_scikit_learns_on_the_exported_splits(bench) -> None:
    exported = pd.read_csv(io.StringIO(bench("export plain/study --predictions").stdout))
    bench("report plain/study --top 25")
    measures = pd.read_csv(bench.folder / "plain/study/tables/measures.csv").set_index(["algorithm", "split"])

    assert list(exported) == list(tierbench.load(bench.folder / "plain/study").predictions())
    assert (len(measures), set(measures["k"])) == (6, {25})
    for job, rows in exported.groupby(["algorithm", "split"]):
        assert measures.loc[job, "log_loss"] == pytest.approx(log_loss(rows["actual"], rows["prediction"]))


def test_the_report_has_the_splits_ensemble_and_groups(bench) -> None:
    page = (bench.folder / "plain/study/report.html").read_text()

    for text in ("<h2>Consistency", "<h2>Ensembles", "weighted:statistical", "are drawn together", "Tuner: grid."):
        assert text in page
    assert page.index("The task is classification") > page.index("<h2>Data")


def test_the_report_states_the_method_the_samples_and_the_kept_features(bench) -> None:
    page = (bench.folder / "sampled/report.html").read_text()
    kept = pd.read_csv(bench.folder / "sampled/tables/kept_features.csv")

    assert "Validation: holdout. Feature selection: screen." in page
    assert "A sample of 400 of the 840 training rows" in page
    assert "one sample of 200 of the 360 test rows" in page
    assert kept["feature"].nunique() > 0 and set(kept["feature"]) <= {"sales", "costs", "noise", "shop"}
    assert list(bench.results("sampled"))[-3:] == ["error", "tuned_on", "kept"]


def test_compare_finds_that_pca_hurt(bench) -> None:
    shown = " ".join(bench("compare plain/study pca/study --out both").stdout.split())
    table = pd.read_csv(bench.folder / "both/comparison.csv").set_index("name")

    assert "The best model is worse in pca/study than in plain/study." in shown
    assert "features (pca in place of none)" in shown
    assert table.loc["glm", "ci_high"] < -0.2
    assert tierbench.compare(bench.folder / "plain/study", bench.folder / "pca/study").table["outcome"][0] == "worse"


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        ("plain/study", "two study folders"),
        ("plain/study pca/../plain/study", "each given once"),
        ("plain/study nowhere", "no study in nowhere"),
        ("plain/study sampled", "no results to pair"),
    ],
)
def test_compare_names_what_stops_it(bench, folders: str, cause: str) -> None:
    assert cause in bench(f"compare {folders}", status=2).stderr


def test_a_study_without_its_predictions_still_has_a_report(bench, tmp_path) -> None:
    shutil.copytree(bench.folder / "pca/study", tmp_path / "sent", ignore=shutil.ignore_patterns("predictions"))

    assert (
        "The predictions of 4 jobs are missing"
        in tierbench.load(tmp_path / "sent").analyze().write(tmp_path).read_text()
    )
