"""Unpacking, within the folder given and within bounds."""

import bz2
import errno
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from tierbench.datasets.errors import DataError, UnavailableError
from tierbench.datasets.limits import FREE_EXPANSION, MAX_EXPANSION, MAX_MEMBERS
from tierbench.datasets.storage.cache import MAKE_ROOM, cache_folder, file_hash, publishing, require_space
from tierbench.utils.formatting import first_line

STREAM_OPENERS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
ZIP, SEVEN_ZIP = b"PK\x03\x04", b"7z\xbc\xaf"
WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def is_archive(path: Path) -> bool:
    """Return whether the file is compressed or an archive. A workbook is a ZIP file, but does not count."""
    start = first_bytes(path)
    if start.startswith(ZIP) and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_members(path, ((member.filename, member.file_size) for member in archive.infolist()))
            return WORKBOOK_MEMBERS.isdisjoint(archive.namelist())
    return start.startswith((ZIP, SEVEN_ZIP, *STREAM_OPENERS)) or start[257:263] in (b"ustar\0", b"ustar ")


def unpacked(archive: Path) -> Path:
    """Return a folder in the cache with the archive's content."""
    folder = cache_folder() / "unpacked" / file_hash(archive)
    if not folder.exists():
        with publishing(folder) as partial:
            unpack(archive, partial)
    return folder


def unpack(archive: Path, folder: Path, choose: Callable[[list[str]], list[str]] | None = None) -> None:
    """Unpack an archive. Of a ZIP or tar file, `choose` may say from the names of its files which are wanted."""
    folder.mkdir(parents=True, exist_ok=True)
    start = first_bytes(archive)
    opener = next((opener for magic, opener in STREAM_OPENERS.items() if start.startswith(magic)), None)
    try:
        if opener and not choose:
            _unpack_stream(archive, opener, folder / archive.stem)
        elif start.startswith(SEVEN_ZIP):
            _unpack_7z(archive, folder)
        elif start.startswith(ZIP):
            with zipfile.ZipFile(archive) as zipped:
                sizes = [(member.filename, member.file_size) for member in zipped.infolist()]
                zipped.extractall(folder, _to_unpack(archive, sizes, choose))
        else:
            with tarfile.open(archive) as tarred:
                names = set(_to_unpack(archive, ((member.name, member.size) for member in tarred), choose))
                tarred.extractall(folder, [member for member in tarred if member.name in names], filter="data")
    except UNPACKING_ERRORS as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UnavailableError(f"The disk filled up while {archive.name} was unpacked. {MAKE_ROOM}") from None
        raise _damaged(archive, error) from None


def _to_unpack(
    archive: Path, members: Iterable[tuple[str, int]], choose: Callable[[list[str]], list[str]] | None = None
) -> list[str]:
    """Return the names of the members to unpack, once it is checked that they are safe and have room."""
    sizes = _check_members(archive, members)
    names = choose([name for name, size in sizes.items() if size]) if choose else list(sizes)
    require_space(sum(sizes[name] for name in names), f"Unpacking {archive.name}")
    return names


def _unpack_stream(archive: Path, opener: Callable[[Path], Any], destination: Path) -> None:
    with opener(archive) as packed, destination.open("wb") as plain:
        while block := packed.read(1 << 22):
            plain.write(block)
            _check_members(archive, [(destination.name, plain.tell())])


def _unpack_7z(archive: Path, folder: Path) -> None:
    import py7zr

    try:
        with py7zr.SevenZipFile(archive) as packed:
            _to_unpack(archive, ((member.filename, member.uncompressed) for member in packed.list()))
            packed.extractall(folder)
    except (py7zr.exceptions.ArchiveError, py7zr.exceptions.PasswordRequired) as error:
        raise _damaged(archive, error) from None


def _check_members(archive: Path, members: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Return each member's size by its name, unless the archive must be refused."""
    room, sizes = max(FREE_EXPANSION, MAX_EXPANSION * archive.stat().st_size), {}
    for count, (name, size) in enumerate(members, start=1):
        path = PureWindowsPath(name)  # which knows both kinds of slash
        if path.anchor or ".." in path.parts:
            raise DataError(f"{archive.name} is refused: its member {name!r} would unpack outside its folder.")
        room -= size
        if room < 0:
            raise DataError(f"{archive.name} is refused: it would unpack to over {MAX_EXPANSION} times its size.")
        if count > MAX_MEMBERS:
            raise DataError(f"{archive.name} is refused: it has over {MAX_MEMBERS:,} members.")
        sizes[name] = size
    return sizes


def _damaged(archive: Path, error: Exception) -> DataError:
    return DataError(f"{archive.name} cannot be unpacked, and may be damaged or cut short: {first_line(error)}.")
