"""OpenML's API on the loopback address, with made-up answers and with the real ones that scikit-learn has recorded."""

import gzip
import hashlib
import json
from importlib.resources import files

import pandas as pd
import pytest

import tierbench
from tierbench.datasets.errors import UnavailableError
from tierbench.datasets.prepare import inspect_card, prepare
from tierbench.datasets.sources import openml, transfer
from tierbench.datasets.sources.frames import frame_table
from tierbench.datasets.sources.lookup import find_card

RECORDED = files("sklearn.datasets.tests.data.openml")


def fault(code, message):
    return 412, {"error": {"code": code, "message": message}}


@pytest.fixture
def publish(server, monkeypatch):
    monkeypatch.setattr(openml, "API", f"{server.url}/api")

    def publish(number, columns, content, form="ARFF"):
        about = {"url": f"{server.url}/{number}.arff", "format": form, "md5_checksum": hashlib.md5(content).hexdigest()}
        server.answers[f"/api/data/{number}"] = 200, {"data_set_description": about}
        server.answers[f"/api/data/features/{number}"] = 200, {"data_features": {"feature": columns}}
        server.answers[f"/{number}.arff"] = content

    return publish


@pytest.fixture
def accounts(publish, shop):
    """Publishes a table whose flag and target are nominal numbers, and whose first column is a row identifier."""
    kinds = {"id": "numeric", "balance": "numeric", "flag": "{0,1}", "town": "{'Lyon, FR',Bern}", "y": "{0,1}"}
    columns = [
        {"name": name, "data_type": "numeric" if kind == "numeric" else "nominal", "is_ignore": "false"}
        | {"is_target": str(name == "y").lower(), "is_row_identifier": str(name == "id").lower()}
        for name, kind in kinds.items()
    ]
    lines = ["@relation accounts", *(f"@attribute {name} {kind}" for name, kind in kinds.items()), "@data"]
    for row, (balance, y) in enumerate(zip(shop["balance (£)"], shop["y"], strict=True)):
        lines.append(f"{row},{balance},{'01?'[row % 3]},{['Bern', "'Lyon, FR'"][row % 7 // 4]},{int(y == 'Yes')}")
    return lambda number: publish(number, columns, "\n".join(lines).encode())


@pytest.fixture
def recorded(publish):
    def serve(number):
        folder = RECORDED / f"id_{number}"
        about, columns = (
            json.loads(gzip.decompress((folder / f"api-v1-{name}-{number}.json.gz").read_bytes()))
            for name in ("jd", "jdf")
        )
        content = next(gzip.decompress(each.read_bytes()) for each in folder.iterdir() if ".arff" in each.name)
        publish(number, columns["data_features"]["feature"], content, about["data_set_description"]["format"])

    return serve


@pytest.mark.parametrize("name", ["7", "Accounts"])
def test_a_dataset_gives_its_own_target_and_kinds(server, accounts, name):
    accounts(7)
    server.answers["/api/data/list/data_name/accounts/limit/2/status/active/"] = (
        200,
        {"data": {"dataset": [{"did": 7}]}},
    )
    dataset = prepare(find_card(f"openml:{name}"), 0)
    assert (dataset.rows, dataset.classes) == (120, ("0", "1"))
    assert [(each.name, each.kind, each.missing) for each in dataset.columns[:3]] == [
        ("balance", "number", 0),
        ("flag", "category", 40),
        ("town", "category", 0),
    ]
    assert server.paths().count("7.arff") == 1


@pytest.mark.filterwarnings("ignore:Version . of dataset")
@pytest.mark.parametrize("number", [2, 61, 62, 561, 1590, 40589, 40675, 40945, 40966, 42074, 42585])
def test_real_answers_give_the_table_that_scikit_learn_reads(recorded, monkeypatch, number):
    from sklearn.datasets import fetch_openml
    from sklearn.datasets.tests.test_openml import _monkey_patch_webbased_functions

    recorded(number)
    frame, targets = openml.read_from_openml(str(number))
    _monkey_patch_webbased_functions(monkeypatch, number, gzip_response=True)
    theirs = fetch_openml(data_id=number, as_frame=True, cache=False)
    assert frame_table(frame).equals(frame_table(theirs.frame))
    assert targets == theirs.target_names


def test_a_sparse_dataset(recorded, monkeypatch):
    recorded(292)
    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="too many to fill in"):
        patch.setattr(openml, "total_memory", lambda: 1000)
        prepare(find_card("openml:292"), 0)
    dataset = prepare(find_card("openml:292"), 0)
    assert (dataset.classes, dataset.n_features) == (("-1", "1"), 14)
    assert not any(column.missing for column in dataset.columns)


def test_the_adult_card_fits_the_real_answer(recorded):
    recorded(1590)
    columns = {each.name: each.role for each in inspect_card(find_card("adult_income")).columns}
    assert (len(columns), columns["class"], columns["fnlwgt"]) == (15, "target", "dropped")


def test_outages_are_tried_again(server, accounts, monkeypatch):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.3)
    accounts(7)
    server.faults["/api/data/7"] = [504, "stall", fault("107", "Database connection error")]
    server.faults["/7.arff"] = [502, "cut"]
    assert prepare(find_card("openml:7"), 0).rows == 120


@pytest.mark.parametrize(
    ("path", "answer", "message"),
    [
        ("/api/data/7", fault("111", "Unknown dataset"), "Unknown dataset. Check its number"),
        ("/api/data/7", 503, "status 503. Try again later"),
        ("/api/data/7", b"<html>Down for maintenance</html>", "failed or broke off"),
        ("/api/data/features/7", (200, {}), "answer is incomplete"),
        ("/7.arff", b"@data\n1", "checksum is wrong"),
    ],
)
def test_failures_are_explained(server, accounts, path, answer, message):
    accounts(7)
    server.answers[path] = answer
    with pytest.raises(UnavailableError, match=f"OpenML dataset 7 .*{message}"):
        prepare(find_card("openml:7"), 0)


def test_a_study_goes_on_without_a_card_that_does_not_fit(accounts, tmp_path, capfd):
    accounts(7)
    accounts(46918)
    tierbench.run("openml:7", "german_credit", algorithm="baseline", repeats=0, out=tmp_path / "out")
    assert "Leaving out german_credit. What OpenML served does not fit the card" in capfd.readouterr().err
    assert set(pd.read_csv(tmp_path / "out/results.csv")["dataset"]) == {"openml_7"}
