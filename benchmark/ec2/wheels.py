"""Packing installed code as a wheel again. That needs no source tree, and gives exactly the code that runs here."""

import io
import re
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib.metadata import Distribution
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

WHEEL = b"Wheel-Version: 1.0\nGenerator: tierbench\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def is_pure(distribution: Distribution) -> bool:
    return "-none-any" in (distribution.read_text("WHEEL") or "-none-any")


def wheel_of(distribution: Distribution, modules: Iterable[str]) -> tuple[str, bytes]:
    """The file name and the content, which is the same for the same code."""
    stem = f"{re.sub(r'[-_.]+', '_', distribution.name).lower()}-{distribution.version}"
    metadata = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    files = {name: path.read_bytes() for module in modules for name, path in _files_of(module)} | {
        f"{stem}.dist-info/METADATA": metadata.encode(),
        f"{stem}.dist-info/entry_points.txt": (distribution.read_text("entry_points.txt") or "").encode(),
        f"{stem}.dist-info/WHEEL": WHEEL,
    }
    record = [f'"{name}",sha256={_digest(content)},{len(content)}\n' for name, content in sorted(files.items())]
    files[f"{stem}.dist-info/RECORD"] = "".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()
    stream = io.BytesIO()
    with ZipFile(stream, "w") as wheel:
        for name, content in sorted(files.items()):
            wheel.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", stream.getvalue()


def _files_of(module: str) -> Iterator[tuple[str, Path]]:
    if (spec := find_spec(module)) is None:
        return
    if spec.origin and spec.submodule_search_locations is None:
        yield Path(spec.origin).name, Path(spec.origin)
    for folder in map(Path, spec.submodule_search_locations or ()):
        for path in folder.rglob("*"):
            parts = path.relative_to(folder).parts
            if path.is_file() and not any(part == "__pycache__" or part.startswith(".") for part in parts):
                yield "/".join([*module.split("."), *parts]), path


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(sha256(content).digest()).decode().rstrip("=")
