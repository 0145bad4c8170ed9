"""Writing into a folder that may also hold the user's own files."""

import fcntl
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from hashlib import file_digest, sha256
from pathlib import Path, PurePosixPath
from uuid import uuid4

from tierbench.errors import TierbenchError, user_errors
from tierbench.utils.format_1_files import format_1_files

INDEX = ".tierbench.json"
REMEDY = "Nothing was written. Move it away, or use another folder."
# For each file, the hashes of what tierbench has written to it. There are two only while it is being replaced.
Index = dict[str, list[str]]


class OutputFolder:
    """A folder in which tierbench replaces or removes only what it wrote itself, and follows no link.

    A file is tierbench's if the folder's index has its hash, so a file that the user has edited is theirs. Names that
    begin with one of the `reserved` files or subfolders are tierbench's whatever they hold.
    """

    def __init__(self, path: str | Path, reserved: Collection[str] = ()) -> None:
        self.path, self._reserved = Path(path).expanduser(), reserved

    def check(self, names: Iterable[str]) -> None:
        """Raise an error that names the first of these files that could not be written without harm."""
        self._check(dict.fromkeys(names, ""), self._read_index())

    @user_errors()
    def write(self, files: Mapping[str, bytes | Path], sweep: Collection[str] = ()) -> None:
        """Write all the files or none, then remove tierbench's other files that match a `sweep`, as in "a/*.csv".

        `files` maps a path within the folder to its content, or to a file that is moved there.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with self._locked():
            index = self._read_index()
            hashes = {name: "" if self._is_reserved(name) else _hash(content) for name, content in files.items()}
            self._check(hashes, index)
            written = {name: [digest] for name, digest in hashes.items() if digest}
            with ExitStack() as drafts:
                # The stack unwinds backwards, so this puts the files in place in the order given.
                for name, content in reversed(list(files.items())):
                    (self.path / name).parent.mkdir(exist_ok=True)
                    draft = drafts.enter_context(replacing(self.path / name))
                    draft.write_bytes(content) if isinstance(content, bytes) else shutil.move(content, draft)
                # However the process ends from here on, the old files and the new ones are both known.
                self._write_index(index | {name: [*index.get(name, []), *new] for name, new in written.items()})
            for name in [name for pattern in sweep for name in self._matching(pattern) if name not in files]:
                if self._is_ours(name, index.pop(name, [])):
                    (self.path / name).unlink()
            self._write_index(index | written)

    def refuse_links(self, names: Iterable[str]) -> None:
        """Raise an error if any of these paths is a link, or leads through one."""
        for name in map(Path, names):
            for path in (self.path / part for part in (name, *name.parents[:-1])):
                if path.is_symlink():
                    raise TierbenchError(f"{path} is a link, which tierbench does not write through. {REMEDY}")

    def _check(self, hashes: Mapping[str, str], index: Index) -> None:
        self.refuse_links([INDEX, *hashes])
        for name, digest in hashes.items():
            path = self.path / name
            if path.parent.exists() and not path.parent.is_dir():
                raise TierbenchError(f"{path.parent} is a file, where tierbench needs a folder. {REMEDY}")
            if path.exists() and not (self._is_reserved(name) or self._is_ours(name, [*index.get(name, []), digest])):
                why = "has been changed since tierbench wrote it" if name in index else "was not written by tierbench"
                raise TierbenchError(f"{path} {why}, and would be lost. {REMEDY}")

    def _is_reserved(self, name: str) -> bool:
        return PurePosixPath(name).parts[0] in self._reserved

    def _is_ours(self, name: str, hashes: Collection[str]) -> bool:
        path = self.path / name
        return bool(hashes) and path.is_file() and not path.is_symlink() and _hash(path) in hashes

    def _matching(self, pattern: str) -> list[str]:
        subfolder, names = pattern.split("/")
        path = self.path / subfolder
        return [] if path.is_symlink() else [f"{subfolder}/{each.name}" for each in path.glob(names)]

    def _read_index(self) -> Index:
        if not (path := self.path / INDEX).is_file():
            return {name: [_hash(self.path / name)] for name in format_1_files(self.path)}
        with suppress(ValueError, TypeError, AttributeError, RecursionError):  # A damaged index counts as empty.
            return {name: list(hashes) for name, hashes in json.loads(path.read_bytes()).items()}
        return {}

    def _write_index(self, index: Index) -> None:
        content, path = json.dumps(index, indent=1, sort_keys=True).encode(), self.path / INDEX
        if not (path.is_file() and path.read_bytes() == content):
            with replacing(path) as draft:
                draft.write_bytes(content)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            with suppress(OSError):  # NFS cannot lock a folder.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path whose file then replaces `path`, so that `path` is never half written."""
    draft = path.with_name(f".draft-{uuid4().hex}")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _hash(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return sha256(content).hexdigest()
    with content.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
