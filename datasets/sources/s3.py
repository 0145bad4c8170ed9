"""An object in S3, or those under a prefix. boto3 has its own timeouts, and retries each part of an object."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tierbench.datasets.errors import UnavailableError, download_failed
from tierbench.datasets.sources.selection import needed_files, path_within
from tierbench.datasets.storage.cache import require_space


def download_from_s3(address: str, folder: Path, patterns: Sequence[str]) -> None:
    try:
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
        from s3transfer.exceptions import S3DownloadFailedError
    except ImportError:
        raise UnavailableError("Reading from S3 needs boto3. Install it with: pip install boto3") from None

    bucket, _, key = address.partition("/")
    shown, prefix = f"s3://{address}", key[: key.rfind("/") + 1]
    try:
        client = boto3.client("s3")
        sizes = {each.removeprefix(prefix): size for each, size in _objects(client, bucket, key).items()}
        if not sizes:
            raise UnavailableError(f"There is nothing under {shown}.")
        paths = {name: path_within(folder, name, shown) for name in sizes}
        names = needed_files(sizes, patterns) if patterns else list(sizes)
        require_space(sum(sizes[name] for name in names), f"Downloading {shown}")
        for name in names:
            paths[name].parent.mkdir(parents=True, exist_ok=True)
            client.download_file(bucket, prefix + name, str(paths[name]))
    except NoCredentialsError:
        raise UnavailableError(f"{shown} needs AWS credentials. Run `aws configure`.") from None
    except ClientError as error:
        code = error.response["Error"]["Code"]
        raise UnavailableError(f"{shown} was refused ({code}). Check the address, and your right to read it.") from None
    except (BotoCoreError, boto3.exceptions.Boto3Error, S3DownloadFailedError) as error:
        raise download_failed(shown, error) from None


def _objects(client: Any, bucket: str, key: str) -> dict[str, int]:
    """Return the size of each object by its key."""
    if key and not key.endswith("/"):
        return {key: client.head_object(Bucket=bucket, Key=key)["ContentLength"]}
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
    return {entry["Key"]: entry["Size"] for page in pages for entry in page.get("Contents", []) if entry["Size"]}
