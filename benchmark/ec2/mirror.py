"""Keeping a copy of the instance's study folder in S3."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tierbench.ec2.runs import STUDY, Remote
from tierbench.folder import SETTINGS, STORE, STUDY_FILES


class Mirror:
    """The store goes up last and as one object. So S3 always has a whole study, with each job in it once."""

    def __init__(self, remote: Remote, folder: Path, inputs: Path) -> None:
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
