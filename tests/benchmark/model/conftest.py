import numpy as np
import pandas as pd
import pytest

import tierbench


@pytest.fixture(scope="session")
def orders():
    """Makes a table of every kind of column. `value` is a known sum, in which `noise` and `region` play no part."""

    def make(rows=600, seed=0):
        random = np.random.default_rng(seed)
        words = np.array(["please", "send", "the", "parcel", "soon", "to", "our", "office", "door", "thanks"])
        urgent = random.random(rows) < 0.3
        table = pd.DataFrame(
            {
                "order_id": [f"{number:06}" for number in random.permutation(10 * rows)[:rows]],
                "weight": random.normal(10, 2, rows).round(2),
                "noise": np.where(random.random(rows) < 0.1, np.nan, random.normal(0, 1, rows).round(2)),
                "plan": random.choice(["basic", "plus", "pro"], rows),
                "region": random.choice(["001", "002", "003"], rows),
                "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 360, rows), "D"),
                "remark": [" ".join([*random.choice(words, 6), "urgent" if flag else "normal"]) for flag in urgent],
            }
        )
        value = 100 + 10 * table["weight"] + 25 * (table["plan"] == "pro") + 15 * urgent + random.normal(0, 1, rows)
        return table.assign(value=value.round(2))

    return make


@pytest.fixture(scope="session")
def run():
    def run(folder, table, target, algorithm="glm", **options):
        table.to_csv(folder / "train.csv", index=False)
        options |= {"repeats": 0, "splits": 1, "jobs": 1, "quiet": True, "out": folder / "out"}
        return tierbench.run(folder / "train.csv", target=target, algorithm=algorithm, **options)

    return run


@pytest.fixture(scope="session")
def order_study(tmp_path_factory, orders, run):
    return run(tmp_path_factory.mktemp("orders"), orders(), "value", ["glm", "naive_bayes"])
