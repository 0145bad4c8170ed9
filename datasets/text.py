"""Turns a text file into UTF-8 with plain line ends."""

import shutil
from pathlib import Path

from charset_normalizer import from_path

from tierbench.datasets.errors import DataError, first_line

# The first that fits is taken, as the library's own ranking can put cp1252 above valid UTF-8.
# There is one code page only, because a lone £ or é says too little to choose between several.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
ANY_MESS = 10.0  # by default the library refuses text that is as full of signs and digits as a table is
NOT_A_TABLE = "is not a table in any known format. If it is text, give its --encoding, such as utf-16-le or cp1250."


def transcode(path: Path, destination: Path, encoding: str | None) -> str:
    """Write the copy, and return the encoding that was read."""
    encoding = encoding or _encoding(path)
    try:
        with path.open(encoding=encoding) as source, destination.open("w", encoding="utf-8", newline="\n") as copy:
            copy.write(source.read(1).lstrip("\ufeff"))
            shutil.copyfileobj(source, copy)
    except (UnicodeError, LookupError) as error:
        raise DataError(f"{path.name} is not {encoding} text: {first_line(error)}. Give its --encoding.") from None
    return encoding


def _encoding(path: Path) -> str:
    found = from_path(path, cp_isolation=ENCODINGS, threshold=ANY_MESS, preemptive_behaviour=False)
    if not found:
        raise DataError(f"{path.name} {NOT_A_TABLE}")
    return min((match.encoding for match in found), key=ENCODINGS.index)
