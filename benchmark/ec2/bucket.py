"""A run, which is one study on EC2, and its folder in S3. S3 remembers it after EC2 has forgotten its instances."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from botocore.exceptions import ClientError
from pydantic import BaseModel

from tierbench.ec2.aws import client, code_of, ignoring
from tierbench.errors import TierbenchError
from tierbench.utils.formatting import unknown_name

PREFIX = "tierbench/"
RUN, PROGRESS, PAYLOAD, STUDY = "run.json", "progress", "payload/", "study/"
LEFT_OUT = "left-out.json"
# The agent's exit status after a spot notice or a signal, and after a study that lacks some of its datasets.
INTERRUPTED, INCOMPLETE = 75, 76


class Ec2Run(BaseModel, frozen=True):
    """All that is needed to start an attempt. `instance` is set once EC2 has confirmed this attempt's."""

    name: str
    folder_name: str
    options: tuple[str, ...]
    python: str
    region: str
    subnet: str | None
    instance_type: str
    image: str
    disk_gb: int
    spot: bool
    minutes: int
    needs_kaggle: bool
    kaggle_sources: dict[str, str] = {}
    public_address: bool = False
    attempt: int = 1
    instance: str | None = None

    @property
    def folder(self) -> Path:
        """The local study folder, which is always directly under results, whatever the bucket says."""
        return Path("results", self.folder_name.replace("/", "_").lstrip(".") or "study")

    def attempt_file(self, name: str, attempt: int | None = None) -> str:
        """Return where an attempt, by default this one, keeps its `log`, its `ending` or what it left out."""
        return f"attempts/{attempt or self.attempt}/{name}"


def check_bucket_name(bucket: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", bucket):
        raise TierbenchError(f"{bucket!r} is not a bucket name. Give the name alone, such as my-studies.")


def region_of(bucket: str) -> str:
    """Return the bucket's region. Instances run there, where moving data is free."""
    check_bucket_name(bucket)
    try:
        return str(client("s3").head_bucket(Bucket=bucket)["ResponseMetadata"]["HTTPHeaders"]["x-amz-bucket-region"])
    except ClientError as error:
        if code_of(error) == "404":
            raise TierbenchError(f"There is no bucket {bucket!r}. Make it with: aws s3 mb s3://{bucket}") from None
        raise


def run_names(bucket: str) -> list[str]:
    pages = client("s3", region_of(bucket)).get_paginator("list_objects_v2")
    prefixes = pages.paginate(Bucket=bucket, Prefix=PREFIX, Delimiter="/").search("CommonPrefixes[].Prefix")
    return [prefix.removeprefix(PREFIX).rstrip("/") for prefix in prefixes if prefix]


@dataclass(frozen=True)
class RunFolder:
    """A run's folder in S3. Names are relative to it."""

    bucket: str
    name: str
    region: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{PREFIX}{self.name}"

    def read(self, name: str) -> bytes | None:
        with ignoring("NoSuchKey"):
            return bytes(client("s3", self.region).get_object(Bucket=self.bucket, Key=self._key(name))["Body"].read())
        return None

    def write(self, name: str, content: bytes) -> bool:
        """Write a file, and return whether the bucket keeps its earlier versions."""
        answer = client("s3", self.region).put_object(Bucket=self.bucket, Key=self._key(name), Body=content)
        return str(answer.get("VersionId", "null")) != "null"

    def upload(self, name: str, path: Path) -> None:
        client("s3", self.region).upload_file(str(path), self.bucket, self._key(name))

    def download(self, name: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        client("s3", self.region).download_file(self.bucket, self._key(name), str(path))

    def names(self, folder: str) -> Iterator[str]:
        """Return the names of the files under `folder`, relative to it."""
        pages = client("s3", self.region).get_paginator("list_objects_v2")
        keys = pages.paginate(Bucket=self.bucket, Prefix=self._key(folder)).search("Contents[].Key")
        return (key.removeprefix(self._key(folder)) for key in keys if key and not key.endswith("/"))

    def run(self) -> Ec2Run | None:
        text = self.read(RUN)
        return Ec2Run.model_validate_json(text) if text else None

    def left_out(self, run: Ec2Run) -> dict[str, str]:
        """Return the datasets that the run's last attempt could not get, each with the cause."""
        return dict(json.loads(self.read(run.attempt_file(LEFT_OUT)) or "{}"))

    def save(self, run: Ec2Run) -> None:
        self.write(RUN, run.model_dump_json(indent=2).encode())

    def _key(self, name: str) -> str:
        return f"{PREFIX}{self.name}/{name}"


def open_run(bucket: str, name: str) -> tuple[RunFolder, Ec2Run]:
    run_folder = RunFolder(bucket, name, region_of(bucket))
    if run := run_folder.run():
        return run_folder, run
    names = [each for each in run_names(bucket) if each != name]
    raise TierbenchError(unknown_name("run", name, names) if names else f"The bucket {bucket} has no run {name!r}.")
