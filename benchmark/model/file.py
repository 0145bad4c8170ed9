"""The model file: a zip archive of one JSON document and the bytes of its arrays."""

import json
import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
import pyarrow as pa

from tierbench.errors import TierbenchError
from tierbench.model.codec import Writer, decode
from tierbench.model.facts import ModelFacts
from tierbench.model.scorer import Scorer
from tierbench.utils.formatting import first_line, format_bytes

FORMAT_VERSION = 1
DOCUMENT, ARRAYS = "tierbench-model.json", "arrays.bin"
MAX_BYTES = {DOCUMENT: 10**9, ARRAYS: 10 * 10**9}
# As a share of the predictions' spread. It allows for float32 sums in another order.
TOLERANCE = 1e-3


def write_model(scorer: Scorer, facts: ModelFacts, path: Path, rows: pa.Table) -> bool:
    """Write a model, check on these `rows` that the file predicts as it does, and return whether it holds any rows."""
    writer = Writer()
    document = {"format": FORMAT_VERSION, "model": writer.encode([facts, scorer])}
    with ZipFile(path, "x", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DOCUMENT, json.dumps(document))
        archive.writestr(ARRAYS, writer.arrays)
    expected, found = scorer.predict(rows), read_scorer(path).predict(rows)
    if not np.allclose(found, expected, rtol=1e-6, atol=TOLERANCE * expected.std()):
        raise TierbenchError(f"Saved, {facts.algorithm} would not predict as it does now, so nothing was written.")
    return writer.holds_rows


def read_model(path: Path) -> tuple[ModelFacts, Scorer]:
    if not is_model_file(path):
        raise TierbenchError(f"{path} is not a whole model file. `bench train` writes one.")
    try:
        with ZipFile(path) as archive:
            document = json.loads(_read(archive, DOCUMENT))
            if (version := document["format"]) > FORMAT_VERSION:
                raise TierbenchError(
                    f"{path} has format {version}, and this tierbench reads {FORMAT_VERSION}. Upgrade it."
                )
            facts, scorer = decode(document["model"], _read(archive, ARRAYS))
        if not (isinstance(facts, ModelFacts) and isinstance(scorer, Scorer)):
            raise ValueError("it holds no model")
    except TierbenchError:
        raise
    except (BadZipFile, zlib.error, EOFError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise TierbenchError(f"{path} is damaged ({first_line(error)}). Restore it, or train it again.") from error
    return facts, scorer


def read_scorer(path: Path) -> Scorer:
    return read_model(path)[1]


def is_model_file(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return DOCUMENT in archive.namelist()
    except BadZipFile:
        return False


def _read(archive: ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_BYTES[name]:
        raise TierbenchError(f"The model's {name} is over the limit of {format_bytes(MAX_BYTES[name])}.")
    return archive.read(name)
