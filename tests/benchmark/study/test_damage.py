"""Study folders that are damaged or cannot be written."""

import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

RUN = "run data.csv --target y --tier statistical --splits 1 --out out"
PAGE = 4096


def without_an_index(store):
    with closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'records_by_job'").fetchone()
    content, start = store.read_bytes(), PAGE * (page - 1)
    # Its count of cells, so that the page is well formed and finds nothing.
    return content[: start + 3] + bytes(2) + content[start + 5 :]


DAMAGE = {
    "emptied": lambda store: b"",
    "cut short": lambda store: store.read_bytes()[:-PAGE],
    "overwritten": lambda store: b"not a database" * 99,
    "a page of zeros": lambda store: store.read_bytes()[:-PAGE] + bytes(PAGE),
    "a garbled record": lambda store: store.read_bytes().replace(b'"score": ', b'"score"; '),
    "a garbled outline": lambda store: store.read_bytes().replace(b'"versions"', b'"versioms"'),
    "no format": lambda store: store.read_bytes()[:60] + bytes(4) + store.read_bytes()[64:],
    "an empty index": without_an_index,
}


@pytest.fixture(scope="module")
def made(module_bench, customers):
    module_bench.write("data.csv", customers())
    module_bench(RUN)
    return module_bench.folder


@pytest.fixture
def out(made, bench):
    shutil.copytree(made, bench.folder, dirs_exist_ok=True)
    return bench.folder / "out"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_named_and_nothing_changes(bench, out, damage):
    (out / "study.sqlite").write_bytes(DAMAGE[damage](out / "study.sqlite"))
    before = contents(out)
    for command in ("status out", RUN, RUN.replace("run", "plan")):
        assert "out/study.sqlite is damaged" in bench(command, status=2).stderr
    assert contents(out) == before


def test_damaged_predictions_are_named_and_are_made_again(bench, out):
    path = next((out / "predictions").iterdir())
    content = path.read_bytes()
    middle = len(content) // 3
    for damaged in (content[:middle], content[:middle] + bytes(16) + content[middle + 16 :]):
        path.write_bytes(damaged)
        assert f"{path.name} is damaged" in bench("report out", status=2).stderr
    path.unlink()
    bench("report out")
    assert "The predictions of 1 job are missing" in (out / "report.html").read_text()
    assert "Running 1 job," in bench(RUN).stderr
    assert path.read_bytes() == content


def test_a_damaged_table_in_the_cache_is_named(bench, customers):
    bench.write("data.csv", customers())
    own = {"TIERBENCH_CACHE": "cache"}
    bench(f"{RUN} --repeats 0", env=own)
    (table,) = (bench.folder / "cache").glob("*.arrow")
    os.truncate(table, table.stat().st_size // 2)
    assert f"{table.name} is damaged" in bench(f"{RUN} --repeats 0", env=own, status=2).stderr
    table.unlink()
    assert "No job is left" in bench(f"{RUN} --repeats 0", env=own).stderr


def test_a_read_only_folder_can_be_read_and_names_what_cannot_be_written(bench, out, program):
    if not os.geteuid():
        bench.prefix = [program("setpriv"), "--bounding-set=-dac_override"]
    before = contents(out)
    for path in (out, *out.rglob("*")):
        path.chmod(0o555)
    assert "10 planned: 10 ok" in bench("status out").stdout
    assert bench("export out").stdout == (out / "results.csv").read_text()
    for command in ("report out", f"{RUN} --repeats 2"):
        assert re.search("Permission denied: .*out/", bench(command, status=2).stderr)
    assert contents(out) == before
