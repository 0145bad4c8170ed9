"""Which model is refitted, and what a study folder cannot make us do."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

import tierbench
from tierbench import TierbenchError
from tierbench.model.select import select_model
from tierbench.model.training_data import find_training_data

PLUGIN = """
from pathlib import Path
import tierbench
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

Path(__file__).with_name("ran").touch()
tierbench.register("ridge", tier="classical", regressor=make_pipeline(StandardScaler(), Ridge()),
                   grid={"standardscaler": [StandardScaler(), MinMaxScaler()], "ridge__alpha": [0.1, 10]})
"""


@pytest.fixture
def folder(order_study, tmp_path):
    return shutil.copytree(order_study.folder, tmp_path / "theirs")


def edit(folder, table, change):
    with closing(sqlite3.connect(folder / "study.sqlite")) as store, store:
        for rowid, text in store.execute(f"SELECT rowid, json FROM {table}").fetchall():
            change(fields := json.loads(text))
            store.execute(f"UPDATE {table} SET json = ? WHERE rowid = ?", [json.dumps(fields), rowid])
    return tierbench.load(folder)


def edit_card(folder, **fields):
    return edit(folder, "outline", lambda manifest: manifest["settings"]["datasets"][0].update(fields))


def test_the_choice_comes_from_the_studys_records(folder):
    study = edit(
        folder, "records", lambda record: record.update(dict.fromkeys(["score", "cv_score"], 1 - record["score"]))
    )
    assert select_model(study, None, None).algorithm == study.answer["recommended"] == "naive_bayes"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "stack:classical"}, "is an ensemble, and those are not refitted"),
        ({"algorithm": "gml"}, "Did you mean 'glm'"),
        ({"dataset": "other"}, "no dataset 'other'"),
        ({"row": 600}, "from 0 to 599"),
    ],
)
def test_what_is_not_in_the_study_is_named(order_study, options, message):
    with pytest.raises(TierbenchError, match=message):
        tierbench.explain(order_study, **options)


def test_a_model_that_differs_from_the_studys_is_refused(folder, orders):
    for path in (folder / "predictions").iterdir():
        saved = pd.read_parquet(path)
        saved.loc[5, "prediction"] += 1
        saved.to_parquet(path)
    with pytest.raises(TierbenchError, match="does not give the test predictions that the study saved"):
        tierbench.predict(folder, orders(3))


def test_a_plugin_runs_only_when_it_is_passed_again(bench, run, customers):
    table = customers("regression")
    study = run(bench.folder, table, "y", "ridge", plugin=bench.write("ridge.py", PLUGIN))
    (bench.folder / "ran").unlink()
    for command in ("explain out", "predict out train.csv"):
        assert "pass it with --plugin" in bench(command, status=2).stderr
    assert not (bench.folder / "ran").exists()

    # A pipeline would keep pickles in this folder, and load those that it found there.
    pickles = bench.folder / "pickles"
    edit(study.folder, "records", lambda record: record.update(params=json.dumps({"memory": str(pickles)})))
    bench("predict out train.csv --plugin ridge.py --out scored.csv")
    saved = study.predictions()
    assert list(pd.read_csv(bench.folder / "scored.csv")["y"][saved["row"]]) == pytest.approx(list(saved["prediction"]))
    assert not pickles.exists()


@pytest.mark.parametrize(("content", "message"), [(None, "is gone"), ("secret\n", "has changed")])
def test_the_cache_or_the_user_stands_in_for_a_lost_file(folder, order_study, tmp_path, monkeypatch, content, message):
    if content:
        (tmp_path / "train.csv").write_text(content)
    study = edit_card(folder, source=str(tmp_path / "train.csv"))
    dataset, (note,) = find_training_data(study, "train", None)
    assert message in note and "cached copy" in note

    monkeypatch.setenv("TIERBENCH_CACHE", str(tmp_path / "empty"))
    with pytest.raises(TierbenchError, match=f"{message}.*--data") as refusal:
        find_training_data(study, "train", None)
    assert "secret" not in str(refusal.value).replace(str(tmp_path), "")
    moved, notes = find_training_data(study, "train", order_study.folder.parent / "train.csv")
    assert (moved.content_hash, notes) == (dataset.content_hash, [])


def test_no_address_is_fetched_and_no_query_run(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TIERBENCH_CACHE", str(tmp_path / "empty"))
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with pytest.raises(TierbenchError, match="query, which tierbench does not run"):
        tierbench.explain(edit_card(folder, query="FROM data"))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        study = edit_card(folder, query=None, source=f"http://127.0.0.1:{server.server_port}/train.csv?token=1")
        with pytest.raises(TierbenchError, match="does not download"):
            tierbench.explain(study)
        server.shutdown()
    assert requests == []


def test_a_hash_cannot_be_a_path(folder):
    study = edit(folder, "outline", lambda manifest: manifest["datasets"]["train"].update(content_hash="../table"))
    with pytest.raises(TierbenchError, match="damaged"):
        tierbench.explain(study)


def test_nothing_is_written_through_a_link_in_the_folder(bench, folder):
    (mine := bench.folder / "mine").mkdir()
    (folder / "explanations").symlink_to(mine)
    assert "is a link" in bench("explain", folder, status=2).stderr
    assert not list(mine.iterdir())
