"""Files from a wheel or source archive on the package index that pip is set to use.

`pip download` would run a source archive's build script. So pip gives only its settings and its connection.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from http import HTTPStatus
from io import StringIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import lxml.etree
import lxml.html
import requests
from pip._internal.commands import create_command
from pip._internal.exceptions import PipError

from tierbench.datasets.errors import DataError, UnavailableError
from tierbench.datasets.sources import transfer
from tierbench.datasets.sources.archives import unpack
from tierbench.datasets.sources.selection import needed_files
from tierbench.datasets.storage.cache import download_path, publishing

PIN = re.compile(r"(?P<file>(?P<project>\w[\w.-]*?)-\d[\w.!+-]*\.(whl|zip|tar\.gz))#sha256=(?P<hash>[0-9a-f]{64})")


def copy_from_package(address: str, folder: Path, patterns: Sequence[str]) -> None:
    """Put the package's files that the patterns need in a folder. The package is downloaded once for all cards."""
    if not (pin := PIN.fullmatch(address)):
        example = "pypi:name-1.0-py3-none-any.whl#sha256=HASH"
        raise DataError(f"{address!r} does not pin a package. Give its file and that file's hash, as in {example}.")
    if not patterns:
        raise DataError(f"Name the table within {pin['file']}, with --file or a card's `file`.")
    package = download_path("package", address) / pin["file"]
    if not package.exists():
        with publishing(package.parent) as made:
            _download(pin["project"], pin["hash"], made / package.name)
    unpack(package, folder, choose=lambda names: needed_files(names, patterns))


def _download(project: str, sha256: str, path: Path) -> None:
    with _pip() as (settings, session):
        url = _find(path.name, project, settings, session)
        # A server may offer to unzip a source archive on the way, which would change its hash.
        transfer.save(url, path.name, {path: lambda more: _get(session, url, {"Accept-Encoding": "identity"} | more)})
    if transfer.digest(path, "sha256") != sha256:
        raise UnavailableError(
            f"{path.name} is refused: its SHA-256 is not the one that is pinned. Check the pin and your package index."
        )


@contextmanager
def _pip() -> Iterator[tuple[Any, Any]]:
    """Yield the settings of `pip download`, and a session with its credentials, certificates and proxy."""
    command: Any = create_command("download")
    own = ["--no-input", "--no-cache-dir", "--retries=0", f"--timeout={transfer.TIMEOUT_SECONDS}"]
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            settings, _ = command.parse_args(own)
    except SystemExit:
        raise UnavailableError("The settings of pip cannot be read. `pip download` says what is wrong.") from None
    with command.main_context():
        yield settings, command.get_default_session(settings)


def _find(file: str, project: str, settings: Any, session: Any) -> str:
    """Return the file's address in the first place that has it. The hash makes any place as good as another."""
    indexes = [] if settings.no_index else [settings.index_url, *settings.extra_index_urls]
    pages = [f"{index.rstrip('/')}/{re.sub(r'[-_.]+', '-', project).lower()}/" for index in indexes]
    failure = None
    for place in [*settings.find_links, *pages]:
        try:
            for link in _links(place, session):
                if unquote(urlsplit(link).path).rpartition("/")[2] == file:
                    return link
        except UnavailableError as error:
            failure = failure or error
    raise failure or UnavailableError(f"Your package index has no {file}. `pip config list` shows which it is.")


def _links(place: str, session: Any) -> list[str]:
    """Return the addresses on an index's page, or of the files in a folder."""
    parts = urlsplit(place)
    if parts.scheme in ("", "file"):
        path = (Path(unquote(parts.path)) if parts.scheme else Path(place).expanduser()).absolute()
        if path.is_dir() and not (path / "index.html").exists():
            return [each.as_uri() for each in path.iterdir()]
        place = (path / "index.html" if path.is_dir() else path).as_uri()
    shown = f"the package index at {parts.hostname or parts.path}"
    try:
        page = transfer.retrying(shown, partial(_get, session, place, {"Accept": "text/html"}, stream=False))
    except transfer.RefusedError as error:
        if (status := error.response.status_code) == HTTPStatus.NOT_FOUND:
            return []
        raise UnavailableError(f"Status {status} came from {shown}. Check that pip can use it.") from None
    with suppress(lxml.etree.ParserError):  # of an empty page
        return [urljoin(page.url, link) for link in lxml.html.fromstring(page.content).xpath("//a/@href")]
    return []


def _get(session: Any, url: str, headers: dict[str, str], stream: bool = True) -> requests.Response:
    try:
        response: requests.Response = session.get(url.partition("#")[0], headers=headers, stream=stream)
    except PipError as error:
        raise requests.ConnectionError from error
    response.raise_for_status()
    return response
