"""Bad input gets one line and exit status 2, before any job starts."""

import pytest


@pytest.fixture(scope="module")
def files(module_bench, customers):
    table = customers()
    module_bench.write("data.csv", table)
    module_bench.write("same.csv", table.assign(y="yes"))
    module_bench.write("tiny.csv", table.head(6))
    module_bench.write("broken.py", "import tierbench\n1 / 0\n")
    module_bench.write("typo.toml", "repeets = 2\n")
    module_bench.write("garbled.toml", "repeats = = 2\n")
    module_bench.write("deep.toml", f"a = {'[' * 3000}{']' * 3000}")
    for depth in (101, 3000):
        module_bench.write(f"{depth}.json", '{"a":' * (depth + 1) + "1" + "}" * (depth + 1))
    return module_bench


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("run date.csv --target y", "data.csv'?"),
        ("run credit_scorng", "'credit_scoring'?"),
        ("run data.csv --target spent", "'spend'?"),
        ("run data.csv", "--target"),
        ("run same.csv --target y", "one"),
        ("run tiny.csv --target y", "6 rows"),
        ("run --tier clasical", "'classical'?"),
        ("run --algorithm xgbost", "'xgboost'?"),
        ("run --suite quik", "'quick'?"),
        ("run --only regresion", "'regression'?"),
        ("run credit_scoring --only regression", "No dataset is regression"),
        ("run --repeats -1", "Repeats cannot be -1"),
        ("run --repeats 1000000", "1000"),
        ("run --jobs 0", "Jobs cannot be 0"),
        ("run --time-limit 0", "Time limit"),
        ("run --time-limit nan", "Time limit"),
        ("run --memory-limit lots", "Memory limit"),
        ("run --memory-limit 4", "4GB"),
        ("run --plugin absent.py", "absent.py"),
        ("run --plugin broken.py", "line 2: ZeroDivisionError"),
        ("run --study typo.toml", "'repeats'?"),
        ("run --study garbled.toml", "line 1"),
        ("run --study deep.toml", "deep.toml cannot be read"),
        ("run deep.toml", "deep.toml cannot be read"),
        ("run 101.json --target a", "more than 100 levels"),
        ("run 3000.json --target a", "more than 100 levels"),
        ("status .", "no study"),
        ("export nowhere --predictions", "no study"),
    ],
)
def test_bad_input(files, command, said):
    done = files(command, status=2)
    assert said in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not done.stdout
    assert not (files.folder / "results").exists()
