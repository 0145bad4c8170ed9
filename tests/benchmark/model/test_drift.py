import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tierbench.datasets.columns.profile import profile_columns
from tierbench.model.prediction.drift import Reservoir, find_drift


def drifted(before, after, batch=10**9):
    def typed(frame):
        return pa.Table.from_pandas(frame.astype({name: "category" for name in frame if name in ("plan", "shop")}))

    sample = Reservoir(after.shape[1])
    for start in range(0, len(after), batch):
        sample.add(typed(after[start : start + batch]))
    return {each.column for each in find_drift(profile_columns(typed(before)), sample.rows)}


@pytest.fixture
def table(orders):
    def make(rows, seed):
        shops = np.random.default_rng(seed + 1000).integers(0, 400, rows)
        return orders(rows, seed).drop(columns=["order_id", "value", "region"]).assign(shop=shops.astype(str))

    return make


@pytest.mark.parametrize("rows", [1, 5, 40, 1000])
def test_rows_from_the_same_source_have_not_drifted(table, rows):
    assert sum(bool(drifted(table(300, seed), table(rows, seed + 100))) for seed in range(12)) == 0


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("weight", lambda cells: cells + 1),
        ("weight", lambda cells: 10 + 2.5 * (cells - 10)),
        ("noise", lambda cells: cells.where(cells.index % 3 > 0)),
        ("noise", lambda cells: cells * np.nan),
        ("plan", lambda cells: cells.where(cells.index % 3 > 0, "pro")),
        ("shop", lambda cells: "new" + cells),
        ("placed", lambda cells: cells + pd.Timedelta(days=120)),
        ("remark", lambda cells: cells.str.replace("parcel", "letter")),
    ],
)
def test_drift_is_found_only_where_it_was_planted(table, column, change):
    new = table(600, 1)
    assert drifted(table(600, 0), new.assign(**{column: change(new[column])})) == {column}


def test_a_great_change_shows_in_five_rows(table):
    new = table(5, 1)
    assert drifted(table(300, 0), new.assign(weight=new["weight"] * 1000)) == {"weight"}


def test_a_huge_file_shows_drift_at_its_end_but_not_a_tiny_shift():
    before, after = (
        pd.DataFrame(np.random.default_rng(rows).normal(size=(rows, 2)), columns=["late", "trifle"])
        for rows in (10_000, 400_000)
    )
    after["trifle"] += 0.12
    after.loc[300_000:, "late"] += 3
    assert drifted(before, after, batch=50_000) == {"late"}


def test_two_of_1500_columns_are_found():
    before, after = (
        pd.DataFrame(np.random.default_rng(rows).normal(size=(rows, 1500))).add_prefix("c") for rows in (400, 200)
    )
    after[["c7", "c1400"]] += 1
    assert drifted(before, after) == {"c7", "c1400"}
