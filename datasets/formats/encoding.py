"""Turns a text file into UTF-8 with plain line ends."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from tierbench.datasets.errors import DataError
from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.cache import BLOCK_BYTES, require_space
from tierbench.utils.formatting import first_line

# The first that fits the whole file is taken. Python reads UTF-32 and UTF-16 only after their byte-order marks.
# There is one code page only, because a lone £ or é says too little to choose between several.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
NOT_A_TABLE = "is not a table in any known format. If it is text, give its --encoding, such as utf-16-le or cp1250."


def transcode(path: Path, destination: Path, encoding: str | None) -> str:
    """Make `destination`, and return the encoding that was read. If there is nothing to change, it is a link."""
    for tried in [encoding] if encoding else ENCODINGS:
        try:
            if tried == "utf_8" and _is_plain(path):
                destination.symlink_to(path.resolve())
            else:
                with path.open(encoding=tried) as source:
                    rewrite(destination, (block.encode() for block in _without_bom(source, path)), path.stat().st_size)
            return tried
        except (UnicodeError, LookupError) as error:
            if encoding:
                raise DataError(f"{path.name} is not {tried} text: {first_line(error)}. Give its --encoding.") from None
    raise DataError(f"{path.name} {NOT_A_TABLE}")


def rewrite(text: Path, content: Iterable[bytes], size: int) -> None:
    """Put a new file in the place of `text`, which may be a link to the user's own and must never be written to."""
    require_space(size, "A plain copy of the text")
    with (new := text.with_name("rewritten")).open("wb") as file:
        file.writelines(content)
    new.replace(text)


def _is_plain(path: Path) -> bool:
    with path.open(encoding="utf_8", newline="\n") as source:
        return source.read(1) not in ("\ufeff", "\r") and not any("\r" in block for block in _blocks(source, path))


def _without_bom(source: TextIO, path: Path) -> Iterator[str]:
    yield source.read(1).lstrip("\ufeff")
    yield from _blocks(source, path)


def _blocks(source: TextIO, path: Path) -> Iterator[str]:
    size = path.stat().st_size
    while block := source.read(BLOCK_BYTES):
        yield block
        report_progress("decoding", source.buffer.tell(), size)
