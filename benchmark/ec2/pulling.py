"""Bringing a run's study from S3 to a folder here."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import tomli_w

from tierbench.ec2.runs import STUDY, Remote
from tierbench.errors import TierbenchError
from tierbench.folder import PREDICTIONS, SETTINGS, STORE, STUDY_FILES, claim, has_store, study_output
from tierbench.study import Study


def pull(remote: Remote, folder: Path) -> Study:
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
        (arrived / SETTINGS).write_text(tomli_w.dumps(study.outline.settings), encoding="utf-8")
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
