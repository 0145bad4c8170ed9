"""Tables in pinned packages, from a simple index (PEP 503) on the loopback address."""

import base64
import hashlib
import io
import os
import tarfile

import pytest
from typer.testing import CliRunner

from tierbench.cli.main import app
from tierbench.datasets.errors import DataError, UnavailableError

WHEEL, SOURCE_ARCHIVE = "shop_data-1.0-py3-none-any.whl", "Shop.Data-1.0.tar.gz"
CLOSED = "http://127.0.0.1:1/simple"
KINDS = ("global", "site", "user")  # of pip's settings files


@pytest.fixture
def packages(text, zipped, tmp_path):
    script = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    files = {"setup.py": script, "shop/__init__.py": script, "shop/data/shop.csv": text, "shop/data/other.csv": text}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"Shop.Data-1.0/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return {WHEEL: zipped(files), SOURCE_ARCHIVE: packed.getvalue()}


@pytest.fixture
def pin(server, packages, monkeypatch):
    """Serves the packages from the only index that pip knows, and gives the source for one."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    links = "".join(f'<a href="../../files/{name}#sha256=0">{name}</a>' for name in packages)
    server.answers["/simple/shop-data/"] = f"<!DOCTYPE html><html><body>{links}</body></html>".encode()
    server.answers |= {f"/files/{name}": content for name, content in packages.items()}
    return lambda name=WHEEL: f"pypi:{name}#sha256={hashlib.sha256(packages[name]).hexdigest()}"


@pytest.mark.parametrize("name", [WHEEL, SOURCE_ARCHIVE])
def test_only_the_table_is_unpacked_and_nothing_runs(server, pin, prepared, load, shop, name, tmp_path, capfd):
    server.faults[f"/files/{name}"] = ["cut"]
    assert prepared(pin(name), file="data/shop.csv").content_hash == load(shop).content_hash
    assert not [path for path in tmp_path.rglob("*") if path.name in ("ran", "other.csv") or path.suffix == ".py"]
    assert capfd.readouterr() == ("", "")


def test_cards_share_one_download(server, pin, bench):
    cards = [bench.write(f"{name}.toml", f'source = "{pin()}"\nfile = "{name}.csv"') for name in ("shop", "other")]
    done = CliRunner().invoke(app, ["fetch", *map(str, cards)])
    assert "2 of 2" in done.stderr
    assert server.paths("/files/") == [WHEEL]


def test_another_file_under_the_same_name_is_refused(server, pin, prepared, zipped, text, cache):
    server.answers[f"/files/{WHEEL}"] = zipped({"shop.csv": text})
    with pytest.raises(UnavailableError, match="SHA-256 is not the one that is pinned"):
        prepared(pin(), file="shop.csv")
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_a_settings_file_with_a_further_index_and_its_password(server, pin, prepared, tmp_path, monkeypatch):
    index = server.url.replace("//", "//me:dummy-secret@")
    (path := tmp_path / "pip.conf").write_text(f"[global]\nextra-index-url = {index}/simple\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(path))
    monkeypatch.setenv("PIP_INDEX_URL", CLOSED)
    # The machine's own settings, which this file does not switch off, must name no other place.
    monkeypatch.setattr("pip._internal.configuration.get_configuration_files", lambda: dict.fromkeys(KINDS, ()))
    assert prepared(pin(), file="shop.csv").rows == 120
    signed_in = f"Basic {base64.b64encode(b'me:dummy-secret').decode()}"
    assert [headers["Authorization"] for _, headers in server.asked] == [signed_in] * 2
    server.answers["/simple/shop-data/"] = 401
    monkeypatch.setenv("PIP_INDEX_URL", f"{index}/simple")
    with pytest.raises(UnavailableError, match="Status 401") as caught:
        prepared(pin(SOURCE_ARCHIVE), file="shop.csv")
    assert "dummy-secret" not in str(caught.value)


def test_a_folder_of_packages_needs_no_index(server, pin, packages, prepared, tmp_path, monkeypatch):
    (tmp_path / WHEEL).write_bytes(packages[WHEEL])
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert prepared(pin(), file="shop.csv").rows == 120
    with pytest.raises(UnavailableError, match=f"index has no {SOURCE_ARCHIVE}"):
        prepared(pin(SOURCE_ARCHIVE), file="shop.csv")
    assert not server.asked


def test_an_index_that_is_down(pin, prepared, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", CLOSED)
    with pytest.raises(UnavailableError, match=r"package index at 127\.0\.0\.1 failed"):
        prepared(pin(), file="shop.csv")


def test_bad_input(pin, prepared, monkeypatch):
    for source, file, message in [
        ("pypi:shop-data==1.0", "shop.csv", "does not pin a package"),
        (f"pypi:{WHEEL}", "shop.csv", "does not pin a package"),
        (pin().replace("shop_data", "absent"), "shop.csv", "index has no absent-1.0"),
        (pin(), None, "Name the table within"),
        (pin(), "absent.csv", "has no file 'absent.csv'"),
    ]:
        with pytest.raises(DataError, match=message):
            prepared(source, file=file)
    monkeypatch.setenv("PIP_RETRIES", "many")
    with pytest.raises(UnavailableError, match="settings of pip cannot be read"):
        prepared(pin(SOURCE_ARCHIVE), file="shop.csv")
