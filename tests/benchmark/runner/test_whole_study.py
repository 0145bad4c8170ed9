"""All nine algorithms on all three tasks, through the command line."""

import io
import json

import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import tierbench

TASKS = ["binary", "multiclass", "regression"]
TIERS = {
    "statistical": ["glm", "naive_bayes"],
    "classical": ["svm", "random_forest", "knn", "mlp"],
    "advanced": ["xgboost", "gru", "lstm"],
}
ALGORITHMS = [name for members in TIERS.values() for name in members]
COLUMNS = (
    "dataset task size tier tier_rank algorithm split axis fraction repeat status metric score cv_score seconds "
    "cpu_seconds warmup_seconds predict_seconds peak_mb n_train rows_used n_test n_features params machine error"
)

pytestmark = pytest.mark.xdist_group("nets")


@pytest.fixture(scope="module")
def run(module_bench, customers):
    for task in TASKS:
        module_bench.write(f"{task}.csv", customers(task))
    command = "run binary.csv multiclass.csv regression.csv --target y --tier all --jobs 1 --out out"
    return module_bench(command, fresh=True)


@pytest.fixture
def results(run, module_bench):
    return module_bench.results()


def test_every_job_ends_ok_with_its_measures(results):
    assert list(results) == COLUMNS.split()
    assert len(results) == 3 * 5 * 9
    assert set(results["status"]) == {"ok"}
    assert results.drop(columns="error").notna().all().all()
    assert results.groupby(["tier_rank", "tier"])["algorithm"].unique().map(list).tolist() == list(TIERS.values())
    shapes = results[results["dataset"] == "regression"].groupby(["axis", "fraction"])
    assert shapes[["n_train", "n_test", "n_features"]].max().to_dict("split")["data"] == [
        [210, 90, 1],
        [210, 90, 4],
        [210, 90, 5],
        [42, 90, 5],
        [168, 90, 5],
    ]


def test_every_algorithm_learns_every_task_and_is_tuned(results):
    full = results[results["axis"] == "full"]
    for column in ("score", "cv_score"):
        assert full.loc[full["metric"] == "auc", column].min() > 0.75
        assert full.loc[full["metric"] == "nmse", column].max() < 0.5
    tuned = results.assign(params=results["params"].map(lambda text: {**json.loads(text), "steps": 0}).map(str))
    assert tuned.groupby(["algorithm", "dataset"])["params"].nunique().groupby("algorithm").max().min() > 1


def test_it_tries_as_many_candidates_as_the_plain_script(run, module_bench):
    floors = dict(zip(ALGORITHMS, [6, 3, 9, 6, 8, 4, 12, 2, 2], strict=True))
    for job in tierbench.load(module_bench.folder / "out").jobs:
        assert job.record.candidates >= floors[job.algorithm], job


def test_scores_equal_scikit_learns_on_the_exported_predictions(results, module_bench):
    exported = pd.read_csv(io.StringIO(module_bench("export out --predictions").stdout), dtype={"actual": str})
    scores = results[results["axis"] == "full"].set_index(["dataset", "algorithm"])["score"]
    assert exported.groupby(["dataset", "algorithm"]).ngroups == 27
    for (task, algorithm), rows in exported.groupby(["dataset", "algorithm"]):
        source = pd.read_csv(module_bench.folder / f"{task}.csv")["y"].iloc[rows["row"]]
        assert list(rows["row"]) == list(exported.query("dataset == @task and algorithm == 'glm'")["row"])
        if task == "binary":
            assert list(rows["actual"].astype(float)) == list(source == "yes")
            expected = roc_auc_score(source == "yes", rows["prediction"])
        elif task == "multiclass":
            assert list(rows["actual"]) == list(source)
            labels = ["low", "mid", "top"]
            expected = sum(roc_auc_score(source == label, rows[f"prediction_{label}"]) for label in labels) / 3
        else:
            assert list(rows["actual"].astype(float)) == list(source)
            expected = 1 - r2_score(source, rows["prediction"])
        assert scores[task, algorithm] == pytest.approx(expected, abs=1e-9)


def test_scores_ignore_workers_order_file_names_and_other_algorithms(results, built_in_study):
    again = pd.read_csv(built_in_study.folder / "results.csv").query("algorithm in @ALGORITHMS")
    again["dataset"] = again["dataset"].str.removeprefix("customers_")
    first, second = (
        each.set_index(["dataset", "algorithm"]).sort_index()[["status", "score", "cv_score", "params"]]
        for each in (results.query("axis == 'full'"), again)
    )
    pd.testing.assert_frame_equal(second, first, check_exact=True)


@pytest.mark.simulation
def test_the_whole_study_gives_the_same_scores_again_on_every_draw(run, module_bench):
    for task in TASKS:
        module_bench.write(f"other/{task} copy.csv", (module_bench.folder / f"{task}.csv").read_text())
    files = (f"other/{task} copy.csv" for task in reversed(TASKS))
    module_bench("run --target y --jobs 2 --out again", *files, fresh=True)
    again = module_bench.scores("again")
    again["dataset"] = again["dataset"].str.removesuffix(" copy")
    pd.testing.assert_frame_equal(again, module_bench.scores(), check_exact=True)


def test_compiling_is_off_the_clock(results):
    nets = results[results["algorithm"].isin(["gru", "lstm"])]
    first = nets.loc[nets["warmup_seconds"].idxmax()]
    assert first["warmup_seconds"] > first["seconds"]


def test_output_is_results_without_library_noise(run, module_bench):
    assert all(name in run.stdout for name in ["Leaderboard", "AUC", "NMSE", *ALGORITHMS, *TIERS])
    assert "135 ok" in run.stderr
    assert "out/report.html" in run.stderr
    assert not any(noise in (run.stdout + run.stderr).lower() for noise in ("warning", "tensorflow", "absl"))
    written = {path.name for path in (module_bench.folder / "out").iterdir()}
    assert written >= {"study.toml", "study.sqlite", "predictions", "results.csv", "tables", "report.html"}


def test_status_and_export_read_the_folder(run, module_bench):
    assert "135 planned: 135 ok" in module_bench("status out").stdout
    assert module_bench("export out").stdout == (module_bench.folder / "out/results.csv").read_text()


@pytest.mark.parametrize("command", ["--help", "status out", "run --study out/study.toml --out out"])
def test_no_model_library_is_imported_without_a_job_to_run(run, module_bench, command):
    trace = module_bench(command, env={"PYTHONPROFILEIMPORTTIME": "1"}, fresh=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"sklearn", "xgboost", "keras", "tensorflow"})


def test_the_quick_suite_is_the_default_and_ends_in_a_manova(bench):
    done = bench("run --algorithm glm --algorithm knn --repeats 0")
    results = bench.results("results/quick")
    assert results.groupby("task")["dataset"].nunique().to_dict() == {"classification": 6, "regression": 6}
    assert set(results["status"]) == {"ok"}
    assert done.stdout.index("Leaderboard") < done.stdout.index("MANOVA") < done.stdout.index("Pillai")
