"""The cache folder, which keeps downloads and typed tables between runs.

It may be one of the user's own folders, so clearing it removes only what tierbench made.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import platformdirs

from tierbench.datasets.errors import DataError, UnavailableError
from tierbench.datasets.progress import report_progress
from tierbench.utils.formatting import format_bytes

TABLE_MARK = b"tierbench.classes"  # a key in the metadata at the start of a typed table
SCRATCH, COMPILED, CALIBRATION = "tierbench-scratch", "compiled", "calibration"
BLOCK_BYTES = 1 << 20

HASH = "[0-9a-f]" * 32
UNFINISHED = "work in progress"
MAKE_ROOM = "Make room, as with `bench cache --clear`, or set TIERBENCH_CACHE to a folder on a larger disk."


def cache_folder() -> Path:
    """Return the cache folder, and make it if need be."""
    folder = Path(os.environ.get("TIERBENCH_CACHE") or platformdirs.user_cache_dir("tierbench")).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"The cache {folder} cannot be made: {error.strerror}. Set TIERBENCH_CACHE.") from None
    return folder


def table_path(content_hash: str) -> Path:
    return cache_folder() / f"{content_hash}.arrow"


def download_path(*recipe: str) -> Path:
    return cache_folder() / "downloads" / sha256("\n".join(recipe).encode()).hexdigest()[:32]


def require_space(needed: int, purpose: str, folder: Path | None = None) -> None:
    """Refuse `purpose`, the subject of a sentence, unless the cache or `folder` has room for that many bytes."""
    place = folder or cache_folder()
    if needed > (free := shutil.disk_usage(place).free):
        raise UnavailableError(
            f"{purpose} needs about {format_bytes(needed)} of disk, and {place} has {format_bytes(free)} free. "
            + MAKE_ROOM
        )


@contextmanager
def using_cache() -> Iterator[None]:
    """Keep `bench cache --clear` from running during the block."""
    with _locked(cache_folder(), fcntl.LOCK_SH):
        yield


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    """Lock a folder. The system releases the lock when its process ends, however that happens."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield an empty temporary folder on the cache's disk, which is where there is room for whole tables."""
    with tempfile.TemporaryDirectory(prefix="partial-", dir=cache_folder()) as name, _locked(Path(name), fcntl.LOCK_SH):
        # Made under the lock, so a folder that has it and is not locked has lost its process.
        (folder := Path(name) / SCRATCH).mkdir()
        yield folder


def _scratch_folders() -> list[Path]:
    return [each.parent for each in cache_folder().glob(f"partial-*/{SCRATCH}") if not each.parent.is_symlink()]


def remove_abandoned() -> None:
    """Remove the scratch folders of processes that were killed."""
    for folder in _scratch_folders():
        with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(folder)


@contextmanager
def publishing(destination: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder. It then appears at `destination` whole, or not at all."""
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
                report_progress("hashing", file.tell(), size)
    return digest.hexdigest()[:32]


@dataclass(frozen=True)
class CacheEntry:
    """One kind of thing that the cache holds, with its files and their size in bytes."""

    what: str
    paths: list[Path]
    size: int


def cache_entries() -> list[CacheEntry]:
    folder = cache_folder()
    found = {
        "typed tables": filter(_is_typed_table, folder.glob(f"{HASH}.arrow")),
        "DataFrames": filter(_is_stored_frame, folder.glob(f"{HASH}.parquet")),
        "downloads": filter(Path.is_dir, folder.glob(f"downloads/{HASH}")),
        "unpacked archives": filter(Path.is_dir, folder.glob(f"unpacked/{HASH}")),
        "schemas": filter(Path.is_file, folder.glob(f"prepared/{HASH}.json")),
        "compiled nets": filter(Path.is_dir, folder.glob(f"{COMPILED}/{HASH}")),
        "calibrations": filter(Path.is_dir, folder.glob(f"{CALIBRATION}/{HASH}")),
        UNFINISHED: iter(_scratch_folders()),
    }
    own = {what: [path for path in paths if not path.is_symlink()] for what, paths in found.items()}
    return [CacheEntry(what, paths, sum(map(_size, paths))) for what, paths in own.items()]


def clear_cache() -> int:
    """Empty the cache, and return how many bytes that freed."""
    try:
        with _locked(cache_folder(), fcntl.LOCK_EX | fcntl.LOCK_NB):
            entries = cache_entries()
            remove_abandoned()
            for path in (path for entry in entries if entry.what != UNFINISHED for path in entry.paths):
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)
            return sum(each.size for each in entries) - sum(each.size for each in cache_entries())
    except BlockingIOError:
        raise DataError("A running command is using the cache. Clear it when that has ended.") from None
    except OSError as error:
        raise DataError(f"The cache cannot be cleared: {error.strerror} ({error.filename}).") from None


def _is_typed_table(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return TABLE_MARK in file.read(4096)


def _is_stored_frame(path: Path) -> bool:
    return path.is_file() and file_hash(path) == path.stem


def _size(path: Path) -> int:
    size = 0
    for each in (path, *path.rglob("*")):
        with suppress(FileNotFoundError):  # work in progress comes and goes
            size += 0 if each.is_dir() else each.lstat().st_size
    return size
