"""The data files of SPSS, Stata and SAS."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.errors import DataError
from tierbench.datasets.formats.grid import cell_text
from tierbench.utils.formatting import first_line

# Each of pyreadstat's readers, with its program and the first bytes of its files.
READERS = {
    "read_sav": ("SPSS", rb"\$FL[23]@"),
    "read_dta": ("Stata", rb"<stata_dta>|[h-s][\x01\x02]\x01\x00"),
    "read_sas7bdat": ("SAS", rb"\x00{12}\xc2\xea\x81\x60"),
    "read_xport": ("SAS", rb"HEADER RECORD\*{7}LIB"),
}
NO_ANSWER = re.compile(
    r"(?i)refus|missing|unknown|inapplicable|n.?t (know|appl|ask|answer|ascertain|report|stated)|no (answer|response)"
    r"|^(dk|iap|n/?a)$|keine angabe|weiß nicht"
)


def reader_for(start: bytes) -> str | None:
    return next((reader for reader, (_, magic) in READERS.items() if re.match(magic, start)), None)


def read_statistical(path: Path, reader: str, card: Card) -> pa.Table:
    """Return the file's table, with value labels in place of their codes and with declared missing values blank."""
    import pyreadstat

    from tierbench.datasets.sources.frames import frame_table

    options: dict[str, object] = {"encoding": card.encoding}
    if reader == "read_sas7bdat":
        # SAS keeps the labels in a catalogue, which has the table's name or is called formats.
        beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
        options |= {"catalog_file": next(filter(Path.is_file, beside), None), "formats_as_category": False}
    try:
        frame, metadata = getattr(pyreadstat, reader)(path, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise DataError(f"{path.name} cannot be read as a file of {READERS[reader][0]}: {first_line(error)}.") from None
    for name, labels in metadata.variable_value_labels.items() if reader != "read_sas7bdat" else ():
        frame[name] = _labelled(frame[name], labels)
    return frame_table(frame)


def _labelled(codes: pd.Series, labels: dict[object, str]) -> pd.Series:
    """Return a category's labels. A measurement or a scale with labels on only a few values keeps its numbers."""
    refusals = [code for code, label in labels.items() if NO_ANSWER.search(label)]
    unlabelled = codes[~codes.isin(list(labels))].nunique()
    if codes.dtype.kind in "if" and unlabelled >= len(labels) - len(refusals):
        return codes.mask(codes.isin(refusals))
    return codes.map(lambda code: labels.get(code, cell_text(code)), na_action="ignore")
