"""The study's SQLite store: what is planned, and a record of every job that has ended."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tierbench.datasets.sampling.variants import Axis, Variant
from tierbench.errors import RETRY, TierbenchError
from tierbench.study.folder import STORE, damaged_store, has_store
from tierbench.study.jobs import Job, JobRecord, JobStatus, PlannedJob
from tierbench.study.manifest import StudyManifest

FORMAT_VERSION = 3
# SQLite's names for trouble with the disk or its permissions. Any other error means that the file is damaged.
DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM", "SQLITE_BUSY")

# Records are only ever added. The plan says which belong to the study now, and a job's last record is its result.
SCHEMA = f"""
BEGIN;
CREATE TABLE outline (json TEXT NOT NULL);
CREATE TABLE plan (
    dataset TEXT, algorithm TEXT, axis TEXT, fraction REAL, repeat INTEGER, split INTEGER, key TEXT NOT NULL,
    PRIMARY KEY (dataset, algorithm, axis, fraction, repeat, split)
);
CREATE TABLE records (
    id INTEGER PRIMARY KEY, dataset TEXT NOT NULL, key TEXT NOT NULL, job TEXT NOT NULL, json TEXT NOT NULL
);
CREATE INDEX records_by_job ON records (dataset, key);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
INSERT_PLAN = "INSERT OR REPLACE INTO plan VALUES (?, ?, ?, ?, ?, ?, ?)"
SELECT_PLAN = """
SELECT dataset, algorithm, axis, fraction, repeat, split, key,
    (SELECT json FROM records WHERE records.dataset = plan.dataset AND records.key = plan.key ORDER BY id DESC LIMIT 1)
FROM plan
"""
SELECT_UNPLANNED = """
SELECT dataset, key, json FROM records
WHERE id NOT IN (SELECT id FROM plan JOIN records USING (dataset, key)) ORDER BY id
"""


@contextmanager
def _decoding() -> Iterator[None]:
    """Report a value that cannot be decoded as a damaged database. SQLite's own checks do not look inside a cell."""
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise sqlite3.DatabaseError("a record cannot be read") from error


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @_decoding()
    def manifest(self) -> StudyManifest | None:
        if (row := self._connection.execute("SELECT json FROM outline").fetchone()) is None:
            return None
        return StudyManifest.from_json(row[0], self._connection.execute("PRAGMA user_version").fetchone()[0])

    @_decoding()
    def planned(self) -> list[PlannedJob]:
        return [
            PlannedJob(dataset, algorithm, Variant(Axis(axis), fraction, repeat), split, key, text and _record(text))
            for dataset, algorithm, axis, fraction, repeat, split, key, text in self._connection.execute(SELECT_PLAN)
        ]

    @_decoding()
    def unplanned_records(self) -> dict[tuple[str, str], JobRecord]:
        """Return the last record of every job that ended and is no longer planned, by its dataset and key."""
        rows = self._connection.execute(SELECT_UNPLANNED)
        return {(dataset, key): _record(text) for dataset, key, text in rows}

    def replan(self, manifest: StudyManifest, jobs: Iterable[Job]) -> None:
        """Replace the manifest and the plan. A store of an older format is upgraded in the same transaction."""
        with self._connection as transaction:
            transaction.execute("DELETE FROM outline")
            transaction.execute("DELETE FROM plan")
            transaction.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            transaction.execute("INSERT INTO outline VALUES (?)", [manifest.to_json()])
            transaction.executemany(INSERT_PLAN, map(_plan_row, jobs))

    def add_to_plan(self, job: Job) -> None:
        with self._connection as transaction:
            transaction.execute(INSERT_PLAN, _plan_row(job))

    @_decoding()
    def record_of(self, job: Job) -> JobRecord | None:
        query = "SELECT json FROM records WHERE dataset = ? AND key = ? ORDER BY id DESC"
        row = self._connection.execute(query, (job.dataset, job.key)).fetchone()
        return _record(row[0]) if row else None

    def add(self, job: Job, record: JobRecord) -> None:
        row = (job.dataset, job.key, json.dumps(asdict(job)), json.dumps(asdict(record)))
        with self._connection as transaction:
            transaction.execute("INSERT INTO records (dataset, key, job, json) VALUES (?, ?, ?, ?)", row)


def manifest_in(folder: Path) -> StudyManifest | None:
    """Return the manifest of the study in a folder, if there is one, without reading its jobs."""
    if not has_store(folder):
        return None
    with open_store(folder / STORE) as store:
        return store.manifest()


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            _create_or_check(connection, path)
            yield Store(connection)
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith(DISK_ERRORS):
            raise TierbenchError(f"{path} cannot be used: {error}. {RETRY}") from error
        raise damaged_store(path, str(error)) from error


def _create_or_check(connection: sqlite3.Connection, path: Path) -> None:
    def read_pragma(pragma: str) -> Any:
        return connection.execute(f"PRAGMA {pragma}").fetchone()[0]

    if not read_pragma("page_count"):
        connection.executescript(SCHEMA)
    elif (version := read_pragma("user_version")) > FORMAT_VERSION:
        raise TierbenchError(f"{path} has format {version}, and this tierbench reads {FORMAT_VERSION}. Upgrade it.")
    elif not version or read_pragma("integrity_check(1)") != "ok":
        # A broken index would otherwise hide records, and their jobs would look as if they had not run.
        raise sqlite3.DatabaseError("it fails SQLite's checks")


def _plan_row(job: Job) -> tuple[object, ...]:
    variant = job.variant
    return job.dataset, job.algorithm, variant.axis, variant.fraction, variant.repeat, job.split, job.key


def _record(text: str) -> JobRecord:
    fields = json.loads(text)
    return JobRecord(**fields | {"status": JobStatus(fields["status"])})
