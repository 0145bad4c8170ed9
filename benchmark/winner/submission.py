"""Where a submission goes. It arrives whole or not at all, and never in the place of a file that it was made from."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tierbench.analysis.output import replacing
from tierbench.datasets.folders import scratch_folder
from tierbench.errors import TierbenchError


@contextmanager
def submission(out: Path | TextIO, inputs: Iterable[Path]) -> Iterator[TextIO]:
    if isinstance(out, Path):
        out = out.expanduser()
        if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
            raise TierbenchError(f"{out} is an input, and would be lost. Choose another --out.")
        if out.exists() and not out.is_file():
            raise TierbenchError(f"{out} is not a file. Give --out a file's name, or leave it out for standard output.")
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as partial, partial.open("x", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        with scratch_folder() as folder, (folder / "rows").open("w+", encoding="utf-8", newline="") as stream:
            yield stream
            stream.seek(0)
            shutil.copyfileobj(stream, out)
