"""Turns a text file into UTF-8 with plain line ends."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice
from pathlib import Path
from typing import TextIO

from tierbench.datasets.cards import Card
from tierbench.datasets.errors import DataError
from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.cache import BLOCK_BYTES, require_space
from tierbench.utils.formatting import first_line

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
# The detector mistakes Western text for the other code pages, such as Windows-1250, so those need --encoding.
CODE_PAGES = ("cp1252", "cp1251", "cp1253", "gb18030", "big5hkscs", "cp932", "cp949")
# Part of a word in UTF-8 or in another script. A lone £ or é is no evidence, and would pass for a Cyrillic letter.
FOREIGN = re.compile(rb"[\x81-\x9f\xb0-\xff][\x80-\xff]|\x83.")
MIN_CELLS, SAMPLE_CELLS, SAMPLE_BLOCKS = 20, 1000, 20
NOT_A_TABLE = "is not a table in any known format. If it is text, give its --encoding, such as utf-16-le or cp1250."


def transcode(path: Path, destination: Path, card: Card) -> str:
    """Make `destination`, and return the encoding that was read. If there is nothing to change, it is a link."""
    encoding = card.encoding or _detect(path, CODE_PAGES[:1] if card.is_first_revision else CODE_PAGES)
    try:
        if encoding == "utf-8" and _is_plain(path):
            destination.symlink_to(path.resolve())
        else:
            with path.open(encoding=encoding) as source:
                rewrite(destination, (block.encode() for block in _without_bom(source, path)), path.stat().st_size)
    except (UnicodeError, LookupError) as error:
        raise DataError(f"{path.name} is not {encoding} text: {first_line(error)}. Give its --encoding.") from None
    return encoding


def _detect(path: Path, code_pages: tuple[str, ...]) -> str:
    if (sample := _sample(path)) is None:
        return "utf-8"
    import chardet

    allowed = (*UNICODE, *code_pages)
    found = chardet.detect(sample, include_encodings=allowed, empty_input_encoding="cp1252", compat_names=False)
    if found["encoding"] is None:
        raise DataError(f"{path.name} {NOT_A_TABLE}")
    return found["encoding"]


def _sample(path: Path) -> bytes | None:
    """Return the cells that show the encoding, which the others would only dilute, or None if all are ASCII."""
    cells: dict[bytes, None] | None = None
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES), b"")
        for block in islice(filterfalse(bytes.isascii, blocks), SAMPLE_BLOCKS):
            if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
                return block[:4096]  # Cutting at single bytes would break its characters.
            lines = islice(filter(FOREIGN.search, filterfalse(bytes.isascii, block.splitlines())), SAMPLE_CELLS)
            cells = (cells or {}) | dict.fromkeys(filter(FOREIGN.search, re.split(rb"[,;\t]", b",".join(lines))))
            if len(cells) >= MIN_CELLS:
                break
    return None if cells is None else b"".join(cell + b"\n" for cell in islice(cells, SAMPLE_CELLS))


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
