"""What a later release does with a study of an earlier one."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest

import tierbench
from tierbench.algorithms.builtin import BUILT_IN
from tierbench.datasets.sources.locate import card_files
from tierbench.datasets.sources.lookup import find_card
from tierbench.study.store import FORMAT_VERSION

FORMATS = Path(__file__).with_name("formats")
AGAIN = "run --study out/study.toml --out out --mix-machines"
TRAINING = "--data synthetic:rows=120,columns=3"
# Each is put before a command, and stands in for a later release.
REVISE_GLM = """
    from dataclasses import replace
    from tierbench.algorithms.registry import PROCESS_REGISTRY as registry
    registry.entries["glm"] = replace(registry.entries["glm"], revision=registry.entries["glm"].revision + 1)
"""
# Other modules copy this as they are imported, so it needs a new interpreter.
REVISE_PIPELINE = "from tierbench.algorithms import builtin; builtin.PIPELINE_REVISION += 1"
PLUGIN = """
    import tierbench
    from sklearn.tree import DecisionTreeClassifier
    tierbench.register("mine", tier="classical", classifier=DecisionTreeClassifier(max_depth=2))
"""


def upgrade(bench, code):
    """Make the test's later commands those of another release."""
    installed = Path(bench.script).read_text()
    bench.script = bench.write("upgraded", f"#!{sys.executable}\n{dedent(code)}\n{installed}")
    bench.script.chmod(0o755)


def sql(bench, statement):
    with closing(sqlite3.connect(bench.folder / "out/study.sqlite")) as store, store:
        return store.execute(statement).fetchall()


def lose_record(bench, algorithm):
    sql(bench, f"DELETE FROM records WHERE key IN (SELECT key FROM plan WHERE algorithm = '{algorithm}')")


@pytest.fixture(scope="module")
def made(module_bench, customers):
    module_bench.write("data.csv", customers(rows=100))
    module_bench.write("mine.py", PLUGIN)
    module_bench(
        "run data.csv --target y --tier statistical --plugin mine.py --algorithm mine --splits 1 --repeats 0 --out out"
    )
    return module_bench.folder


@pytest.fixture
def before(made, bench):
    shutil.copytree(made / "out", bench.folder / "out")
    return bench.results()


@pytest.fixture
def released(bench):
    """A finished study of release 0.1.0, with its LaTeX and Markdown reports, a comparison and an explanation."""
    shutil.copytree(FORMATS / "1-reported", bench.folder / "out")
    return bench.results()


@pytest.mark.parametrize(
    "code", [REVISE_GLM, pytest.param(REVISE_PIPELINE, marks=pytest.mark.fresh)], ids=["algorithm", "pipeline"]
)
def test_a_finished_study_stays_finished_and_its_model_is_fitted_again(bench, before, made, code):
    upgrade(bench, code)
    assert "No job is left" in bench(AGAIN).stderr
    pd.testing.assert_frame_equal(bench.results(), before)
    scored = bench("predict out --algorithm glm", made / "data.csv")
    assert "revised glm since the study" in scored.stderr
    assert len(scored.stdout.splitlines()) == 101


def test_a_study_still_predicts_after_its_libraries_are_upgraded(bench, before, made):
    same = bench("predict out --algorithm glm", made / "data.csv")
    sql(bench, "UPDATE outline SET json = json_set(json, '$.versions.scipy', '1.0.0')")
    upgraded = bench("predict out --algorithm glm", made / "data.csv")
    assert "since the study" not in same.stderr
    assert "The version of scipy has changed since the study" in upgraded.stderr
    assert upgraded.stdout == same.stdout


@pytest.mark.parametrize("measures", ["rmse,mae,mae_percent_of_range", "k,precision_at_k", "accuracy,k,precision_at_k"])
def test_the_measures_of_any_task_are_known_as_tierbenchs_own(bench, released, measures):
    bench.write("out/tables/measures.csv", f"dataset,task,tier,algorithm,split,{measures}\n")
    bench("report out")
    assert len(pd.read_csv(bench.folder / "out/tables/measures.csv")) == len(released)


def test_an_unfinished_study_names_what_was_revised_and_replaces_only_that(bench, before):
    lose_record(bench, "naive_bayes")
    upgrade(bench, REVISE_GLM)
    assert "another revision of 'glm'. Choose" in bench(AGAIN, status=2).stderr
    assert "Running 2 jobs" in bench(f"{AGAIN} --replace").stderr
    assert list(bench.results()["seconds"] == before["seconds"]) == [False, False, True]


@pytest.mark.fresh
def test_a_study_keeps_its_split_and_columns_when_the_checks_would_now_object(bench, customers):
    table = pd.concat([customers(rows=150)] * 2).assign(y=lambda table: table["age"] * table["spend"])
    table = table.assign(share=[f"{number % 40}%" for number in range(300)], mileage=np.arange(300) ** 2)
    (bench.folder / "data.csv").write_text(table.to_csv())
    run = "run data.csv --target y --algorithm glm --splits 1 --repeats 0 --out out"
    bench.write("first.toml", 'name = "data"\nsource = "data.csv"\nreading_revision = 1')
    bench(f"{run.replace('data.csv', 'first.toml')} --split random --keep age --keep spend")
    # As in a study from before these checks, nothing says to keep them.
    sql(bench, "UPDATE outline SET json = json_remove(json, '$.settings.datasets[0].keep')")
    assert len(bench("predict out data.csv", env={"TIERBENCH_CACHE": "empty"}).stdout.splitlines()) == 301
    assert "No job is left" in bench(run).stderr
    assert "formula of 'age', 'spend'" in bench(f"{run}-new", status=2).stderr


def test_results_of_two_pipelines_never_mix(bench, before):
    upgrade(bench, REVISE_PIPELINE)
    assert "all algorithms share" in bench(f"{AGAIN} --algorithm knn", status=2, fresh=True).stderr


def test_format_1_is_migrated_only_by_a_run(bench, released):
    store = (bench.folder / "out/study.sqlite").read_bytes()
    ((new,),) = card_files(find_card("synthetic:rows=40,columns=3")).values()
    for command in (
        "status out",
        "report out",
        f"predict out {new} {TRAINING}",
        "plan --study out/study.toml --out out",
    ):
        bench(command)
    assert (bench.folder / "out/study.sqlite").read_bytes() == store
    assert "No job is left" in bench("run --study out/study.toml --out out").stderr
    assert sql(bench, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    pd.testing.assert_frame_equal(bench.results(), released)


def test_an_unfinished_study_of_format_1_reruns_only_the_algorithms_that_are_revised(bench, released):
    revised = released["algorithm"].isin([entry.name for entry in BUILT_IN if entry.revision > 1])
    again = revised | (released["algorithm"] == "knn")
    lose_record(bench, "knn")
    assert "another revision of" in bench(AGAIN, status=2).stderr
    assert f"Running {again.sum()} jobs" in bench(f"{AGAIN} --replace").stderr
    assert list(bench.results()["seconds"] != released["seconds"]) == list(again)
    assert "No job is left" in bench(AGAIN).stderr


def test_the_reports_in_a_folder_of_format_1_are_told_apart_from_the_users_files(bench, released):
    mine = [bench.write(f"out/{name}", "my own work") for name in ("tables/effects.csv", "figures/ranks.pdf")]
    shutil.copytree(bench.folder / "out", bench.folder / "copy")
    for format in ("latex", "markdown", "html"):
        tierbench.analyze(bench.folder / "out", out=bench.folder / "out", format=format, margin=0.2)
    tierbench.compare(bench.folder / "out", bench.folder / "copy").write(bench.folder / "out", "markdown")
    bench(f"explain out --row 5 {TRAINING}")
    assert [path.read_text() for path in mine] == ["my own work"] * 2

    bench.write("copy/report.tex", "\\documentclass{article}")
    assert "copy/report.tex was not written by tierbench" in bench("report copy --format latex", status=2).stderr
