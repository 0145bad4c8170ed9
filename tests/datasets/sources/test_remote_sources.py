"""Addresses on the web and in S3, against servers on the loopback address."""

import gzip
import time

import pytest
from typer.testing import CliRunner

from tierbench.cli.main import app
from tierbench.datasets.errors import UnavailableError
from tierbench.datasets.sources import transfer
from tierbench.datasets.sources.locate import fetch
from tierbench.datasets.sources.lookup import find_card

TOKEN = "dummy-token-1234"
ATTEMPTS = 1 + len(transfer.PAUSES)


@pytest.fixture
def url(server, text):
    server.answers["/shop.csv"] = text
    return f"{server.url}/shop.csv"


def fetched(url):
    return (fetch(find_card(url)) / "shop.csv").read_bytes()


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_an_address_is_downloaded_once_and_quietly(server, url, prepared, load, shop, capfd):
    for _ in range(2):
        assert prepared(url).content_hash == load(shop).content_hash
    assert server.paths() == ["shop.csv"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("fault", [503, 429, "stall", "cut"])
@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_passing_fault_is_tried_again(server, url, text, monkeypatch, fault, has_ranges):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.3)
    server.faults["/shop.csv"], server.has_ranges = [fault], has_ranges
    assert fetched(url) == text


def test_a_server_may_ask_for_a_pause(server, url, text, monkeypatch):
    monkeypatch.setattr(time, "sleep", (pauses := []).append)
    server.faults["/shop.csv"] = [(429, b"", {"Retry-After": seconds}) for seconds in ("7", "9999")]
    assert fetched(url) == text
    assert pauses == [7, transfer.TIMEOUT_SECONDS]


def test_a_download_goes_on_for_as_long_as_it_advances(server, url, text):
    server.answers["/shop.csv"], server.faults["/shop.csv"] = text * 8, ["cut"] * (ATTEMPTS + 1)
    assert fetched(url) == text * 8
    assert server.bytes_sent < 1.05 * len(text * 8)


@pytest.fixture
def broken_off(server, url):
    server.faults["/shop.csv"] = ["cut", *[503] * ATTEMPTS]
    with pytest.raises(UnavailableError, match=r"status 503\. Try again later"):
        fetched(url)
    server.faults.clear()


def test_the_next_command_resumes(server, url, text, cache, broken_off):
    assert fetched(url) == text
    assert server.bytes_sent < 1.05 * len(text)
    assert len(files_in(cache)) == 1


@pytest.mark.parametrize("faults", [[], ["heedless"], [416]])
def test_a_file_that_has_changed_starts_again(server, url, text, broken_off, faults):
    server.answers["/shop.csv"], server.faults["/shop.csv"] = text.upper(), faults
    assert fetched(url) == text.upper()


def test_clearing_the_cache_removes_what_was_kept(cache, broken_off):
    assert files_in(cache)
    assert CliRunner().invoke(app, ["cache", "--clear"]).exit_code == 0
    assert not files_in(cache)


def test_a_body_that_is_zipped_on_the_way_starts_again(server, url, text):
    server.answers["/shop.csv"], server.faults["/shop.csv"] = gzip.compress(text), ["cut"]
    server.headers = {"Content-Encoding": "gzip"}
    assert fetched(url) == text
    assert not any(headers["Range"] for _, headers in server.asked)


@pytest.mark.parametrize(("fault", "message", "requests"), [(403, "status 403", 1), ("cut", "broke off", ATTEMPTS)])
def test_failures_are_explained_and_leave_nothing(server, url, cache, fault, message, requests):
    server.faults["/shop.csv"], server.has_ranges = [fault] * 20, False
    with pytest.raises(UnavailableError, match=message) as caught:
        fetched(f"{url}?token={TOKEN}")
    assert TOKEN not in str(caught.value)
    assert len(server.asked) == requests
    assert not files_in(cache)


def test_a_closed_port(server):
    with pytest.raises(UnavailableError, match=r"ConnectionError.*Check the connection"):
        fetched("http://127.0.0.1:1/shop.csv")


def test_room_is_checked_before_downloading_and_unpacking(server, url, text, cache, free_disk, prepared, zipped):
    free_disk(len(text) - 1)
    with pytest.raises(UnavailableError, match=r"Downloading .* of disk.*Make room"):
        fetched(url)
    assert not any(path.stat().st_size > 100 for path in files_in(cache))
    (path := cache.parent / "shop.zip").write_bytes(zipped({"shop.csv": text}))
    with pytest.raises(UnavailableError, match=r"Unpacking shop\.zip needs"):
        prepared(path)


def test_a_signed_address_stays_out_of_the_card(url, prepared):
    dataset = prepared(f"{url}?X-Amz-Signature={TOKEN}")
    assert dataset.rows == 120
    assert TOKEN not in repr(dataset)


def test_s3(server, text, prepared, load, shop, monkeypatch, free_disk):
    import boto3
    from moto.server import ThreadedMotoServer

    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    try:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{moto.get_host_and_port()[1]}")
        client = boto3.client("s3", region_name="us-east-1")
        client.create_bucket(Bucket="data")
        for key in ("exports/shop.csv", "all/shop.csv", "all/shop.csv.gz", "all/other.csv"):
            client.put_object(Bucket="data", Key=key, Body=text)
        for source in ("s3://data/exports/shop.csv", "s3://data/exports/"):
            assert prepared(source).content_hash == load(shop).content_hash
        assert [path.name for path in files_in(fetch(find_card("s3://data/all/", file="shop.csv")))] == ["shop.csv"]
        with pytest.raises(UnavailableError, match="refused"):
            prepared("s3://data/other.csv")
        free_disk(2 * len(text))
        with pytest.raises(UnavailableError, match="Downloading s3://data/all/ needs"):
            prepared("s3://data/all/")
    finally:
        moto.stop()
