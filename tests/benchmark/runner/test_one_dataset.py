"""A study of one dataset gathers enough evidence by default, and every output names the same model."""

import json

import numpy as np
import pandas as pd
import pytest

import tierbench

RUN = "run data.csv --target y --algorithm glm --algorithm decision_tree --out out"


def splits_of(results):
    return results.groupby(["dataset", "axis"])["split"].nunique().to_dict()


def test_a_small_table_gets_ten_splits_and_one_model_everywhere(bench, customers):
    table = customers("regression", 600)
    bench.write("data.csv", table.assign(y=table["y"] + 200 * ((table["age"] > 40) == (table["plan"] == "pro"))))

    shown = bench(RUN).stdout

    answer = json.loads((bench.folder / "out/answer.json").read_text())
    assert splits_of(bench.results()) == {("data", "full"): 10, ("data", "rows"): 1, ("data", "columns"): 1}
    assert answer == tierbench.load(bench.folder / "out").answer
    assert (answer["recommended"], answer["baseline"], answer["finding"]) == ("decision_tree", "glm", "pays")
    assert shown.index(answer["headline"]) < shown.index("decision_tree misses “y” by") < shown.index("MANOVA")
    assert "The model is decision_tree, which the study recommends" in bench("predict out data.csv").stderr

    bench(f"{RUN} --margin 0.99")

    assert tierbench.load(bench.folder / "out").answer["recommended"] == "glm"
    assert "The model is glm, which the study recommends" in bench("predict out data.csv").stderr


@pytest.mark.parametrize(("sizes", "splits"), [([12_000], 4), ([40_000], 1), ([300, 300], 1)])
def test_large_tables_and_several_get_fewer_splits(tmp_path, customers, sizes, splits):
    tables = {f"t{seed}": customers(rows=rows, seed=seed) for seed, rows in enumerate(sizes)}
    study = tierbench.run(tables, target="y", algorithm="baseline", repeats=0, jobs=1, out=tmp_path, quiet=True)
    assert set(splits_of(study.results).values()) == {splits}


def test_a_study_keeps_its_splits_and_a_dataset_that_joins_it_gets_one(bench, customers):
    bench.write("data.csv", customers())
    bench.write("more.csv", customers(seed=1))
    run = "--target y --algorithm baseline --repeats 0 --out out"
    bench(f"run data.csv {run} --splits 2")

    assert "No job is left" in bench(f"run data.csv {run}").stderr
    bench(f"run more.csv {run}")
    assert splits_of(bench.results()) == {("data", "full"): 2, ("more", "full"): 1}


@pytest.mark.parametrize(("days", "origins"), [(600, 10), (8, 3)])
def test_rows_in_time_get_rolling_origins(tmp_path, customers, days, origins):
    day = np.random.default_rng(0).permutation(600) * days // 600
    options = {"tier": "statistical", "algorithm": "decision_tree", "repeats": 0, "jobs": 1, "quiet": True}
    study = tierbench.run(customers(rows=600).assign(day=day), target="y", time_column="day", out=tmp_path, **options)

    tested = study.predictions(algorithm="glm")
    windows = pd.Series(day[tested["row"]]).groupby(tested["split"]).agg(["min", "max", "size"])
    trained = study.results.query("algorithm == 'glm'")["n_train"]
    assert windows["min"].nunique() == len(windows) == origins
    assert windows["max"].iloc[0] == days - 1
    assert list(trained) == [(day < first).sum() for first in windows["min"]]
    assert (windows["size"] / (windows["size"] + trained.to_numpy())).between(0.15, 0.5).all()
    assert (study.answer["low"] is None) == (days == 8)
    assert "too narrow" not in study.analyze().verdict


def test_five_positives_in_noise_prove_nothing(tmp_path):
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(2000, 4)), columns=[*"abcd"])
    options = {"algorithm": ["glm", "decision_tree"], "repeats": 0, "jobs": 1, "quiet": True}
    study = tierbench.run(table.assign(y=1 * (table.index % 400 == 7)), target="y", out=tmp_path, **options)

    assert (study.answer["finding"], study.answer["low"]) == ("unclear", None)
    assert "the table has only 5 rows in which “y” is “1”" in study.analyze().verdict
