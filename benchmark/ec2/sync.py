"""Copying a study folder from the instance to S3, and from S3 to this machine."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import tomli_w

from tierbench.ec2.bucket import STUDY, RunFolder
from tierbench.errors import TierbenchError
from tierbench.study.folder import PREDICTIONS, SETTINGS, STORE, STUDY_FILES, claim, has_store, study_output
from tierbench.study.study import Study


class StudyMirror:
    """The store goes up last and as one object. So S3 always has a whole study, with each job in it once."""

    def __init__(self, remote: RunFolder, folder: Path, inputs: Path) -> None:
        self.remote, self.folder, self.inputs = remote, folder, inputs
        self._sent: dict[Path, tuple[int, int]] = {}

    def restore(self) -> None:
        """Take up what earlier attempts left. Predictions without a store are of jobs that will run again."""
        # The report and its tables are made again.
        names = [name for name in self.remote.names(STUDY) if name.partition("/")[0] in (STORE, *STUDY_FILES)]
        for name in names if STORE in names else ():
            self.remote.download(STUDY + name, self.folder / name)
        self._sent = self._changed()

    def update(self) -> None:
        store = self.folder / STORE
        stamp = self._changed().get(store)
        snapshot = self._snapshot() if stamp else None
        for path, changed in self._changed().items():
            if path != store:
                self.remote.upload(STUDY + path.relative_to(self.folder).as_posix(), path)
                self._sent[path] = changed
        if stamp and snapshot:
            self.remote.write(STUDY + STORE, snapshot)
            self._sent[store] = stamp

    def _changed(self) -> dict[Path, tuple[int, int]]:
        # Files that are still being written are hidden, and a pull writes study.toml from the store.
        shown = (path for path in self.folder.rglob("[!.]*") if not path.parent.name.startswith("."))
        paths = [path for path in shown if path.name not in (SETTINGS, f"{STORE}-journal")]
        facts = {path: path.stat() for path in paths if path.is_file()}
        stamps = {path: (each.st_mtime_ns, each.st_size) for path, each in facts.items()}
        return {path: stamp for path, stamp in stamps.items() if self._sent.get(path) != stamp}

    def _snapshot(self) -> bytes | None:
        """A consistent copy that names the user's own paths. It is made in memory, since the disk may be full."""
        with closing(sqlite3.connect(self.folder / STORE)) as live, closing(sqlite3.connect(":memory:")) as copy:
            live.backup(copy)
            if not copy.execute("PRAGMA user_version").fetchone()[0]:
                return None
            with copy:
                planned = copy.execute("UPDATE outline SET json = replace(json, ?, '')", [str(self.inputs)]).rowcount
            return copy.serialize() if planned else None


def pull(remote: RunFolder, folder: Path) -> Study:
    """The folder changes only once all has arrived, and only if it holds nothing that the run lacks."""
    if STORE not in remote.names(STUDY):
        raise TierbenchError(f"{remote.name} has no results yet. `bench ec2 logs` shows how far it has come.")
    with claim(folder), TemporaryDirectory(prefix=".pull-", dir=folder) as scratch:
        arrived = Path(scratch)
        # The store is read before the listing, which then has the predictions of all its jobs.
        remote.download(STUDY + STORE, arrived / STORE)
        study = Study(arrived)
        names = [name for name in remote.names(STUDY) if name != STORE]
        _refuse_to_escape(names, folder)
        names = [name for name in names if PurePosixPath(name).parts[0] in (*STUDY_FILES, "tables", "report.html")]
        _refuse_to_lose(folder, study)
        for name in names:
            remote.download(STUDY + name, arrived / name)
        (arrived / SETTINGS).write_text(tomli_w.dumps(study.manifest.settings.to_toml()), encoding="utf-8")
        study.save_results()
        files = {path.relative_to(arrived).as_posix(): path for path in arrived.rglob("[!.]*") if path.is_file()}
        # A job's record must not arrive before its predictions.
        order = sorted(files, key=lambda name: (not name.startswith(PREDICTIONS), name != STORE))
        study_output(folder).write({name: files[name] for name in order}, sweep=["tables"])
    return Study(folder)


def _refuse_to_escape(names: Sequence[str], folder: Path) -> None:
    for name in names:
        is_plain = not name.startswith("/") and not any(part.startswith(".") for part in PurePosixPath(name).parts)
        if not is_plain or not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise TierbenchError(f"The run's file {name!r} has no place inside {folder}, so nothing was pulled.")


def _refuse_to_lose(folder: Path, remote: Study) -> None:
    theirs = {(job.dataset, job.key): job.record for job in remote.jobs}
    # Records hold their timings, so only an earlier pull has equal ones. A failure may since have been retried.
    own = [
        job
        for job in (Study(folder).jobs if has_store(folder) else ())
        if (job.dataset, job.key) not in theirs
        or (job.record and not job.record.status.is_failure and job.record != theirs[job.dataset, job.key])
    ]
    if own:
        raise TierbenchError(f"{folder} has {len(own):,} jobs that are not this run's. Choose another --out.")
