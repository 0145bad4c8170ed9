"""Copying a study folder from the instance to S3, and from S3 to this machine."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from tierbench.ec2.bucket import STUDY, RunFolder
from tierbench.errors import TierbenchError
from tierbench.study.folder import (
    PREDICTIONS,
    REPORT_FILES,
    SETTINGS,
    STORE,
    STUDY_FILES,
    has_store,
    lock_folder,
    study_output,
)
from tierbench.study.study import Study


class StudyMirror:
    """A study folder's copy in S3. The store is uploaded last and whole, so the copy is always a consistent study."""

    def __init__(self, run_folder: RunFolder, folder: Path, inputs: Path) -> None:
        self.run_folder, self.folder, self.inputs = run_folder, folder, inputs
        self._sent: dict[Path, tuple[int, int]] = {}

    def restore(self) -> None:
        """Download what earlier attempts left. Predictions without a store are of jobs that will run again."""
        # The report and its tables are made again.
        names = [name for name in self.run_folder.names(STUDY) if name.partition("/")[0] in (STORE, *STUDY_FILES)]
        for name in names if STORE in names else ():
            self.run_folder.download(STUDY + name, self.folder / name)
        self._sent = self._changed()

    def update(self) -> None:
        store = self.folder / STORE
        stamp = self._changed().get(store)
        snapshot = self._snapshot() if stamp else None
        for path, changed in self._changed().items():
            if path != store:
                self.run_folder.upload(STUDY + path.relative_to(self.folder).as_posix(), path)
                self._sent[path] = changed
        if stamp and snapshot:
            self.run_folder.write(STUDY + STORE, snapshot)
            self._sent[store] = stamp

    def _changed(self) -> dict[Path, tuple[int, int]]:
        # Files that are still being written are hidden, and a pull writes study.toml from the store.
        shown = (path for path in self.folder.rglob("[!.]*") if not path.parent.name.startswith("."))
        paths = [path for path in shown if path.name not in (SETTINGS, f"{STORE}-journal")]
        facts = {path: path.stat() for path in paths if path.is_file()}
        stamps = {path: (each.st_mtime_ns, each.st_size) for path, each in facts.items()}
        return {path: stamp for path, stamp in stamps.items() if self._sent.get(path) != stamp}

    def _snapshot(self) -> bytes | None:
        """Return a consistent copy of the store with the user's own paths, made in memory as the disk may be full."""
        with closing(sqlite3.connect(self.folder / STORE)) as live, closing(sqlite3.connect(":memory:")) as copy:
            live.backup(copy)
            if not copy.execute("PRAGMA user_version").fetchone()[0]:
                return None
            with copy:
                planned = copy.execute("UPDATE outline SET json = replace(json, ?, '')", [str(self.inputs)]).rowcount
            return copy.serialize() if planned else None


def pull(run_folder: RunFolder, folder: Path) -> Study:
    """Download a run's study. The folder changes only once all has arrived, and only if it loses no result."""
    if STORE not in run_folder.names(STUDY):
        raise TierbenchError(f"{run_folder.name} has no results yet. `bench ec2 logs` shows how far it has come.")
    with lock_folder(folder), TemporaryDirectory(prefix=".pull-", dir=folder) as scratch:
        arrived = Path(scratch)
        # The store is read before the listing, which then has the predictions of all its jobs.
        run_folder.download(STUDY + STORE, arrived / STORE)
        study = Study(arrived)
        names = [name for name in run_folder.names(STUDY) if name != STORE]
        _check_names_inside(names, folder)
        names = [name for name in names if PurePosixPath(name).parts[0] in (*STUDY_FILES, *REPORT_FILES, "tables")]
        _check_nothing_lost(folder, study)
        for name in names:
            run_folder.download(STUDY + name, arrived / name)
        (arrived / SETTINGS).write_bytes(study.manifest.settings.to_bytes())
        study.save_results()
        files = {path.relative_to(arrived).as_posix(): path for path in arrived.rglob("[!.]*") if path.is_file()}
        # A job's record must not arrive before its predictions.
        order = sorted(files, key=lambda name: (not name.startswith(PREDICTIONS), name != STORE))
        study_output(folder).write({name: files[name] for name in order}, sweep=["tables/*.csv"])
    return Study(folder)


def _check_names_inside(names: Sequence[str], folder: Path) -> None:
    for name in names:
        is_plain = not name.startswith("/") and not any(part.startswith(".") for part in PurePosixPath(name).parts)
        if not is_plain or not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise TierbenchError(f"The run's file {name!r} has no place inside {folder}, so nothing was pulled.")


def _check_nothing_lost(folder: Path, pulled: Study) -> None:
    theirs = {(job.dataset, job.key): job.record for job in pulled.jobs}
    # Records hold their timings, so only an earlier pull has equal ones. A failure may since have been retried.
    own = [
        job
        for job in (Study(folder).jobs if has_store(folder) else ())
        if (job.dataset, job.key) not in theirs
        or (job.record and not job.record.status.is_failure and job.record != theirs[job.dataset, job.key])
    ]
    if own:
        raise TierbenchError(f"{folder} has {len(own):,} jobs that are not this run's. Choose another --out.")
