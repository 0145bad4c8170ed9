"""Kaggle competitions and datasets. kagglehub finds the credentials, and its SDK makes the calls.

kagglehub's own downloads have no timeout, unpack without bounds, and in a notebook give a mounted folder instead.
"""

import io
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import requests
from kagglehub.clients import build_kaggle_client
from kagglehub.config import get_kaggle_credentials
from kagglesdk.competitions.types import competition_api_service as competitions
from kagglesdk.datasets.types import dataset_api_service as datasets

from tierbench.datasets.errors import DataError, RulesError, UnavailableError
from tierbench.datasets.sources import transfer
from tierbench.datasets.sources.archives import unpack
from tierbench.datasets.sources.selection import needed_files, path_within
from tierbench.datasets.storage.cache import scratch_folder

HOW_TO_SIGN_IN = "Make a token at https://www.kaggle.com/settings and set KAGGLE_API_TOKEN."
SLUG = re.compile(r"([\w-]+)(?:/([\w-]+)(?:/versions/(\d+))?)?")
PAGE_SIZE, MAX_PAGES = 200, 25
MAX_SINGLE_FILES = 100  # more come quicker as one archive


def download_from_kaggle(slug: str, folder: Path, patterns: Sequence[str] = ()) -> None:
    """Download a competition by its name, or a dataset by OWNER/NAME: the files that the patterns need, or all."""
    source = _Source(slug)
    try:
        if not (patterns and _download_needed(source, folder, patterns)):
            with scratch_folder() as scratch:
                transfer.save(source.shown, source.shown, {scratch / "all.zip": partial(source.open, None)})
                unpack(scratch / "all.zip", folder)
    except transfer.RefusedError as error:
        raise _refusal(slug, error.response) from None
    except UnavailableError:
        raise
    except DataError as error:
        raise UnavailableError(f"{source.shown}: {error}") from None


class _Source:
    """The calls about one competition or dataset."""

    def __init__(self, slug: str) -> None:
        if not (parts := SLUG.fullmatch(slug)):
            raise DataError(f"{slug!r} is not a Kaggle name. Write kaggle:COMPETITION or kaggle:OWNER/DATASET.")
        self.shown, self.is_competition = f"kaggle:{slug}", parts[2] is None
        try:
            is_signed_in = bool(get_kaggle_credentials())
        except OSError, ValueError:
            raise UnavailableError(f"Your Kaggle credentials cannot be read. {HOW_TO_SIGN_IN}") from None
        if self.is_competition and not is_signed_in:
            raise UnavailableError(f"{self.shown} needs Kaggle credentials. {HOW_TO_SIGN_IN}")
        version = int(parts[3]) if parts[3] else None
        of_dataset = {"owner_slug": parts[1], "dataset_slug": parts[2], "dataset_version_number": version}
        self._fields = {"competition_name": slug} if self.is_competition else of_dataset
        self._client = build_kaggle_client()

    def open(self, name: str | None, headers: dict[str, str]) -> requests.Response:
        """Ask for one file, or for the archive of all."""
        api = self._client.competitions.competition_api_client
        if not self.is_competition:
            download = self._client.datasets.dataset_api_client.download_dataset
            response = self._call(download, datasets.ApiDownloadDatasetRequest(), file_name=name)
        elif name:
            response = self._call(api.download_data_file, competitions.ApiDownloadDataFileRequest(), file_name=name)
        else:
            response = self._call(api.download_data_files, competitions.ApiDownloadDataFilesRequest())
        if headers and response.history:
            # Kaggle redirects to a signed address, which is what serves ranges.
            response.close()
            return transfer.get(response.url, headers)
        return response  # type: ignore[no-any-return]

    def sizes(self) -> dict[str, int]:
        """Return the bytes of each file by its name, or nothing if Kaggle gives no whole list."""
        sizes: dict[str, int] = {}
        token = None
        with suppress(transfer.RefusedError):
            for _ in range(MAX_PAGES):
                files, token = transfer.retrying(self.shown, partial(self._page, token))
                if not files:  # Kaggle has cut lists short with an empty page
                    break
                sizes |= {file.name: file.total_bytes for file in files}
                if not token:
                    return sizes
        return {}

    def _page(self, token: str | None) -> tuple[list[Any], str]:
        paging = {"page_size": PAGE_SIZE, "page_token": token}
        if self.is_competition:
            api = self._client.competitions.competition_api_client
            page = self._call(api.list_data_files, competitions.ApiListDataFilesRequest(), **paging)
            return page.files, page.next_page_token
        api = self._client.datasets.dataset_api_client
        page = self._call(api.list_dataset_files, datasets.ApiListDatasetFilesRequest(), **paging)
        return page.dataset_files, page.next_page_token

    def _call(self, method: Callable[[Any], Any], request: Any, **fields: Any) -> Any:
        for name, value in (self._fields | fields).items():
            if value is not None:
                setattr(request, name, value)
        # The SDK prints to standard output, which is for data, and in its test mode prints credentials there.
        with redirect_stdout(io.StringIO()), self._client:
            for scheme in ("https://", "http://"):
                self._client.http_client()._session.mount(scheme, _WithTimeout())
            try:
                return method(request)
            except ValueError as error:  # a page where JSON was due
                raise requests.ConnectionError from error


class _WithTimeout(requests.adapters.HTTPAdapter):
    """The SDK has no setting for a timeout."""

    def send(self, request: requests.PreparedRequest, *args: Any, **settings: Any) -> requests.Response:
        settings["timeout"] = transfer.TIMEOUT_SECONDS
        return super().send(request, *args, **settings)


def _download_needed(source: _Source, folder: Path, patterns: Sequence[str]) -> bool:
    """Download only the files that the patterns need, and return whether Kaggle served them singly."""
    sizes = source.sizes()
    names = needed_files(sizes, patterns) if sizes else []
    if not 0 < len(names) <= MAX_SINGLE_FILES:
        return False
    files = {path_within(folder, name, source.shown): partial(source.open, name) for name in names}
    try:
        transfer.save(" ".join([source.shown, *names]), source.shown, files, sum(sizes[name] for name in names))
    except transfer.RefusedError as error:
        # Kaggle has denied having files in subfolders that it listed.
        if transfer.status_and_reason(error.response)[0] == HTTPStatus.NOT_FOUND:
            return False
        raise
    for path in filter(_is_wrapped, files):
        with scratch_folder() as scratch:
            unpack(path.replace(scratch / path.name), path.parent)
    return True


def _is_wrapped(path: Path) -> bool:
    """Return whether Kaggle has zipped the file for the journey, as it does with large ones."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist() == [path.name]
    return False


def _refusal(slug: str, response: requests.Response) -> UnavailableError:
    status, reason = transfer.status_and_reason(response)
    refused = f"Kaggle refused {slug} with status {status}" + f" ({reason})" * bool(reason)
    if status == HTTPStatus.UNAUTHORIZED:
        return UnavailableError(f"Kaggle did not accept your credentials for {slug}. {HOW_TO_SIGN_IN}")
    if status == HTTPStatus.NOT_FOUND:
        return UnavailableError(f"Kaggle has no {slug}: the name is wrong, or it was withdrawn.")
    if status != HTTPStatus.FORBIDDEN:
        return UnavailableError(f"{refused}. Try again later.")
    if "/" in slug:
        return UnavailableError(f"{refused}. Check the name, and that your account may open it in a browser.")
    link = f"https://www.kaggle.com/competitions/{slug}/rules"
    if not reason or "rules" in reason:
        return RulesError(f"The rules of Kaggle competition {slug} must first be accepted, at {link}", link)
    return UnavailableError(f"{refused}. It may be closed, or want a verified phone or its rules accepted: see {link}")
