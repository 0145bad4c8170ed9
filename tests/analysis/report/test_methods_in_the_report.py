"""Real studies with splits, ensembles, selection and samples: their reports, exports and comparison."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import tierbench
from tierbench.errors import TierbenchError

RUN = "run shops.csv --target y --algorithm glm --algorithm naive_bayes --repeats 0 --jobs 1 --splits 2"

pytestmark = [pytest.mark.xdist_group("methods_in_the_report"), pytest.mark.usefixtures("blank_figures")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, command):
    """Run three studies. The target is the gap between two near twins, which PCA throws away."""
    rng = np.random.default_rng(0)
    shared, gap, noise = rng.normal(size=(3, 1200))
    columns = {"sales": shared, "costs": shared + gap / 10, "noise": noise, "shop": rng.integers(300, size=1200)}
    folder = tmp_path_factory.mktemp("studies")
    pd.DataFrame(columns).assign(y=gap + rng.normal(0, 0.5, 1200) > 0).to_csv(folder / "shops.csv", index=False)
    (folder / "sampled.toml").write_text("tuning_rows = 400\nscored_rows = 200\n")
    command(folder, f"{RUN} --group-column shop --ensemble weighted --out plain/study")
    command(folder, f"{RUN} --group-column shop --features pca --out pca/study")
    command(folder, f"{RUN} --study sampled.toml --features screen --validation holdout --out sampled")
    return folder


def test_measures_equal_scikit_learns_on_the_exported_splits(folder, command) -> None:
    tierbench.load(folder / "plain/study").export_predictions(stream := io.StringIO())
    exported = pd.read_csv(io.StringIO(stream.getvalue()))
    command(folder, "report plain/study --top 25")
    measures = pd.read_csv(folder / "plain/study/tables/measures.csv").set_index(["algorithm", "split"])

    assert list(exported) == list(tierbench.load(folder / "plain/study").predictions())
    assert (len(measures), set(measures["k"])) == (6, {25})
    for job, rows in exported.groupby(["algorithm", "split"]):
        assert measures.loc[job, "log_loss"] == pytest.approx(log_loss(rows["actual"], rows["prediction"]))


def test_the_report_has_the_splits_ensemble_and_groups(folder) -> None:
    page = (folder / "plain/study/report.html").read_text()

    for text in ("<h2>Consistency", "<h2>Ensembles", "weighted:statistical", "are left out together", "Tuner: grid."):
        assert text in page
    assert page.index("The task is classification") > page.index("<h2>Data")


def test_the_report_states_the_method_the_samples_and_the_kept_features(folder) -> None:
    page = (folder / "sampled/report.html").read_text()
    kept = pd.read_csv(folder / "sampled/tables/kept_features.csv")

    assert "Validation: holdout. Feature selection: screen." in page
    assert "A sample of 400 of the 840 training rows" in page
    assert "one sample of 200 of the 360 test rows" in page
    assert kept["feature"].nunique() > 0 and set(kept["feature"]) <= {"sales", "costs", "noise", "shop"}
    assert list(pd.read_csv(folder / "sampled/results.csv"))[-3:] == ["error", "tuned_on", "kept"]


def test_compare_finds_that_pca_hurt(folder, command) -> None:
    shown = " ".join(command(folder, "compare plain/study pca/study --out both").split())
    table = pd.read_csv(folder / "both/comparison.csv").set_index("name")

    assert "The best model, glm, is worse in pca/study than in plain/study." in shown
    assert "features (pca in place of none)" in shown
    assert table.loc["glm", "ci_high"] < -0.2
    assert tierbench.compare(folder / "plain/study", folder / "pca/study").table["outcome"][0] == "worse"


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        ("plain/study", "two study folders"),
        ("plain/study pca/../plain/study", "each given once"),
        ("plain/study nowhere", "no study in nowhere"),
        ("plain/study sampled", "no results to pair"),
    ],
)
def test_compare_names_what_stops_it(folder, command, folders: str, cause: str) -> None:
    with pytest.raises(TierbenchError, match=cause):
        command(folder, f"compare {folders}")


def test_a_study_without_its_predictions_still_has_a_report(folder, tmp_path) -> None:
    shutil.copytree(folder / "pca/study", tmp_path / "sent", ignore=shutil.ignore_patterns("predictions"))

    assert (
        "The predictions of 4 jobs are missing"
        in tierbench.load(tmp_path / "sent").analyze().write(tmp_path).read_text()
    )
