"""Clients for AWS, and its errors as one line each."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from tierbench.errors import TierbenchError
from tierbench.utils.formatting import first_line

# The region for requests whose answer is the same in every region.
HOME_REGION = "us-east-1"
CONFIG = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})


@cache
def client(service: str, region: str = HOME_REGION) -> Any:
    return boto3.client(service, region_name=region, config=CONFIG)


def code_of(error: ClientError) -> str:
    return str(error.response["Error"]["Code"])


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if code_of(error) not in codes:
            raise


@contextmanager
def aws_errors() -> Iterator[None]:
    try:
        yield
    except NoCredentialsError:
        raise TierbenchError("There are no AWS credentials. Run `aws configure`, or set AWS_PROFILE.") from None
    except ClientError as error:
        message = first_line(Exception(error.response["Error"].get("Message")))
        raise TierbenchError(f"AWS refused {error.operation_name} ({code_of(error)}): {message}.") from error
    except (BotoCoreError, boto3.exceptions.Boto3Error) as error:
        raise TierbenchError(f"A request to AWS failed: {first_line(error)}.") from error
