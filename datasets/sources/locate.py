"""From a card's source to the local files that hold its table."""

import re
from collections.abc import Mapping
from fnmatch import fnmatch
from hashlib import sha256
from pathlib import Path

from tierbench.datasets.cards import SCHEMES, SYNTHETIC, Card
from tierbench.datasets.errors import DataError
from tierbench.datasets.limits import MAX_NESTING
from tierbench.datasets.sources.archives import is_archive, unpacked
from tierbench.datasets.storage.cache import cache_folder, file_hash, publishing
from tierbench.utils.formatting import quoted_list

PACKED = re.compile(r"(\.(gz|bz2|xz|zip|7z|tar|tgz))+$", re.IGNORECASE)
NOT_DATA = re.compile(r"readme|licen[cs]e|.*\.(md|pdf|docx?|html?|names|sas7bcat|png|jpe?g)$", re.IGNORECASE)
# What Spark, macOS and Office leave beside the data.
HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX|_(SUCCESS|started|committed|(common_)?metadata))")


def card_files(card: Card) -> dict[str, list[Path]]:
    """Return the files of each table that the card reads. A card that names no `tables` has one, called `data`."""
    source = fetch(card)
    if card.tables and card.query is None:
        raise DataError(f"{card.name} has tables, so it needs a query that joins them.")
    if card.tables and source.is_file() and not is_archive(source):
        raise DataError(f"{card.name} has tables, so its source must be a folder or an archive.")
    patterns: Mapping[str, str | None] = card.tables if card.tables else {"data": card.file}
    return {name: locate(source, pattern) for name, pattern in patterns.items()}


def fetch(card: Card, refresh: bool = False) -> Path:
    """Return the card's source as a local file or folder. A remote one is downloaded once."""
    if not card.source.startswith(SCHEMES):
        if not Path(card.source).exists():
            raise DataError(f"The source of {card.name}, {card.source}, does not exist.")
        return Path(card.source)
    folder = download_folder(card)
    if refresh or not folder.exists():
        from tierbench.datasets.sources.downloads import download

        with publishing(folder) as partial:
            partial.mkdir()
            download(card.source, partial)
            if folder.exists():
                folder.rename(partial.with_name("stale"))
    return folder


def download_folder(card: Card) -> Path:
    """Return where a remote source is, or will be."""
    recipe = [card.source]
    if card.source.startswith(SYNTHETIC):  # a table must come from the same code that computes its best score
        recipe += map(file_hash, sorted(Path(__file__).parents[1].glob("synthetic/*.py")))
    return cache_folder() / "downloads" / sha256("".join(recipe).encode()).hexdigest()[:32]


def locate(source: Path, pattern: str | None, depth: int = 0) -> list[Path]:
    """Return the files of one table: those that match `pattern`, or the only table in `source`. Archives are opened."""
    if depth > MAX_NESTING:
        raise DataError(f"{source.name} is refused: it is packed more than {MAX_NESTING} archives deep.")
    if source.is_file():
        return locate(unpacked(source), pattern, depth + 1) if is_archive(source) else [source]
    listed = {path.relative_to(source).as_posix(): path for path in sorted(source.rglob("*"))}
    files = {name: path for name, path in listed.items() if not HIDDEN.search(name) and path.is_file()}
    found = _only_table(files) if pattern is None else [path for name, path in files.items() if _matches(name, pattern)]
    if found or pattern is None:
        return [each for path in found for each in locate(path, None, depth)]
    archives = [path for name, path in files.items() if PACKED.search(name)]
    same_stem = [path for path in archives if path.name.split(".")[0] == Path(pattern).name.split(".")[0]]
    if len(candidates := same_stem or archives) == 1:
        return locate(candidates[0], pattern, depth)
    raise DataError(f"The source has no file {pattern!r}. It has {quoted_list(files) or 'none'}.")


def _matches(name: str, pattern: str) -> bool:
    """Return whether the pattern names the file, its unpacked form or a folder above it, at any depth."""
    name, pattern = f"/{name.lower()}", pattern.lower().replace("[", "[[]")
    is_named = any(fnmatch(form, f"*/{pattern}") for form in (name, PACKED.sub("", name)))
    return is_named or fnmatch(name, f"*/{pattern}/*")


def _only_table(files: dict[str, Path]) -> list[Path]:
    tables = {name: path for name, path in files.items() if not NOT_DATA.match(path.name)} or files
    if not tables:
        raise DataError("The source has no files.")
    if len(tables) == 1 or all(map(_is_partition, tables)):
        return list(tables.values())
    training = [path for path in tables.values() if path.name.lower().split(".")[0] == "train"]
    if len(training) == 1:
        return training
    raise DataError(f"The source has several files: {quoted_list(tables)}. Name the table with --file.")


def _is_partition(name: str) -> bool:
    return name.lower().endswith((".parquet", ".pq")) and ("=" in name or any(map(str.isdigit, name)))
