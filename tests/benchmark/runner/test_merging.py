"""Studies that were run apart join into one."""

import json
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from tables import customers

import tierbench
from tierbench import TierbenchError

pytestmark = pytest.mark.xdist_group("merging")
COMMON = {"target": "y", "splits": 1, "ensemble": "average", "jobs": 1, "quiet": True}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for task in ("binary", "regression"):
        customers(task).to_csv(folder / f"{task}.csv", index=False)

    def run(name, tasks, algorithms, **options):
        files = [folder / f"{task}.csv" for task in tasks.split()]
        return tierbench.run(files, algorithm=algorithms.split(), out=folder / name, **COMMON | options)

    return run


@pytest.fixture(scope="module")
def first(run):
    return run("first", "binary", "glm knn")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_parts_by_dataset_and_by_algorithm_give_the_whole_study(bench, run, first):
    parts = [first, run("second", "binary", "naive_bayes glm"), run("third", "regression", "glm naive_bayes knn")]
    whole, before = run("whole", "binary regression", "glm naive_bayes knn"), [contents(part.folder) for part in parts]
    assert "Use " in bench("merge --out out", *(part.folder for part in parts)).stdout
    assert before == [contents(part.folder) for part in parts]
    pd.testing.assert_frame_equal(
        bench.scores().drop(columns="params"), bench.scores(whole.folder).drop(columns="params")
    )
    merged, order = tierbench.load(bench.folder / "out"), ["dataset", "algorithm", "row"]
    pd.testing.assert_frame_equal(
        *(each.predictions().sort_values(order, ignore_index=True) for each in (merged, whole))
    )
    assert json.loads((bench.folder / "out/answer.json").read_text())["gain"] == pytest.approx(whole.answer["gain"])
    assert "No job is left" in bench("run --study out/study.toml --out out").stderr
    assert len(tierbench.predict(merged, customers(), dataset="binary", quiet=True)) == 300
    regrouped = bench("report out --tiers", "simple=naive_bayes;better=glm,knn").stdout
    assert "the better tier" in regrouped


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, r"the seed \(0 and 1\)"),
        ({"splits": 2}, r"the splits of 'binary' \(1 and 2\)"),
        ({"drop": "age"}, "the data of 'binary'"),
        ({"folds": 4}, r"folds \(3 and 4\)"),
    ],
)
def test_what_differs_is_named_and_nothing_is_written(run, first, tmp_path, options, message):
    other = run(next(iter(options)), "binary", "naive_bayes", repeats=0, **options)
    with pytest.raises(TierbenchError, match=message):
        tierbench.merge(first, other, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_mixed_machines_are_flagged_and_no_input_can_be_the_output(bench, run, first):
    other = shutil.copytree(run("other", "binary", "naive_bayes").folder, bench.folder / "other")
    with closing(sqlite3.connect(other / "study.sqlite")) as store, store:
        store.execute("UPDATE records SET json = json_set(json, '$.machine', 'another')")
    assert "2 types of machine" in bench("merge --out out", first.folder, other).stderr
    assert "2 types of machine" in (bench.folder / "out/report.html").read_text()
    for out in ("out", "other", "other/inside"):
        assert "Choose a new folder" in bench(f"merge --out {out}", first.folder, other, status=2).stderr


def test_a_dataset_that_lacks_an_algorithm_is_named(bench, first):
    bench.write("more.csv", customers(seed=1))
    bench("run more.csv --target y --algorithm glm --splits 1 --repeats 0 --out more")
    assert "more lacks knn, and is left out" in bench("merge more --out out", first.folder).stderr
