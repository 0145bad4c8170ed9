"""Kaggle competitions and datasets, through kagglehub."""

import io
import logging
import re
from contextlib import redirect_stdout
from http import HTTPStatus
from pathlib import Path
from unittest.mock import patch

import requests

from tierbench.datasets.errors import DataError, RulesError, UnavailableError, download_failed
from tierbench.datasets.sources.archives import unpack

HOW_TO_SIGN_IN = "Make a token at https://www.kaggle.com/settings and set KAGGLE_API_TOKEN."


def download_from_kaggle(slug: str, folder: Path) -> None:
    """Download a competition by its name, or a dataset by OWNER/NAME."""
    if not re.fullmatch(r"[\w-]+(/[\w-]+(/versions/\d+)?)?", slug):
        raise DataError(f"{slug!r} is not a Kaggle name. Write kaggle:COMPETITION or kaggle:OWNER/DATASET.")
    # kagglehub logs to standard output, which is for data, and in its test mode prints credentials there.
    with redirect_stdout(io.StringIO()):
        import kagglehub
        from kagglehub.exceptions import DataCorruptionError, UnauthenticatedError

        logging.getLogger("kagglehub").setLevel(logging.CRITICAL)
        download = kagglehub.dataset_download if "/" in slug else kagglehub.competition_download
        try:
            # Its own unpacking has no bounds, and silently renames a member that points outside the folder.
            with patch("kagglehub.http_resolver._extract_archive", lambda file, into: unpack(Path(file), Path(into))):
                download(slug, output_dir=str(folder))
        except UnauthenticatedError:
            raise UnavailableError(f"kaggle:{slug} needs Kaggle credentials. {HOW_TO_SIGN_IN}") from None
        except requests.HTTPError as error:
            raise _refusal(slug, None if error.response is None else error.response.status_code) from None
        except DataError as error:
            raise UnavailableError(f"kaggle:{slug}: {error}") from None
        except (OSError, ValueError, DataCorruptionError) as error:
            raise download_failed(f"kaggle:{slug}", error) from None


def _refusal(slug: str, status: int | None) -> UnavailableError:
    if status == HTTPStatus.UNAUTHORIZED:
        return UnavailableError(f"Kaggle did not accept your credentials for {slug}. {HOW_TO_SIGN_IN}")
    if status == HTTPStatus.FORBIDDEN and "/" not in slug:
        link = f"https://www.kaggle.com/competitions/{slug}/rules"
        return RulesError(f"The rules of Kaggle competition {slug} must first be accepted, at {link}", link)
    if status == HTTPStatus.NOT_FOUND:
        return UnavailableError(f"Kaggle has no {slug}: the name is wrong, or it was withdrawn.")
    return UnavailableError(f"Kaggle refused {slug} with status {status}.")
