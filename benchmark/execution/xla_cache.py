"""The machine code that XLA compiles for the nets, kept between runs. It holds nothing that was learned from data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from tierbench.datasets.storage.cache import COMPILED, cache_folder
from tierbench.utils.machine import library_versions, machine_type

MAX_CACHED_FILES = 64


@contextmanager
def shared_xla_cache(scratch: Path, flags: str) -> Iterator[str]:
    """Yield the value of TF_XLA_FLAGS for a worker with these compiler `flags`, and afterwards keep what it compiled.

    XLA fails on a file that is cut short or removed as it reads, so a worker gets links of its own to whole files.
    """
    build = sha256(repr((machine_type(), library_versions(), flags)).encode()).hexdigest()[:32]
    kept, own = cache_folder() / COMPILED / build, scratch / COMPILED
    own.mkdir()
    for path in kept.glob("*.pb"):
        with suppress(OSError):
            (own / path.name).hardlink_to(path)
    quoted = str(own).replace("\\", "\\\\").replace('"', '\\"')
    yield f'--tf_xla_persistent_cache_directory="{quoted}"'
    # Losing any of it costs only the time to compile again.
    with suppress(OSError):
        _keep([path for path in own.glob("*.pb") if not (kept / path.name).exists()], kept)


def _keep(paths: list[Path], kept: Path) -> None:
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
        kept.mkdir(parents=True, exist_ok=True)
        path.replace(kept / path.name)
    for path in sorted(kept.glob("*.pb"), key=lambda path: path.stat().st_mtime)[:-MAX_CACHED_FILES]:
        path.unlink()
