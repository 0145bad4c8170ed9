import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from tierbench.datasets.errors import DataError
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sampling.draws import draw
from tierbench.datasets.sampling.variants import Variant
from tierbench.datasets.sources.lookup import find_card
from tierbench.datasets.synthetic import table as synthetic
from tierbench.datasets.synthetic.table import Synthetic


def test_a_shorter_table_is_the_start_of_a_longer_one(monkeypatch):
    monkeypatch.setattr(synthetic, "BLOCK_CELLS", 2000)
    short, long, other = (
        pa.concat_tables(Synthetic(rows=rows, seed=seed).blocks()) for rows, seed in [(130, 0), (400, 0), (130, 1)]
    )
    assert short.equals(long[:130])
    assert not short.equals(other)
    assert len(long["amount_1"].unique()) == len(long["account_id"].unique()) == 400


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@threadpool_limits.wrap(1)
def test_a_good_model_comes_near_the_best_score(task):
    source = f"synthetic:rows=2e4,columns=6,task={task}"
    best, dataset = Synthetic.of(source).best_score(), prepare(find_card(source), 0)
    assert f"{best:.3f}" in dataset.notes[0].text
    data = draw(dataset.content_hash, Variant(), 0)
    kind = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    model = kind(max_iter=60, max_leaf_nodes=20, random_state=0).fit(data.train.table(), data.train.target)
    if task == "regression":
        shortfall = 1 - model.score(data.test.table(), data.test.target) - best
    else:
        chances = model.predict_proba(data.test.table())
        shortfall = best - roc_auc_score(np.eye(chances.shape[1])[data.test.target], chances)
    assert -0.01 < shortfall < 0.04


def test_it_needs_no_target_and_has_every_kind(bench):
    found = json.loads(bench("inspect synthetic:rows=500,columns=9,task=regression --json").stdout)
    assert (found["rows"], found["task"]) == (500, "regression")
    features = [column for column in found["columns"] if column["role"] == "feature"]
    assert len(features) == 9
    assert {column["kind"] for column in features} == {"number", "category", "date"}
    assert any(column["missing"] for column in features)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("row=5", "Did you mean 'rows'"),
        ("rows=many", "rows .* cannot be 'many'"),
        ("rows=100.5", "fractional"),
        ("columns=0", "columns"),
        ("task=ranking", "'binary'"),
        ("rows=1e15", "GB of disk"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(DataError, match=message):
        prepare(find_card(f"synthetic:{settings}"), 0)
