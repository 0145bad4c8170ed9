"""The folder where downloads and typed tables are kept between runs."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path

import platformdirs

from tierbench.datasets.errors import DataError, UnavailableError


def cache_folder() -> Path:
    folder = Path(os.environ.get("TIERBENCH_CACHE") or platformdirs.user_cache_dir("tierbench"))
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
def scratch_folder() -> Iterator[Path]:
    """A temporary folder on the cache's disk, which is where there is room for whole tables."""
    with tempfile.TemporaryDirectory(prefix="partial-", dir=cache_folder()) as folder:
        yield Path(folder)


@contextmanager
def publishing(destination: Path) -> Iterator[Path]:
    """A path at which to make a file or folder. It appears at `destination` whole, or not at all."""
    with scratch_folder() as folder:
        yield folder / "content"
        destination.parent.mkdir(parents=True, exist_ok=True)
        if not destination.is_dir():  # another process may have been quicker
            (folder / "content").replace(destination)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:32]
