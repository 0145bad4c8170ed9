"""Which of a source's files hold a table, from their names alone. So it is known before they are downloaded."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from tierbench.datasets.errors import DataError, UnavailableError
from tierbench.utils.formatting import quoted_list

PACKED = re.compile(r"(\.(gz|bz2|xz|zip|7z|tar|tgz))+$", re.IGNORECASE)
NOT_DATA = re.compile(r"readme|licen[cs]e|.*\.(md|pdf|docx?|html?|names|sas7bcat|png|jpe?g)$", re.IGNORECASE)
# What Spark, macOS and Office leave beside the data.
HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX|_(SUCCESS|started|committed|(common_)?metadata))")
SAS_LABELS = ".sas7bcat"


def needed_files(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """Return the files of a remote source that must be downloaded to read the tables that the patterns name."""
    visible = sorted(name for name in names if not HIDDEN.search(name))
    try:
        needed = {name for each in patterns for name in table_files(visible, each) or [archive_with(visible, each)]}
    except DataError as error:
        raise UnavailableError(str(error)) from None
    return [name for name in visible if name in needed or name.endswith(SAS_LABELS)]


def table_files(names: Collection[str], pattern: str | None, with_copies: bool = False) -> list[str]:
    """Return the files that match the pattern, which may be none. Without a pattern, return those of the only table."""
    if pattern is None:
        return _only_table(names)
    matching = [name for name in names if _matches(name, pattern)]
    return matching if with_copies else _without_packed_copies(matching)


def archive_with(names: Collection[str], pattern: str) -> str:
    """Return the archive in which to look for a file that is not among the names."""
    archives = [name for name in names if PACKED.search(name)]
    same_stem = [name for name in archives if _stem(name) == _stem(pattern)]
    if len(candidates := same_stem or archives) == 1:
        return candidates[0]
    raise DataError(f"The source has no file {pattern!r}. It has {quoted_list(names) or 'none'}.")


def path_within(folder: Path, name: str, shown: str) -> Path:
    """Return where to put a file that a remote source has named."""
    if not (path := folder / name).resolve().is_relative_to(folder.resolve()):
        raise UnavailableError(f"{shown} is refused: its file {name!r} would land outside its folder.")
    return path


def _matches(name: str, pattern: str) -> bool:
    """Return whether the pattern names the file, its unpacked form or a folder above it, at any depth."""
    name, pattern = f"/{name.lower()}", pattern.lower().replace("[", "[[]")
    is_named = any(fnmatch(form, f"*/{pattern}") for form in (name, PACKED.sub("", name)))
    return is_named or fnmatch(name, f"*/{pattern}/*")


def _without_packed_copies(names: list[str]) -> list[str]:
    """Leave out each archive that is named after a file or folder beside it, or after an earlier archive."""
    plain = [PurePosixPath(name.lower()) for name in names if not PACKED.search(name)]
    taken = {str(form) for path in plain for form in (path, path.parent / path.stem, *path.parents)}
    kept = []
    for name in names:
        content = PACKED.sub("", name.lower())
        if not PACKED.search(name) or content not in taken:
            kept.append(name)
        taken.add(content)
    return kept


def _only_table(names: Collection[str]) -> list[str]:
    data = [name for name in names if not NOT_DATA.match(PurePosixPath(name).name)]
    tables = _without_packed_copies(data or list(names))
    if not tables:
        raise DataError("The source has no files.")
    if len(tables) == 1 or all(map(_is_partition, tables)):
        return tables
    training = [name for name in tables if _stem(name).lower() == "train"]
    if len(training) == 1:
        return training
    raise DataError(f"The source has several files: {quoted_list(tables)}. Name the table with --file.")


def _stem(name: str) -> str:
    return PurePosixPath(name).name.split(".")[0]


def _is_partition(name: str) -> bool:
    return name.lower().endswith((".parquet", ".pq")) and ("=" in name or any(map(str.isdigit, name)))
