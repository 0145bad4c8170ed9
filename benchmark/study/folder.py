"""The files of a study folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tierbench.analysis.inputs.context import ANSWER_FILE
from tierbench.errors import TierbenchError
from tierbench.utils.output_folder import OutputFolder

SETTINGS, STORE, RESULTS, LOG, LOCK = "study.toml", "study.sqlite", "results.csv", "workers.log", ".lock"
PREDICTIONS = "predictions"
#: What a run keeps beside the store. No study is started in a folder that has any of these names.
STUDY_FILES = (SETTINGS, RESULTS, LOG, PREDICTIONS)
REPORT_FILES = ("report.html", ANSWER_FILE)


def study_output(folder: Path) -> OutputFolder:
    return OutputFolder(folder, reserved=(STORE, LOCK, *STUDY_FILES))


def has_store(folder: Path) -> bool:
    """Return whether the folder has a store with content. A run fills its store before it writes any other file."""
    if not (store := folder / STORE).is_file():
        return False
    has_other_files = bool(_study_files_in(folder))
    if (is_empty := not store.stat().st_size) and has_other_files:
        raise damaged_store(store, "it is empty")
    return not is_empty


def damaged_store(path: Path, cause: str) -> TierbenchError:
    return TierbenchError(
        f"{path} is damaged ({cause}), and nothing was changed. Restore it from a copy, or choose another --out. "
        "`bench analyze` can still read the folder's results.csv."
    )


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Lock a study folder for one run, if all that a run writes can be written. The lock ends with the process."""
    from filelock import FileLock, Timeout

    from tierbench.analysis.report.tables import TABLE_NAMES

    is_new, output = not has_store(folder), study_output(folder)
    if is_new and (taken := _study_files_in(folder)):
        raise TierbenchError(f"{folder} is not a study folder, and its {taken[0]} would be lost. Choose another --out.")
    output.check([STORE, LOCK, *STUDY_FILES, *REPORT_FILES, *(f"tables/{name}.csv" for name in TABLE_NAMES)])
    if is_new:
        output.write({})  # Its index shows that whatever is here already is the user's.
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise TierbenchError(f"Another run is using {folder}. Wait for it, or choose another --out.") from None
    with lock:
        yield


def _study_files_in(folder: Path) -> list[str]:
    return [name for name in STUDY_FILES if os.path.lexists(folder / name)]
