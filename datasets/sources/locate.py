"""From a card's source to the local files that hold its table."""

import errno
from collections.abc import Mapping
from pathlib import Path

from tierbench.datasets.cards import SCHEMES, SYNTHETIC, Card
from tierbench.datasets.errors import DataError, UnavailableError
from tierbench.datasets.limits import MAX_NESTING
from tierbench.datasets.sources.archives import is_archive, unpacked
from tierbench.datasets.sources.selection import HIDDEN, archive_with, table_files
from tierbench.datasets.sources.selection import PACKED as PACKED
from tierbench.datasets.storage.cache import MAKE_ROOM, download_path, file_hash, publishing, using_cache


def card_files(card: Card) -> dict[str, list[Path]]:
    """Return the files of each table that the card reads. A card that names no `tables` has one, called `data`."""
    source = fetch(card)
    if card.tables and card.query is None:
        raise DataError(f"{card.name} has tables, so it needs a query that joins them.")
    if card.tables and source.is_file() and not is_archive(source):
        raise DataError(f"{card.name} has tables, so its source must be a folder or an archive.")
    return {name: locate(source, each, with_copies=card.is_first_revision) for name, each in _patterns(card).items()}


def fetch(card: Card, refresh: bool = False) -> Path:
    """Return the card's source as a local file or folder. A remote one is downloaded once."""
    if not card.source.startswith(SCHEMES):
        if not Path(card.source).exists():
            raise DataError(f"The source of {card.name}, {card.source}, does not exist.")
        return Path(card.source)
    folder = download_folder(card)
    if refresh or not folder.exists():
        from tierbench.datasets.sources.downloads import download

        try:
            with using_cache(), publishing(folder) as partial:
                partial.mkdir()
                download(card.source, partial, _parts_to_download(card))
                if folder.exists():
                    folder.rename(partial.with_name("stale"))
        except OSError as error:
            remedy = MAKE_ROOM if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Check the cache's folder."
            cause = error.strerror or type(error).__name__
            raise UnavailableError(f"{card.name} cannot be downloaded: {cause}. {remedy}") from None
    return folder


def download_folder(card: Card) -> Path:
    """Return where a remote source is, or will be."""
    if card.source.startswith(SYNTHETIC):  # a table must come from the same code that computes its best score
        code = sorted(Path(__file__).parents[1].glob("synthetic/*.py"))
        return download_path(card.source + "".join(map(file_hash, code)))
    return download_path(card.source, *_parts_to_download(card))


def locate(source: Path, pattern: str | None, depth: int = 0, with_copies: bool = False) -> list[Path]:
    """Return the files of one table: those that match `pattern`, or the only table in `source`. Archives are opened.

    A packed copy of a file counts only `with_copies`.
    """
    if depth > MAX_NESTING:
        raise DataError(f"{source.name} is refused: it is packed more than {MAX_NESTING} archives deep.")
    if source.is_file():
        return locate(unpacked(source), pattern, depth + 1, with_copies) if is_archive(source) else [source]
    listed = {path.relative_to(source).as_posix(): path for path in sorted(source.rglob("*"))}
    files = {name: path for name, path in listed.items() if not HIDDEN.search(name) and path.is_file()}
    found = table_files(files, pattern, with_copies)
    if found or pattern is None:
        return [each for name in found for each in locate(files[name], None, depth)]
    return locate(files[archive_with(files, pattern)], pattern, depth, with_copies)


def _patterns(card: Card) -> Mapping[str, str | None]:
    return card.tables or {"data": card.file}


def _parts_to_download(card: Card) -> list[str]:
    """Return the patterns of the files that the card needs, or none for the whole source."""
    source = card.source
    is_prefix = source.startswith("s3://") and (source.endswith("/") or source.count("/") == 2)
    # A whole copy serves every card.
    if not (is_prefix or source.startswith(("kaggle:", "pypi:"))) or download_path(source).exists():
        return []
    return sorted(filter(None, _patterns(card).values()))
