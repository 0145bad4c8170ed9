"""Turns a text file of any encoding into UTF-8 with plain line ends."""

import re
import shutil
from pathlib import Path

from charset_normalizer import from_bytes

from tierbench.datasets.errors import DataError, first_line

LATIN = ["utf_8", "cp1252", "cp1250", "latin_1"]
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
OTHER = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"]
BLOCK = 1 << 20


def transcode(path: Path, destination: Path, encoding: str | None) -> str:
    """Write the copy, and return the encoding that was read."""
    encoding = encoding or _encoding(path)
    try:
        with path.open(encoding=encoding) as source, destination.open("w", encoding="utf-8", newline="\n") as copy:
            copy.write(source.read(1).lstrip("\ufeff"))
            shutil.copyfileobj(source, copy, BLOCK)
    except (UnicodeError, LookupError) as error:
        raise DataError(f"{path.name} is not {encoding} text: {first_line(error)}. Give its --encoding.") from None
    return encoding


def _encoding(path: Path) -> str:
    sample = _telling_sample(path)
    found = from_bytes(sample, cp_isolation=[*LATIN, *WIDE, *OTHER], threshold=10.0, preemptive_behaviour=False)
    best = found.best()
    if best is None:
        raise DataError(f"{path.name} is not a table in any known format. If it is text, give its --encoding.")
    possible = {name for match in found for name in match.could_be_from_charset}
    # A stray £ or ° says too little to rank code pages by, so only whole words of another script are trusted to.
    if best.encoding in WIDE or ("utf_8" not in possible and re.search(rb"[\x80-\xff]{4}", sample)):
        return best.encoding
    return next((name for name in LATIN if name in possible), best.encoding)


def _telling_sample(path: Path) -> bytes:
    """The first lines that are not ASCII, wherever in the file they are."""
    with path.open("rb") as file:
        start = file.read(BLOCK)
        if 4 * start.count(0) > len(start):  # a wide encoding, whose lines are not found byte by byte
            return start
        file.seek(0)
        while block := file.read(BLOCK) + file.readline(BLOCK):
            if not block.isascii():
                return b"\n".join([line for line in block.splitlines() if not line.isascii()][:200])
    return b""
