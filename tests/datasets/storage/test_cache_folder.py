import gzip
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tierbench.datasets.errors import DataError
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sources.lookup import find_card
from tierbench.datasets.storage.cache import scratch_folder, using_cache

STOPPED = """
import os, sys
from tierbench.datasets import limits, prepare
from tierbench.datasets.sources.lookup import find_card
limits.BATCH_BYTES = 4096
stop = lambda step, share: step == "saving" and os.kill(os.getpid(), int(sys.argv[2]))
prepare.prepare(find_card(sys.argv[1], target="y"), 0, progress=stop)
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TIERBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_preparation_leaves_no_half_cache(cache, load, shop, tmp_path, how):
    shop.to_csv(path := tmp_path / "shop.csv", index=False)
    done = subprocess.run([sys.executable, "-c", STOPPED, path, str(how.value)], capture_output=True)
    assert done.returncode == -how
    assert [each.name[:8] for each in cache.iterdir()] == ["partial-"] * (how == signal.SIGKILL)
    with scratch_folder() as living:
        assert load(path).rows == len(shop)
        assert list(cache.glob("partial-*")) == [living.parent]


def test_clearing_touches_only_what_is_ours(cache, load, shop, bench):
    name = "0123456789abcdef" * 2
    theirs = {
        f"{name}.arrow",
        f"{name}.parquet",
        "downloads/a.csv",
        "prepared/a.json",
        "partial-results/a.csv",
        "a.txt",
    }
    for each in theirs:
        (cache / each).parent.mkdir(parents=True, exist_ok=True)
        (cache / each).write_text("mine")
    load(shop)
    load(gzip.compress(shop.to_csv(index=False).encode()))
    prepare(find_card("synthetic:rows=100"), 0)
    place, *held, _ = bench("cache").stdout.splitlines()
    assert (place, [int(line.split()[-3]) for line in held]) == (str(cache), [2, 1, 1, 1, 3, 0, 0, 0])
    with using_cache():
        assert "using the cache" in bench("cache --clear", status=2).stderr
    assert "Freed" in bench("cache --clear").stderr
    assert files_in(cache) == theirs


def test_a_full_disk_is_refused_beforehand(cache, load, shop, monkeypatch):
    usage = shutil.disk_usage(os.curdir)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(DataError, match=r"Reading table.txt needs about .* of disk.*TIERBENCH_CACHE"):
        load(shop.to_csv(index=False))
    assert not files_in(cache)
