"""The real clients, against servers on the loopback address."""

import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import URLError

import pytest
from typer.testing import CliRunner

from tierbench.cli.main import app
from tierbench.datasets.errors import UnavailableError
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sources.lookup import find_card

TOKEN = "dummy-token-1234"


class Handler(BaseHTTPRequestHandler):
    """Answers by the name asked for: with a status, with content, or with half of it if the name is `broken`."""

    def do_GET(self):
        self.answer(self.path.strip("/").partition("?")[0])

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/GetDataset"):
            self.send(200, b'{"currentVersionNumber": 1}', "application/json")
        else:
            self.answer(request.get("competitionName") or request["datasetSlug"])

    def answer(self, name):
        self.server.asked.append(self.headers["Authorization"])
        answer = self.server.answers.get(name, 404)
        status, content = (answer, b"") if isinstance(answer, int) else (200, answer)
        self.send(status, content, "application/octet-stream", cut=name == "broken")

    def send(self, status, content, kind, cut=False):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content) * (1 + cut)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def archive(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as file:
        file.writestr(name, content)
    return packed.getvalue()


@pytest.fixture
def server(shop, tmp_path, monkeypatch):
    from kagglesdk import kaggle_env

    text = shop.to_csv(index=False).encode()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        server.answers = {"locked": 403, "closed": 403, "stranger": 401, "shop.csv": text, "broken": text}
        server.answers |= {"shop": archive("train.csv.zip", archive("train.csv", text)), "evil": archive("../x", text)}
        monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.TEST, server.url)
        for name in ("KAGGLE_USERNAME", "KAGGLE_KEY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HOME", "KAGGLE_CONFIG_DIR", "KAGGLEHUB_CACHE", "TIERBENCH_CACHE"):
            monkeypatch.setenv(name, str(tmp_path))
        monkeypatch.setenv("KAGGLE_API_ENVIRONMENT", "TEST")
        monkeypatch.setenv("KAGGLE_API_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def prepared(source):
    return prepare(find_card(source, target="y"), 0)


@pytest.mark.parametrize("source", ["kaggle:shop", "kaggle:owner/shop", "{}/shop.csv"])
def test_a_source_is_downloaded_once_and_quietly(server, load, shop, source, capfd, tmp_path):
    for _ in range(2):
        assert prepared(source.format(server.url)).content_hash == load(shop).content_hash
    assert server.asked == [f"Bearer {TOKEN}" if "kaggle" in source else None]
    out, err = capfd.readouterr()
    assert not out
    assert TOKEN not in err
    assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("kaggle:locked", "competitions/locked/rules"),
        ("kaggle:stranger", "did not accept your credentials"),
        ("kaggle:owner/locked", "status 403"),
        ("kaggle:gone", "withdrawn"),
        ("kaggle:broken", "broke off"),
        ("kaggle:evil", "outside its folder"),
        ("{}/broken", "broke off"),
        (f"{{}}/locked?token={TOKEN}", "status 403"),
    ],
)
def test_failures_are_explained_and_leave_nothing(server, source, message, tmp_path):
    with pytest.raises(UnavailableError, match=message) as caught:
        prepared(source.format(server.url))
    assert TOKEN not in str(caught.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_shipped_card_that_no_longer_fits_is_unavailable(server):
    server.answers["bike-sharing-demand"] = server.answers["shop"]
    with pytest.raises(UnavailableError, match="no column 'count'"):
        prepare(find_card("kaggle:bike-sharing-demand"), 0)


def test_missing_credentials(server, monkeypatch):
    monkeypatch.delenv("KAGGLE_API_TOKEN")
    with pytest.raises(UnavailableError, match=r"needs Kaggle credentials.*KAGGLE_API_TOKEN"):
        prepared("kaggle:shop")


def test_a_signed_address_stays_out_of_the_card(server):
    dataset = prepared(f"{server.url}/shop.csv?X-Amz-Signature={TOKEN}")
    assert dataset.rows == 120
    assert TOKEN not in repr(dataset)


def test_fetch_lists_the_rules_together(server):
    done = CliRunner().invoke(app, ["fetch", "kaggle:locked", "kaggle:shop", "kaggle:gone", "kaggle:closed"])
    assert done.exit_code == 1
    assert "locked/rules\n  https://www.kaggle.com/competitions/closed/rules\n1 of 4" in done.stderr
    assert done.stdout.startswith("shop\t")


def test_fetch_filters_a_suite(server):
    done = CliRunner().invoke(app, ["fetch", "--suite", "kaggle", "--only", "large", "--only", "regression"])
    assert "0 of 4" in done.stderr


def test_s3(server, load, shop, monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    try:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{moto.get_host_and_port()[1]}")
        client = boto3.client("s3", region_name="us-east-1")
        client.create_bucket(Bucket="data")
        client.put_object(Bucket="data", Key="exports/shop.csv", Body=server.answers["shop.csv"])
        for source in ("s3://data/exports/shop.csv", "s3://data/exports/"):
            assert prepared(source).content_hash == load(shop).content_hash
        with pytest.raises(UnavailableError, match="refused"):
            prepared("s3://data/other.csv")
    finally:
        moto.stop()


def test_openml_gives_its_own_target(server, load, shop, monkeypatch):
    from sklearn.utils import Bunch

    def fetch_openml(*, data_id, **_):  # its addresses are fixed, so no server can stand in
        if data_id != 31:
            raise URLError("no route")
        return Bunch(frame=shop.astype({"y": "category"}), target_names=["y"])

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch_openml)
    assert prepare(find_card("openml:31"), 0).content_hash == load(shop).content_hash
    with pytest.raises(UnavailableError, match="OpenML dataset 32"):
        prepared("openml:32")
