"""Kaggle's own client, against a loopback server that answers as its SDK and its public bug reports say."""

import base64
import hashlib
import io

import numpy as np
import pytest
from kagglesdk import kaggle_env
from typer.testing import CliRunner

from tierbench.cli.main import app
from tierbench.datasets.errors import RulesError, UnavailableError
from tierbench.datasets.prepare import inspect_card, prepare
from tierbench.datasets.sources import transfer
from tierbench.datasets.sources.lookup import find_card

TOKEN = "dummy-token-1234"
RULES = 403, "You must accept this competition's rules before you'll be able to download files."
REFUSALS = {
    "locked": RULES,
    "sealed": RULES,
    "closed": (403, "Permission 'competitions.participate' was denied"),
    "stranger": (401, "Unauthenticated"),
    "busy": (503, "Service unavailable"),
}
PAGE = 2


class Kaggle:
    """Lists files a page at a time, and redirects each download to storage."""

    def __init__(self, server, zipped):
        self.server, self.zipped, self.sources, self.quirks = server, zipped, {}, set()

    def __call__(self, path, request):
        name = request.get("competitionName") or request["datasetSlug"]
        files, file = self.sources.get(name), request.get("fileName")
        if "stalls once" in self.quirks:
            return self.quirks.remove("stalls once")
        if not files or (file and ("denies single files" in self.quirks or file not in files)):
            status, message = REFUSALS.get(name, (404, "Not found"))
            error = {"code": status, "message": message}
            return status, {"error": error} if "wraps errors" in self.quirks else error
        if "/List" in path:
            start = int(request.get("pageToken", 0))
            page = [{"name": each, "totalBytes": len(files[each])} for each in list(files)[start : start + PAGE]]
            more = {"nextPageToken": str(start + PAGE)} if start + PAGE < len(files) else {}
            key = "files" if "competitionName" in request else "datasetFiles"
            return 200, {} if start and "cuts lists short" in self.quirks else {key: page} | more
        if file is None:
            file, content = "archive.zip", self.zipped(files)
        elif "zips single files" in self.quirks:
            content = self.zipped({file.rpartition("/")[2]: files[file]})
        else:
            content = files[file]
        self.server.answers[f"/storage/{file}"] = content
        return 302, b"", {"Location": f"{self.server.url}/storage/{file}?X-Goog-Signature={TOKEN}"}

    @property
    def downloads(self):
        return self.server.paths("/storage/")


@pytest.fixture
def kaggle(server, text, zipped, tmp_path, monkeypatch):
    server.call = kaggle = Kaggle(server, zipped)
    files = {"images.zip": zipped({"1.jpg": b"x"}), "test.csv": text, "train.csv.zip": zipped({"train.csv": text})}
    kaggle.sources = {"shop": files, "evil": {"../x.csv": text}}
    for environment in kaggle_env.KaggleEnv:
        monkeypatch.setitem(kaggle_env._env_to_endpoint, environment, server.url)
    for name in ("KAGGLE_USERNAME", "KAGGLE_KEY", "KAGGLE_API_ENVIRONMENT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("KAGGLE_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("KAGGLE_API_TOKEN", TOKEN)
    return kaggle


@pytest.mark.parametrize("source", ["kaggle:shop", "kaggle:owner/shop", "kaggle:owner/shop/versions/2"])
@pytest.mark.parametrize(("file", "downloaded"), [(None, "archive.zip"), ("train.csv", "train.csv.zip")])
def test_what_is_needed_is_downloaded_once(kaggle, prepared, load, shop, source, file, downloaded, capfd, cache):
    for _ in range(2):
        assert prepared(source, file=file).content_hash == load(shop).content_hash
    assert kaggle.downloads == [downloaded]
    assert kaggle.server.asked[0][1]["Authorization"] == f"Bearer {TOKEN}"
    assert capfd.readouterr() == ("", "")
    assert not any(TOKEN.encode() in path.read_bytes() for path in cache.rglob("*") if path.is_file())


def test_a_whole_copy_serves_every_card_but_a_part_does_not(kaggle, prepared):
    for file in ("train.csv", None, "test.csv"):
        assert prepared("kaggle:shop", file=file).rows == 120
    assert kaggle.downloads == ["train.csv.zip", "archive.zip"]


@pytest.mark.parametrize("quirk", ["cuts lists short", "denies single files"])
def test_the_whole_archive_is_the_fallback(kaggle, prepared, quirk):
    kaggle.quirks = {quirk}
    assert prepared("kaggle:shop", file="train.csv").rows == 120
    assert kaggle.downloads == ["archive.zip"]


def test_zipped_partitions_keep_their_folders(kaggle, prepared, load, shop):
    shop = shop.sort_values("y", ignore_index=True)
    parts = {f"train/y={y}/0.parquet": part.drop(columns="y").to_parquet(index=False) for y, part in shop.groupby("y")}
    kaggle.sources["parts"], kaggle.quirks = parts | {"test/0.parquet": b""}, {"zips single files"}
    assert prepared("kaggle:parts", file="train").content_hash == load(shop).content_hash
    assert kaggle.downloads == list(parts)


def test_a_stalled_call_and_a_broken_download_are_taken_up(kaggle, prepared, text, monkeypatch):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.3)
    kaggle.quirks, kaggle.server.faults["/storage/test.csv"] = {"stalls once"}, ["cut"]
    kaggle.server.headers = {"x-goog-hash": f"crc32c=AA==,md5={base64.b64encode(hashlib.md5(text).digest()).decode()}"}
    assert prepared("kaggle:shop", file="test.csv").rows == 120
    assert int(kaggle.server.asked[-1][1]["Range"].removeprefix("bytes=").rstrip("-")) > len(text) / 3


def test_a_wrong_checksum(kaggle, prepared):
    kaggle.server.headers = {"x-goog-hash": "crc32c=AA==,md5=AA=="}
    with pytest.raises(UnavailableError, match="checksum is wrong"):
        prepared("kaggle:shop")


def test_room_for_all_the_files_is_checked_first(kaggle, prepared, text, free_disk):
    free_disk(1.5 * len(text))
    with pytest.raises(UnavailableError, match="Downloading kaggle:shop needs"):
        prepared("kaggle:shop", file="t*.csv")
    assert not kaggle.downloads


@pytest.mark.parametrize("file", [None, "x.csv"])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("locked", "must first be accepted, at .*/competitions/locked/rules"),
        ("closed", "'competitions.participate' was denied.*verified phone"),
        ("stranger", "did not accept your credentials"),
        ("owner/locked", "status 403"),
        ("busy", "status 503.*Try again later"),
        ("gone", "withdrawn"),
    ],
)
def test_refusals_are_explained_and_leave_nothing(kaggle, prepared, source, message, file, cache):
    with pytest.raises(UnavailableError, match=message) as caught:
        prepared(f"kaggle:{source}", file=file)
    assert isinstance(caught.value, RulesError) == (source == "locked")
    assert TOKEN not in str(caught.value)
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_a_reason_is_found_in_a_wrapped_error(kaggle, prepared):
    kaggle.quirks = {"wraps errors"}
    with pytest.raises(UnavailableError, match="was denied"):
        prepared("kaggle:closed")


def test_no_file_lands_outside_its_folder(kaggle, prepared, text, tmp_path):
    kaggle.sources["rooted"] = {f"{tmp_path}/x.csv": text}
    for source, file in [("kaggle:evil", None), ("kaggle:rooted", "x.csv")]:
        with pytest.raises(UnavailableError, match="outside its folder"):
            prepared(source, file=file)
    assert not list(tmp_path.rglob("x.csv"))


def test_a_wrong_file_name_costs_no_download(kaggle, prepared):
    with pytest.raises(UnavailableError, match=r"no file 'trian\.csv'. It has 'images\.zip'"):
        prepared("kaggle:shop", file="trian.csv")
    assert not kaggle.downloads


def test_only_competitions_need_credentials(kaggle, prepared, monkeypatch, tmp_path):
    monkeypatch.delenv("KAGGLE_API_TOKEN")
    assert prepared("kaggle:owner/shop").rows == 120
    with pytest.raises(UnavailableError, match=r"needs Kaggle credentials.*KAGGLE_API_TOKEN"):
        prepared("kaggle:shop")
    (tmp_path / "kaggle.json").write_text("{")
    with pytest.raises(UnavailableError, match="credentials cannot be read"):
        prepared("kaggle:shop")
    (tmp_path / "kaggle.json").write_text('{"username": "me", "key": "dummy"}')
    assert prepared("kaggle:shop").rows == 120


def test_a_notebook_downloads_as_any_machine_does(kaggle, prepared, monkeypatch):
    monkeypatch.setenv("KAGGLE_KERNEL_RUN_TYPE", "Interactive")
    monkeypatch.setenv("KAGGLE_DATA_PROXY_URL", "http://127.0.0.1:1")
    assert prepared("kaggle:shop").rows == 120


def test_the_test_mode_of_the_sdk_prints_no_token(kaggle, prepared, monkeypatch, capfd):
    monkeypatch.setenv("KAGGLE_API_ENVIRONMENT", "TEST")
    assert prepared("kaggle:shop").rows == 120
    assert capfd.readouterr() == ("", "")


def test_a_shipped_card_that_no_longer_fits_is_unavailable(kaggle):
    kaggle.sources["bike-sharing-demand"] = kaggle.sources["shop"]
    with pytest.raises(UnavailableError, match="no column 'count'"):
        prepare(find_card("kaggle:bike-sharing-demand"), 0)


def test_allstate_leaves_its_broken_zipped_copy(kaggle, shop, zipped):
    table = shop.rename(columns={"customer": "id", "balance (£)": "loss"}).to_csv(index=False).encode()
    kaggle.sources["allstate-claims-severity"] = {
        "train.csv": table,
        "train.csv.zip": zipped({"train.csv": table[:-30]}),
    }
    assert prepare(find_card("allstate_claims"), 0).rows == 120
    assert kaggle.downloads == ["train.csv"]


def test_criteo_reads_its_copy(kaggle):
    random = np.random.default_rng(0)
    cells = np.column_stack([random.integers(0, 2, 100), random.integers(0, 9, (100, 39))])
    np.savetxt(table := io.BytesIO(), cells, ["%d"] * 14 + ["%08x"] * 26, "\t")
    kaggle.sources["criteo-dataset"] = dict.fromkeys(["dac/test.txt", "dac/train.txt"], table.getvalue())
    assert prepare(find_card("criteo_clicks"), 0).n_features == 39
    assert kaggle.downloads == ["dac/train.txt"]


def test_long_amounts_of_loans_stay_numbers(kaggle):
    amounts = np.random.default_rng(0).integers(1, 10**12, 100)
    rows = [f"{row},{f'{amount}0000000000' if row else 'NA'},{amount % 7}" for row, amount in enumerate(amounts)]
    kaggle.sources["loan-default-prediction"] = {"train_v2.csv": "\n".join(["id,f1,loss", *rows]).encode()}
    column = inspect_card(find_card("loan_loss")).columns[1]
    assert (column.kind, column.role, column.missing) == ("number", "feature", 1)


def test_fetch_lists_the_rules_together(kaggle):
    done = CliRunner().invoke(app, ["fetch", "kaggle:locked", "kaggle:shop", "kaggle:gone", "kaggle:sealed"])
    assert done.exit_code == 1
    assert "locked/rules\n  https://www.kaggle.com/competitions/sealed/rules\n1 of 4" in done.stderr
    assert done.stdout.startswith("shop\t")


def test_fetch_filters_a_suite(kaggle):
    done = CliRunner().invoke(app, ["fetch", "--suite", "kaggle", "--only", "large", "--only", "regression"])
    assert "0 of 4" in done.stderr
