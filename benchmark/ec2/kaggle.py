"""The Kaggle credentials that instances use, and what Kaggle lets those download."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from importlib import import_module

import requests

from tierbench.datasets.sources.transfer import status_and_reason
from tierbench.ec2.aws import client, ignoring
from tierbench.ec2.bucket import RunFolder
from tierbench.ec2.checklist import NotCheckedError
from tierbench.ec2.iam import KAGGLE_TOKEN
from tierbench.errors import TierbenchError
from tierbench.utils.formatting import first_line

TOKEN, USERNAME, KEY = "KAGGLE_API_TOKEN", "KAGGLE_USERNAME", "KAGGLE_KEY"
TIMEOUT_SECONDS = 30
REQUESTS_AT_ONCE = 4


def store_credentials(region: str) -> None:
    """Store the credentials that a download on this machine would use: a token, or a user's name and key."""
    from kagglehub.config import get_kaggle_credentials

    try:
        found = get_kaggle_credentials()
    except ValueError as error:
        raise TierbenchError(f"{first_line(error)}. Mend it, or set {TOKEN}.") from None
    if not found:
        raise TierbenchError(f"There are no Kaggle credentials here. Set {TOKEN} to the token for instances.")
    value = found.api_key or json.dumps({USERNAME: found.username, KEY: found.key})
    client("ssm", region).put_parameter(Name=KAGGLE_TOKEN, Value=value, Type="SecureString", Overwrite=True)


def stored_credentials(region: str) -> dict[str, str]:
    """Return the stored credentials, if any, as environment variables."""
    with ignoring("ParameterNotFound"):
        value = client("ssm", region).get_parameter(Name=KAGGLE_TOKEN, WithDecryption=True)["Parameter"]["Value"]
        return {name: json.loads(value)[name] for name in (USERNAME, KEY)} if value.startswith("{") else {TOKEN: value}
    return {}


def refusals(sources: Mapping[str, str], run_folder: RunFolder) -> tuple[dict[str, str], dict[str, str]]:
    """Ask Kaggle for each dataset with the instance's credentials, and download nothing.

    Return the cause for each that it refuses, and for each about which it gave no answer.
    """
    slugs = {name: source.removeprefix("kaggle:") for name, source in sources.items()}
    credentials, store = stored_credentials(run_folder.region), f"bench ec2 setup --bucket {run_folder.bucket} --kaggle"
    if not credentials and not all("/" in slug for slug in slugs.values()):
        raise TierbenchError(f"The instance needs Kaggle credentials for competitions. Run: {store}")
    refused, unknown = {}, {}
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        answers = pool.map(lambda slug: _ask(slug, credentials), slugs.values())
        try:
            for (name, slug), (status, reason) in zip(slugs.items(), answers, strict=True):
                if status == HTTPStatus.UNAUTHORIZED:
                    raise TierbenchError(f"Kaggle does not accept the instance's credentials for {slug}. Run: {store}")
                if status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                    refused[name] = _describe_refusal(slug, status, reason)
                elif status >= HTTPStatus.BAD_REQUEST:
                    unknown[name] = f"Kaggle answered with status {status}"
        finally:
            pool.shutdown(cancel_futures=True)
    return refused, unknown


def _ask(slug: str, credentials: Mapping[str, str]) -> tuple[int, str]:
    """Return Kaggle's status and its reason. Its own client has no timeout, and falls back on this machine's token."""
    environment = import_module("kagglesdk.kaggle_env")
    kind = environment.get_env()
    base = environment.get_endpoint(kind) + ("/v1" if kind is environment.KaggleEnv.PROD else "/api/v1")
    if "/" in slug:
        owner, name, *_ = slug.split("/")
        call, body = "datasets.DatasetApiService/GetDataset", {"ownerSlug": owner, "datasetSlug": name}
    else:
        call, body = "competitions.CompetitionApiService/DownloadDataFiles", {"competitionName": slug}
    headers = {"Authorization": f"Bearer {credentials[TOKEN]}"} if TOKEN in credentials else {}
    auth = (credentials[USERNAME], credentials[KEY]) if KEY in credentials else None
    try:
        with requests.post(
            f"{base}/{call}",
            json=body,
            headers=headers,
            auth=auth,
            timeout=TIMEOUT_SECONDS,
            stream=True,
            allow_redirects=False,
        ) as response:
            # Any other body is the download itself. Reading it here shows a body that breaks off.
            has_answer = "json" in response.headers.get("Content-Type", "") and response.content
            status, reason = status_and_reason(response) if has_answer else (0, "")
            return max(status, response.status_code), reason
    except requests.RequestException as error:
        raise NotCheckedError(f"Kaggle could not be reached: {type(error).__name__}") from None


def _describe_refusal(slug: str, status: int, reason: str) -> str:
    if status == HTTPStatus.NOT_FOUND:
        return f"Kaggle has no {slug}: the name is wrong, or it was withdrawn."
    refusal = f"Kaggle refuses {slug}" + (f" ({reason})." if reason else ".")
    if "/" in slug:
        return f"{refusal} It may be private, or its name wrong."
    return f"{refusal} Check that you have accepted its rules, at https://www.kaggle.com/competitions/{slug}/rules"
