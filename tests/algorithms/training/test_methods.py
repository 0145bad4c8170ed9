"""The practitioner's methods, each judged by its effect on data with a planted answer."""

import json

import numpy as np
import pandas as pd
import pytest

import tierbench
from tierbench.algorithms.preprocessing.columns import ColumnKinds
from tierbench.algorithms.preprocessing.selection import select

ON_REQUEST = ["baseline", "lasso", "decision_tree", "gradient_boosting", "deep_mlp"]

# Its best setting lies between the values of its grid, and it shows how many rows it was fitted to.
SHIFT = """
    import tierbench

    class Shift(tierbench.Algorithm):
        def space(self, data):
            return {"shift": tierbench.Range((-1.0, 0.6, 1.0))}

        def fit(self, train, params, effort):
            print("fitted to", len(train.y))
            return lambda x: x[:, 0] + params["shift"]

    tierbench.register("shift", tier="statistical", algorithm=Shift())
"""


def study_of(folder, tables, **options):
    study = tierbench.run(
        tables, target="y", out=folder, quiet=True, **{"repeats": 0, "splits": 1, "jobs": 1} | options
    )
    assert not study.failures, study.failures[0].record.error
    return study


def records(study):
    return {(job.dataset, job.algorithm): job.record for job in study.jobs}


def noise(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, columns)), columns=[f"x{number}" for number in range(columns)])


@pytest.mark.xdist_group("nets")
def test_algorithms_on_request_run_only_when_named_and_do_every_task(bench, customers, built_in_study):
    assert not built_in_study.failures
    results = built_in_study.results.query("algorithm in @ON_REQUEST")
    skill = np.where(results["metric"] == "auc", 2 * results["score"] - 1, 1 - results["score"])
    is_baseline = results["algorithm"] == "baseline"
    assert len(results) == 15
    np.testing.assert_allclose(skill[is_baseline], 0, atol=0.03)
    assert skill[~is_baseline].min() > 0.55
    default = study_of(bench.folder / "default", customers(), tier="statistical")
    assert list(default.results["algorithm"]) == ["glm", "naive_bayes"]


def test_a_robust_loss_is_chosen_and_resists_outliers(bench):
    table, random = noise(1500, 3), np.random.default_rng(1)
    truth = 3 * table["x0"] + table["x1"] ** 2
    wild = (random.random(1500) < 0.05) * random.choice([-80, 80], 1500)
    table["y"] = truth + random.normal(size=1500) / 2 + wild
    study = study_of(bench.folder / "out", {"t": table}, algorithm=["gradient_boosting", "xgboost"])
    predicted = study.predictions()
    errors = (
        ((predicted["prediction"] - truth[predicted["row"]].to_numpy()) ** 2).groupby(predicted["algorithm"]).mean()
    )
    assert json.loads(records(study)["t", "gradient_boosting"].params)["loss"] in ("huber", "absolute")
    assert errors["gradient_boosting"] < errors["xgboost"] / 3


@pytest.fixture
def line(bench):
    """Runs the shifting plugin on a straight line, and gives its record and the rows of each fit."""
    bench.write("shift.py", SHIFT)
    bench.write("line.csv", noise(600, 1).assign(y=lambda table: table["x0"] + noise(600, 1, 1)["x0"] / 3))

    def run(options, out="out"):
        bench(
            f"run line.csv --target y --splits 1 --plugin shift.py --algorithm shift --repeats 0 --out {out} {options}"
        )
        log = (bench.folder / out / "workers.log").read_text().splitlines()
        return tierbench.load(bench.folder / out).jobs[0].record, [int(line.split()[-1]) for line in log]

    return run


@pytest.mark.parametrize("tuner", ["random", "bayes", "hyperband", "bohb", "evolution"])
def test_a_tuner_finds_what_lies_between_the_values_of_the_grid(line, tuner):
    record, fits = line(f"--tuner {tuner} --trials 40")
    assert abs(json.loads(record.params)["shift"]) < 0.2
    assert 10 < record.candidates <= 40
    assert (min(fits) < 100) == (tuner in ("hyperband", "bohb"))


def test_a_tuner_is_repeatable(line):
    first, second = (line("--tuner bohb --trials 12", out)[0] for out in ("a", "b"))
    assert (first.params, first.score) == (second.params, second.score)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--validation holdout --folds 4", {315: 3}),
        ("--folds 5", {336: 15}),
        ("--validation repeated", {280: 27}),
        ("--validation nested --folds 2", {210: 8, 105: 12}),
    ],
)
def test_a_validation_fits_on_the_rows_that_it_says(line, options, expected):
    record, fits = line(options)
    assert pd.Series(fits).value_counts().to_dict() == {420: 1} | expected
    assert record.cv_score == pytest.approx(record.score, abs=0.15)


def test_rows_in_time_are_cut_only_once(line):
    fits = line("--validation repeated --time-column x0")[1]
    assert pd.Series(fits).value_counts().to_dict() == {210: 3, 280: 3, 350: 3, 420: 1}


def test_nesting_keeps_the_tuning_where_the_inner_folds_are_too_thin(bench):
    table = noise(100, 2).assign(y=np.arange(100) < 15)
    study = study_of(bench.folder / "out", table, algorithm="glm", validation="nested", folds=2, repeats=1)
    assert study.results["cv_score"].notna().all()


def test_another_method_never_mixes_with_a_studys_results(bench, line):
    line("")
    command = "run line.csv --target y --splits 1 --plugin shift.py --algorithm shift --out out"
    assert "made with tuner grid" in bench(f"{command} --tuner bayes", status=2).stderr
    assert "needs another --tuner" in bench(f"{command} --trials 5", status=2).stderr
    assert "'bayes'" in bench(f"{command} --tuner bays", status=2).stderr


@pytest.mark.parametrize("features", ["screen", "forward", "rfe", "lasso"])
def test_selection_finds_the_informative_columns_and_nothing_in_noise(bench, features):
    random = np.random.default_rng(1)
    table = noise(900, 30).assign(plan=random.choice(["a", "b", "c"], 900), shop=random.choice(list("pqrs"), 900))
    latent = table["x3"] - table["x17"] + 2 * (table["plan"] == "b") + random.normal(size=900) / 2
    tables = {
        "number": table.assign(y=latent),
        "classes": table.assign(y=np.array(["l", "m", "n"])[np.digitize(latent, [0, 1.5])]),
        # So many columns that some fit the training rows by luck, which would show if a fold saw its held-out rows.
        "noise": noise(400, 300).assign(y=random.choice(["yes", "no"], 400)),
    }
    found = records(study_of(bench.folder / "out", tables, algorithm="glm", features=features))
    for name in ("number", "classes"):
        assert {"x3", "x17", "plan"} <= set(found[name, "glm"].kept)
        assert len(found[name, "glm"].kept) <= 6
    assert found["noise", "glm"].cv_score == pytest.approx(0.5, abs=0.08)
    assert found["noise", "glm"].score == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(("features", "rows"), [("forward", 40), ("screen", 140)])
def test_selection_keeps_little_noise_of_a_small_wide_table(features, rows):
    strays = 0
    for seed in range(5):
        table = noise(rows, 300, seed)
        layout, target = ColumnKinds.of(table), 2 * table[["x0"]].to_numpy() + noise(rows, 1, 99).to_numpy()
        kept = select(features, layout.read(table), layout.sources(), target, seed)
        assert "x0" in kept
        strays += len(kept) - 1
    assert strays <= 3


def test_pca_keeps_a_share_of_the_variance(bench):
    factors = noise(600, 2, 1).to_numpy()
    table = (noise(600, 10) / 4 + factors[:, [0] * 7 + [1] * 3]).assign(y=factors.sum(axis=1) > 0)
    for variance, components in ((None, 2), (0.5, 1)):
        study = study_of(bench.folder / str(variance), table, algorithm="xgboost", features="pca", variance=variance)
        record = study.jobs[0].record
        assert (len(record.kept), record.score > 0.95) == (components, components == 2)


def test_ensembles_beat_members_that_complement_each_other(bench):
    # The GLM sees only the many small slopes, and naive Bayes has bins fine enough for the one wave.
    table = noise(3000, 12)
    table.iloc[:, 1:] += 2 * noise(3000, 1, 2).to_numpy()
    wave = 2.5 * np.sin(20 * np.pi * table["x0"].rank(pct=True))
    latent = wave + table.iloc[:, 1:11].to_numpy() @ np.tile([0.4, -0.4], 5) + noise(3000, 1, 1)["x0"] / 3
    tables = {"number": table.assign(y=latent), "classes": table.assign(y=pd.qcut(latent, 3, labels=list("abc")))}
    before = study_of(bench.folder / "out", tables, tier="statistical")
    study = study_of(bench.folder / "out", tables, tier="statistical", ensemble=["average", "weighted", "stack"])
    results = study.results.set_index(["dataset", "algorithm"])
    assert list(results["score"].drop(results.filter(like=":", axis=0).index)) == list(before.results["score"])
    for name, sign in (("number", -1), ("classes", 1)):
        rows = results.loc[name]
        members, stack = rows.loc[["glm", "naive_bayes"]], rows.loc["stack:statistical"]
        assert sign * stack["score"] > (sign * members["score"]).max() + 0.03
        assert stack["cv_score"] == pytest.approx(stack["score"], abs=0.06)
        assert stack["seconds"] > members["seconds"].sum()
        weights = list(json.loads(rows.loc["weighted:statistical", "params"]).values())
        assert min(weights) > 0.1
        assert sum(weights) == pytest.approx(1)
    again = study_of(bench.folder / "out", tables, tier="statistical")
    pd.testing.assert_frame_equal(again.results, study.results)


def test_an_algorithm_added_later_joins_the_ensemble(bench, customers):
    study_of(bench.folder / "out", customers(), tier="statistical", ensemble="average")
    study = study_of(bench.folder / "out", customers(), algorithm="lasso")
    assert "lasso" in json.loads(study.results.set_index("algorithm").loc["average:statistical", "params"])


def test_an_ensemble_turns_margins_into_probabilities(bench, customers):
    study = study_of(bench.folder / "out", customers(rows=600), algorithm=["svm", "knn"], ensemble="average")
    predicted = study.predictions(algorithm="average:classical")
    assert predicted["prediction"].between(0, 1).all()
    assert predicted["prediction"].mean() == pytest.approx(predicted["actual"].mean(), abs=0.05)


def test_further_splits_are_fresh_and_leave_the_first_alone(bench, customers):
    one = study_of(bench.folder / "out", customers(), algorithm="glm").results
    study = study_of(bench.folder / "out", customers(), algorithm="glm", splits=3)
    pd.testing.assert_frame_equal(study.results[:1], one)
    assert list(study.results["split"]) == [0, 1, 2]
    assert len({frozenset(rows) for _, rows in study.predictions().groupby("split")["row"]}) == 3
