"""A library that does not import stops a command, and is never an algorithm's result."""

import pytest

import tierbench

RUN = "run data.csv --target y --splits 1 --algorithm glm --repeats 0 --jobs 1 --out out"
LATE = """
    import tierbench

    class Late(tierbench.Algorithm):
        def space(self, data):
            return {}
        def fit(self, train, params, effort):
            import no_such_library

    tierbench.register("late", tier="classical", algorithm=Late())
"""


@pytest.fixture(autouse=True)
def _data(bench, customers):
    bench.write("data.csv", customers(rows=100))


def breaking(bench, library, code="raise AttributeError('no _tf_api_names')"):
    return {"PYTHONPATH": str(bench.write(f"site-packages/{library}/__init__.py", code).parents[1])}


@pytest.mark.parametrize(
    ("options", "library", "code", "cause"),
    [
        ("--algorithm gru", "tensorflow", "raise AttributeError('no _tf_api_names')", "no _tf_api_names"),
        ("--algorithm xgboost", "xgboost", "raise OSError('libomp.dylib is missing')", "libomp.dylib"),
        ("--algorithm xgboost", "xgboost", "import os; os.abort()", "SIGABRT"),
        ("--tuner bayes", "optuna", "raise ImportError('half installed')", "half installed"),
    ],
)
def test_it_is_named_with_the_remedy_before_there_is_a_folder(bench, options, library, code, cause):
    message = bench(f"{RUN} {options}", env=breaking(bench, library, code), status=2).stderr.splitlines()[-1]
    assert all(part in message for part in (f"needs {library},", cause, "Install it again"))
    assert not (bench.folder / "out").exists()


def test_a_study_is_left_as_it_was_and_needs_only_the_libraries_of_its_missing_jobs(bench):
    bench(f"{RUN} --algorithm xgboost")
    broken, before = breaking(bench, "xgboost"), (bench.folder / "out/study.sqlite").read_bytes()
    assert "needs xgboost" in bench(f"{RUN} --algorithm xgboost --repeats 1", env=broken, status=2).stderr
    assert (bench.folder / "out/study.sqlite").read_bytes() == before
    assert "needs xgboost" in bench("predict out data.csv --algorithm xgboost", env=broken, status=2).stderr
    assert "No job is left" in bench(f"{RUN} --algorithm xgboost", env=broken).stderr


def test_an_import_that_fails_inside_a_job_leaves_it_pending(bench):
    bench.write("late.py", LATE)
    assert (
        "late needs no_such_library" in bench(f"{RUN} --plugin late.py --algorithm late", status=2, fresh=True).stderr
    )
    assert not tierbench.load(bench.folder / "out").failures
