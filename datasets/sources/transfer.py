"""Transfers over HTTP: with a timeout, tried again if they fail, and taken up where they broke off.

Messages are made here and never taken from a library, whose own may quote a token.
"""

import base64
import hashlib
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path

import requests

from tierbench.datasets.errors import UnavailableError, download_failed
from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.cache import download_path, publish, require_space, scratch_folder
from tierbench.utils.formatting import first_line

TIMEOUT_SECONDS = 60  # of silence
PAUSES = (1, 2, 4, 8)  # seconds before each further attempt
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
BLOCK_BYTES = 1 << 16
VERSION = ".version"  # beside a file that can be resumed, with what tells its content from a later one

Opener = Callable[[dict[str, str]], requests.Response]  # asks for a file, with these further headers


class RefusedError(UnavailableError):
    """A server's refusal, which a source may explain better from the `response`."""

    def __init__(self, shown: str, response: requests.Response) -> None:
        remedy = "Try again later." if response.status_code in PASSING_STATUSES else "Check the address."
        super().__init__(f"{shown} was refused with status {response.status_code}. {remedy}")
        self.response = response


def get(url: str, headers: dict[str, str]) -> requests.Response:
    """Return a successful response, whose body is still to be read."""
    response = requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    return response


def status_and_reason(response: requests.Response) -> tuple[int, str]:
    """Return the code and the message of an error in the body, which can come with status 200, or else the status."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        answer = dict(response.json())
        answer = answer.get("error", answer)
        return int(answer.get("code", response.status_code)), first_line(answer.get("message", ""))
    return response.status_code, ""


def is_passing(response: requests.Response) -> bool:
    return response.status_code in PASSING_STATUSES


def retrying[T](
    shown: str,
    attempt: Callable[[], T],
    may_pass: Callable[[requests.Response], bool] = is_passing,
    reached: Callable[[], int] = int,
) -> T:
    """Return the result of `attempt`, which is made again after a fault that may pass.

    Args:
        shown: What messages call the source.
        attempt: Makes a request, and raises the errors of `requests`.
        may_pass: Says whether a refusal is worth another attempt.
        reached: Says how far the work has come. An attempt that got further than all before it is not counted.
    """
    pauses, furthest = iter(PAUSES), reached()
    while True:
        try:
            return attempt()
        except OSError as error:
            # pip has a copy of requests with classes of its own, so their errors are known by this attribute.
            if not hasattr(error, "response"):
                raise
            if reached() > furthest:
                pauses, furthest = iter(PAUSES), reached()
            response, pause = error.response, next(pauses, None)
            if response is None:
                if pause is None or isinstance(error, ValueError):
                    raise download_failed(shown, error) from None
            elif pause is None or not may_pass(response):
                raise RefusedError(shown, response) from None
            elif (asked := response.headers.get("Retry-After", "")).isdecimal():
                pause = min(int(asked), TIMEOUT_SECONDS)
        time.sleep(pause)


def save(source: str, shown: str, files: Mapping[Path, Opener], size: int = 0) -> None:
    """Download all the files, or none. What has arrived by a failure or an interruption is kept for the next command.

    Args:
        source: What they are the files of.
        shown: What messages call the source.
        files: Where to put each file, and how to ask for it.
        size: Their bytes in all, if known ahead.
    """
    with _unfinished(download_path("unfinished", source, *(path.name for path in files))) as folder:
        parts = [folder / str(number) for number in range(len(files))]
        require_space(size - sum(map(_size, parts)), f"Downloading {shown}")
        for part, opener in zip(parts, files.values(), strict=True):
            retrying(shown, partial(_continue, part, opener, shown), reached=partial(_size, part))
        for part, path in zip(parts, files, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            part.replace(path)


def digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@contextmanager
def _unfinished(kept: Path) -> Iterator[Path]:
    """Yield a folder with what an earlier command kept. It is moved, so that two commands never write to one file."""
    with scratch_folder() as scratch:
        folder = scratch / "parts"
        try:
            kept.rename(folder)
        except FileNotFoundError:
            folder.mkdir()
        try:
            yield folder
        except BaseException:
            if any(folder.glob(f"*{VERSION}")):
                publish(folder, kept)
            raise


def _continue(part: Path, opener: Opener, shown: str) -> None:
    """Bring the file to its end, from where it stands if the server still has the same content."""
    version = part.with_suffix(VERSION)
    # The last byte is asked for again, since an empty range would be refused.
    start = max(_size(part) - 1, 0) if version.exists() else 0
    response = _open_from(start, opener, version.read_text("utf-8")) if start else opener({})
    with response, part.open("ab") as file:
        start = start if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        file.truncate(start)
        version.unlink(missing_ok=True)
        if mark := _version_of(response):
            version.write_text(mark, "utf-8")
        length = response.headers.get("Content-Length", "")
        left = int(length) if length.isdecimal() else 0
        require_space(left, f"Downloading {shown}")
        done = start
        for block in response.iter_content(BLOCK_BYTES):
            done += file.write(block)
            report_progress("downloading", done if left else 0, start + left)
    if (stated := _stated_md5(response)) and stated != base64.b64encode(bytes.fromhex(digest(part, "md5"))).decode():
        version.unlink(missing_ok=True)
        raise UnavailableError(f"{shown} arrived damaged: its checksum is wrong. Try again.")


def _open_from(start: int, opener: Opener, version: str) -> requests.Response:
    """Return the rest of that version of the content, or else the whole of the present one."""
    try:
        response = opener({"Range": f"bytes={start}-", "If-Range": version})
    except requests.HTTPError as error:
        if error.response is None or error.response.status_code != HTTPStatus.RANGE_NOT_SATISFIABLE:
            raise
        return opener({})
    # Not every server heeds If-Range.
    span = re.fullmatch(rf"bytes {start}-(\d+)/(\d+)", response.headers.get("Content-Range", ""))
    is_the_rest = span and int(span[1]) + 1 == int(span[2]) and _version_of(response) == version
    if is_the_rest or response.status_code != HTTPStatus.PARTIAL_CONTENT:
        return response
    response.close()
    return opener({})


def _version_of(response: requests.Response) -> str | None:
    """Return what If-Range needs, or None if the body cannot be resumed."""
    if _is_encoded(response):
        return None
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified")


def _stated_md5(response: requests.Response) -> str | None:
    """Return the checksum that Google's storage states, which is where Kaggle's files are."""
    stated = re.search(r"md5=([^,\s]+)", response.headers.get("x-goog-hash", ""))
    return stated[1] if stated and not _is_encoded(response) else None


def _is_encoded(response: requests.Response) -> bool:
    """Return whether the bytes that are saved differ from those that the server counts."""
    headers = ("Content-Encoding", "x-goog-stored-content-encoding")
    return any(response.headers.get(header, "identity") != "identity" for header in headers)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
