"""Models that take the typed table as it is."""

import numpy as np
import pandas as pd
import pytest
import tables

import tierbench

PLUGIN = """
    import pandas as pd
    import skrub
    import tierbench
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

    def checked(frame):
        kinds = {name: kind.name for name, kind in frame.dtypes.items()}
        assert list(kinds) == ["age", "spend", "visits", "plan", "region", "joined"], kinds
        assert list(kinds.values())[2:] == ["float64", "category", "category", "datetime64[us]"], kinds
        assert len(frame) < 50 or frame[["visits", "region"]].isna().any().all()
        assert list(frame["plan"].cat.categories[:3]) == ["basic", "plus", "pro"]
        return frame

    one_hot = OneHotEncoder(handle_unknown="ignore")
    by_name = make_column_transformer((SimpleImputer(), ["age", "visits"]), (one_hot, ["plan"]))
    pipelines = {
        "checked": make_pipeline(FunctionTransformer(checked), by_name, Ridge()),
        "by_name": make_pipeline(by_name, Ridge()),
        "skrub": skrub.tabular_pipeline(Ridge()),
    }
    for name, each in pipelines.items():
        tierbench.register(name, tier="classical", regressor=each, grid={"ridge__alpha": [1, 100]}, encoding="frame")
"""


@pytest.fixture
def table(bench):
    bench.write("mine.py", PLUGIN)
    days = np.random.default_rng(0).integers(0, 900, 300)
    return tables.customers("regression").assign(joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))


def test_pipelines_get_names_categories_dates_and_gaps(bench, table):
    plugin = bench.folder / "mine.py"
    study = tables.run(bench.folder, table, ["checked", "by_name", "skrub"], plugin=plugin)
    assert set(study.status) == {"ok"}, study.failures
    assert study.results["score"].max() < 0.45
    new = table[table.columns[::-1]][:3].assign(plan=["pro", "advance", "pro"])
    assert tierbench.predict(study, new, algorithm="checked", plugin=plugin, quiet=True)["y"].notna().all()
    model = tierbench.train(study, algorithm="by_name", plugin=plugin, out=bench.folder / "model", quiet=True)
    assert np.corrcoef(model.predict(table), table["y"])[0, 1] > 0.75


@pytest.mark.parametrize("features", ["screen", "pca"])
def test_a_selection_comes_before_the_frame(bench, table, features):
    study = tables.run(bench.folder, table, "skrub", plugin=bench.folder / "mine.py", features=features)
    assert study.results["score"][0] < 0.5 and "region" not in study.jobs[0].record.kept


def test_the_optional_boosters_learn_from_many_levels_and_run_only_when_named(bench):
    random = np.random.default_rng(0)
    shops = random.integers(0, 60, 1500)
    table = pd.DataFrame({"shop": [f"shop {each}" for each in shops], "noise": random.normal(size=1500).round(2)})
    table["y"] = (random.normal(size=60)[shops] + random.normal(0, 0.4, 1500)).round(3)
    study = tables.run(bench.folder, table, ["lightgbm", "catboost"], split="random")
    assert study.results["score"].max() < 0.3
    listed = [line.split() for line in bench("list algorithms").stdout.splitlines()]
    assert sum("default" in line for line in listed) == 9
