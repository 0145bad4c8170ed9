"""The folder where downloads and typed tables are kept between runs."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import platformdirs

from tierbench.datasets.errors import DataError, UnavailableError
from tierbench.datasets.progress import report

TABLE_MARK = b"tierbench.classes"  # a key in the metadata at the start of a typed table
SCRATCH, COMPILED, CALIBRATION = "tierbench-scratch", "compiled", "calibration"
BLOCK_BYTES = 1 << 20


def cache_folder() -> Path:
    folder = Path(os.environ.get("TIERBENCH_CACHE") or platformdirs.user_cache_dir("tierbench")).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"The cache {folder} cannot be made: {error.strerror}. Set TIERBENCH_CACHE.") from None
    return folder


def table_path(content_hash: str) -> Path:
    return cache_folder() / f"{content_hash}.arrow"


def require_space(needed: int, purpose: str, folder: Path | None = None) -> None:
    """Refuse `purpose`, the subject of a sentence, unless the cache or `folder` has room for that many bytes."""
    place = folder or cache_folder()
    if needed > (free := shutil.disk_usage(place).free):
        raise UnavailableError(
            f"{purpose} needs about {in_units(needed)} of disk, and {place} has {in_units(free)} free. "
            "Make room, as with `bench cache --clear`, or set TIERBENCH_CACHE to a folder on a larger disk."
        )


def in_units(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


@contextmanager
def using_cache() -> Iterator[None]:
    """Keeps `bench cache --clear` away meanwhile."""
    with locked(cache_folder(), fcntl.LOCK_SH):
        yield


@contextmanager
def locked(folder: Path, how: int) -> Iterator[None]:
    """The system ends such a lock with its process, however that ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty temporary folder on the cache's disk, which is where there is room for whole tables."""
    with tempfile.TemporaryDirectory(prefix="partial-", dir=cache_folder()) as name, locked(Path(name), fcntl.LOCK_SH):
        # Made under the lock, so a folder that has it and is not locked has lost its process.
        (folder := Path(name) / SCRATCH).mkdir()
        yield folder


def scratch_folders() -> list[Path]:
    return [each.parent for each in cache_folder().glob(f"partial-*/{SCRATCH}") if not each.parent.is_symlink()]


def remove_abandoned() -> None:
    """Remove the scratch folders of processes that were killed."""
    for folder in scratch_folders():
        with suppress(OSError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(folder)


@contextmanager
def publishing(destination: Path) -> Iterator[Path]:
    """A path at which to make a file or folder. It appears at `destination` whole, or not at all."""
    with scratch_folder() as folder:
        yield folder / "content"
        publish(folder / "content", destination)


def publish(made: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if not destination.is_dir():  # another process may have been quicker
        made.replace(destination)


def file_hash(path: Path) -> str:
    digest, size = sha256(), path.stat().st_size
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
            if size > BLOCK_BYTES:
                report("hashing", file.tell(), size)
    return digest.hexdigest()[:32]
