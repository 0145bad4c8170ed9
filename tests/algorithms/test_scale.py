"""The paths for large tables, on a small one with the thresholds lowered."""

import numpy as np
import pandas as pd
import pytest

import tierbench
from tierbench.analysis.metrics import METRICS

ROWS = 6000
LOWERED = "tuning_rows = 700\nscored_rows = 1500\n"

# It tells when it runs, so that a test can see which jobs overlapped.
SLEEPER = """
    import time
    import tierbench

    class Sleeper(tierbench.Algorithm):
        def space(self, data):
            print(time.time())
            time.sleep(2)
            print(time.time())
            return {}

        def fit(self, train, params, effort):
            return lambda x: x[:, 0]

    for name in ("first", "second"):
        tierbench.register(name, tier="classical", algorithm=Sleeper())
"""


def skills(results):
    skill = [METRICS[job.metric].skill(job.score) for job in results.itertuples()]
    return results.assign(skill=skill).set_index(["dataset", "algorithm"])["skill"]


def run(bench, name, thresholds, tables, **options):
    path = bench.write(f"{name}.toml", thresholds)
    study = tierbench.run(tables, target="y", study=path, splits=1, out=bench.folder / name, quiet=True, **options)
    assert not study.failures, study.failures[0].record.error
    return study


@pytest.mark.xdist_group("nets")
def test_each_scalable_form_learns_from_all_its_parts(bench, customers):
    tables = {task: customers(task, 450).sort_values("y") for task in ("binary", "multiclass", "regression")}
    results = run(bench, "out", "tuning_rows = 100", tables, tier=["classical", "advanced"], repeats=0, jobs=1).results
    assert list(results["rows_used"]) == [315] * 21
    assert set(results["tuned_on"]) == {100}
    assert skills(results).min() > 0.5


@pytest.mark.parametrize(
    "tier", ["statistical", *(pytest.param(tier, marks=pytest.mark.simulation) for tier in ("classical", "advanced"))]
)
def test_each_scalable_form_agrees_with_its_form_in_memory(bench, customers, tier):
    # Sorted by the target, which is the worst order for a model that learns from one part after another.
    tables = {task: customers(task, ROWS).sort_values("y") for task in ("binary", "multiclass", "regression")}
    held = run(bench, "held", "scored_rows = 1500", tables, tier=tier, repeats=0).results
    streamed = run(bench, "streamed", LOWERED, tables, tier=tier, repeats=0).results
    assert (streamed["rows_used"] == streamed["n_train"]).all()
    assert set(streamed["n_test"]) == {1500}
    assert (skills(streamed) - skills(held)).abs().max() < 0.02


def test_a_level_of_a_large_category_is_learned_from_all_the_parts(bench):
    random = np.random.default_rng(0)
    shops = random.integers(600, size=2 * ROWS)
    table = pd.DataFrame({"shop": [f"shop {number}" for number in shops], "size": random.normal(size=2 * ROWS)})
    table["y"] = random.normal(size=600)[shops] + random.normal(size=2 * ROWS) / 2
    # One part has about a row a shop, which could explain under half of the variance.
    assert run(bench, "out", LOWERED, table, algorithm="glm", repeats=0, split="random").results["score"].item() < 0.35


def test_a_table_of_very_many_categories_keeps_its_signal(bench):
    random = np.random.default_rng(0)
    codes = random.integers(20, size=(1500, 120))
    table = pd.DataFrame(np.char.add("level ", codes.astype(str))).add_prefix("kind ")
    table["y"] = codes[:, 0] % 2 + codes[:, 1] % 3 + random.normal(size=1500) / 2
    results = run(bench, "out", "", table, algorithm=["glm", "knn"], repeats=0).results
    assert results["score"].max() < 0.35


def test_a_class_may_have_fewer_rows_than_there_are_parts(bench, customers):
    table = customers("multiclass", ROWS)
    table.loc[:3, "y"] = "rare"
    results = run(bench, "out", LOWERED, table, algorithm=["glm", "naive_bayes", "random_forest"], repeats=0).results
    assert results["score"].min() > 0.7


def test_a_cap_keeps_the_draws_in_proportion(bench, customers):
    study = run(bench, "out", LOWERED, customers(rows=ROWS), algorithm=["glm", "lasso"], repeats=1)
    by_rows = [job for job in study.jobs if job.variant.axis != "columns"]
    used = {(job.algorithm, job.variant.fraction): job.record.rows_used for job in by_rows}
    assert [used["lasso", share] for share in (0.2, 0.8, 1)] == [280, 1120, 1400]
    assert [used["glm", share] for share in (0.2, 0.8, 1)] == [840, 3360, 4200]
    assert {(job.variant.fraction, job.record.tuned_on) for job in by_rows} == {(0.2, 140), (0.8, 560), (1, 700)}
    tested = study.predictions().groupby("algorithm")["row"].apply(list)
    assert tested["glm"] == tested["lasso"]


@pytest.mark.parametrize(("expected", "overlap"), [(10**6, True), (10**13, False)])
@pytest.mark.fresh
def test_jobs_that_are_expected_to_be_big_take_turns(bench, customers, monkeypatch, expected, overlap):
    monkeypatch.setattr("tierbench.execution.limits.memory_needed", lambda job, data, cost: expected)
    monkeypatch.setattr("tierbench.runner.runner.physical_cores", lambda: 2)
    plugin = bench.write("sleeper.py", SLEEPER)
    run(bench, "out", "", customers(), plugin=plugin, algorithm=["first", "second"], repeats=0)
    times = sorted(map(float, (bench.folder / "out/workers.log").read_text().split()))
    assert (times[1] - times[0] < 2) == overlap
