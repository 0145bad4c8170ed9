"""The command line as a Unix tool, and its options as Python keywords."""

import inspect
import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.main import get_command

import tierbench
from tierbench.cli.main import app

SETTINGS = {
    **{"only": "classification", "tier": "statistical", "algorithm": "baseline", "repeats": 0, "splits": 2, "seed": 3},
    **{"tuner": "random", "trials": 2, "validation": "holdout", "folds": 4, "features": "pca", "variance": 0.5},
    **{"ensemble": "average", "time_limit": 99, "memory_limit": "2GB", "margin": 0.02, "tier_score": "mean", "jobs": 1},
    **{"plugin": "empty.py", "study": "base.toml", "retry_failed": True, "replace": True, "mix_machines": True},
    **{"target": "y", "drop": "spend", "keep": "age", "task": "classification", "positive": "no", "file": "data.csv"},
    **{"group_column": "shop", "header": 1, "encoding": "utf-8", "delimiter": ",", "decimal": ".", "missing": "west"},
    **{"date_order": "dmy", "split": "random", "kind": "visits=category", "out": "out"},
    **{"fraction": 0.5, "metric": "brier", "weight": "size", "incumbent": "score", "benefit": 3, "cost": 1},
}
# These cannot go with the others, so each shows that it arrives by the error that it gives.
REFUSALS = {
    "suite": "no suite",
    "sheet": "not a workbook",
    "time_column": "no column",
    **dict.fromkeys(["cost_over", "cost_under"], "cannot be 'absent'"),
    "scheduler": "cannot be reached",
    **dict.fromkeys(["tls_ca_file", "tls_cert", "tls_key"], "need --scheduler"),
}


@pytest.fixture(autouse=True)
def _files(bench, customers, monkeypatch):
    table = customers(rows=100)
    bench.write("source/data.csv", table.assign(shop=table.index // 2, size=1 + table.index % 3, score=table.index % 7))
    bench.write("empty.py", "")
    bench.write("base.toml", "")
    monkeypatch.chdir(bench.folder)


def test_every_option_is_a_keyword_with_the_same_effect(bench):
    assert {each.name for each in get_command(app).commands["run"].params} == {"data", *SETTINGS, *REFUSALS}
    tierbench.run("source", **SETTINGS, quiet=True)
    flags = [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in SETTINGS.items()]
    bench("run source", *flags, "--out=shell")
    assert (bench.folder / "out/study.toml").read_text() == (bench.folder / "shell/study.toml").read_text()
    assert bench.scores().equals(bench.scores("shell"))


@pytest.mark.parametrize("name", REFUSALS)
def test_the_other_options_are_keywords_too(name):
    value = "no-such-protocol://127.0.0.1:1" if name == "scheduler" else "absent"
    with pytest.raises(tierbench.TierbenchError, match=REFUSALS[name]):
        tierbench.run("source", target="y", algorithm="glm", quiet=True, **{name: value})


@pytest.mark.parametrize("kind", [{"visits": "category"}, ["visits=category"]])
def test_kinds_may_be_a_dict_or_a_list(kind):
    study = tierbench.run("source", target="y", algorithm="baseline", repeats=0, kind=kind, quiet=True)
    assert 'visits = "category"' in (study.folder / "study.toml").read_text()


@pytest.mark.parametrize("name", ["run", "plan", "explain", "predict"])
def test_a_function_lists_every_option_of_its_command(name):
    function, command = getattr(tierbench, name), get_command(app).commands[name]
    options = {each.name for each in command.params} - {"folder", *["out"] * (name == "predict")}
    assert options <= inspect.signature(function).parameters.keys()
    assert all(f"{option}: " in function.__doc__ for option in options)


def test_the_help_loads_no_large_library():
    code = "import sys, tierbench.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"numpy", "pandas", "pydantic", "rich"} & set(loaded)


def test_a_study_file_sets_the_fractions_and_moves_an_algorithm(bench):
    bench.write("own.toml", 'fractions = [0.5, 0.1]\nalgorithm_tiers = { naive_bayes = "advanced" }')
    bench("run source --target y --study own.toml --algorithm naive_bayes --algorithm glm --out out")
    rows = bench.results().query("axis != 'columns'")
    assert dict(zip(rows["fraction"], rows["n_train"], strict=True)) == {1: 70, 0.1: 7, 0.5: 35}
    assert dict(zip(rows["algorithm"], rows["tier"], strict=True)) == {"glm": "statistical", "naive_bayes": "advanced"}
    assert "No job is left" in bench("run --study out/study.toml --out out").stderr


def test_a_reader_that_leaves_early_changes_no_exit_status(bench):
    run = "run source --target y --tier statistical --splits 1 --out out"
    for command in (run, "export out --predictions", "export out", "status out", "list datasets", "--help"):
        process = bench.start(command)
        process.stdout.close()
        said = process.stderr.read()
        assert process.wait() == 0, said
        assert "pipe" not in said
    assert len(bench.results()) == 10


def test_the_version_is_the_installed_one(bench):
    assert tierbench.__version__ == version("tierbench")
    assert bench("--version", fresh=True).stdout == f"tierbench {tierbench.__version__}\n"


@pytest.mark.parametrize("arguments", ["{}.csv", "{}/data.csv", "source --plugin {}.py", "source --missing {}"])
def test_a_name_that_is_not_utf_8_is_named_before_anything_is_written(bench, arguments):
    name, table = os.fsdecode(b"caf\xe9"), (bench.folder / "source/data.csv").read_text()
    for path, content in {f"{name}.csv": table, f"{name}/data.csv": table, f"{name}.py": ""}.items():
        bench.write(path, content)
    assert "caf\\xe9" in bench(f"run {arguments.format(name)} --target y", status=2).stderr
    assert not (bench.folder / "results").exists()


def test_a_terminal_that_takes_only_ascii_still_gets_the_answer(bench, customers):
    bench.write("a.csv", customers())
    only_ascii = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = "run a.csv --target y --algorithm glm --algorithm knn --repeats 0 --splits 1 --out out"
    printed = bench(run, env=only_ascii, fresh=True).stdout
    assert "AUC ?" in printed
    assert "Use " in printed
