"""Turns a text file of any encoding into UTF-8 with plain line ends."""

import shutil
from pathlib import Path

from charset_normalizer import from_bytes

from tierbench.datasets.errors import DataError, first_line

# In order of preference, since a few accented letters fit many code pages equally well.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254"]
ENCODINGS += ["cp1255", "cp1256", "cp1257", "cp932", "gb18030", "cp949", "cp950", "latin_1"]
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
    found = from_bytes(sample, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    if not found:
        raise DataError(f"{path.name} is not a table in any known format. If it is text, give its --encoding.")
    least_chaos = min(match.chaos for match in found)
    likely = {name for match in found if match.chaos <= least_chaos + 0.1 for name in match.could_be_from_charset}
    return min(likely, key=ENCODINGS.index)


def _telling_sample(path: Path) -> bytes:
    """The first lines that are not ASCII, wherever in the file they are."""
    with path.open("rb") as file:
        start = file.read(BLOCK)
        if 4 * start.count(0) > len(start):  # a wide encoding, whose lines are not found byte by byte
            return start[:4096] if len(start) > 4096 and start[4094:4096].isascii() else start
        file.seek(0)
        while block := file.read(BLOCK) + file.readline(BLOCK):
            if not block.isascii():
                return b"\n".join([line for line in block.splitlines() if not line.isascii()][:200])
    return b""
