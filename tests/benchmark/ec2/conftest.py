"""moto's server on loopback, and `bench` in this process, where its requests can be seen and stubbed."""

import logging
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from itertools import count
from tempfile import TemporaryFile
from types import SimpleNamespace
from unittest.mock import patch

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from moto.server import ThreadedMotoServer

from tierbench.cli.main import main
from tierbench.ec2.aws import client
from tierbench.ec2.bucket import open_run

REGION = "eu-west-1"
BUCKETS = (f"studies-{number}" for number in count())


class Account:
    """A bucket that has been set up. `requests` has the parameters of each call that `bench` made."""

    def __init__(self):
        self.requests, self.stubs, self.bucket = [], {}, next(BUCKETS)
        client.cache_clear()
        for event, handler in (("before-parameter-build", self._note), ("before-call", self._answer)):
            boto3.DEFAULT_SESSION.events.unregister(event, unique_id=event)
            boto3.DEFAULT_SESSION.events.register(event, handler, unique_id=event)
        self.s3, self.ec2 = client("s3", REGION), client("ec2", REGION)
        # moto has no Pricing API, and takes seconds to make each region.
        self.stubs["GetProducts"] = lambda _: self.refusal("AccessDeniedException")
        self.stubs["DescribeRegions"] = lambda _: {"Regions": [{"RegionName": "us-east-1"}, {"RegionName": REGION}]}
        self.s3.create_bucket(Bucket=self.bucket, CreateBucketConfiguration={"LocationConstraint": REGION})
        self("setup")

    def __call__(self, command, *more, status=0, bucket=True):
        arguments = ["bench", "ec2", *command.split(), *map(str, more), *(["--bucket", self.bucket] * bucket)]
        with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
            with patch.object(sys, "argv", arguments), redirect_stdout(stdout), redirect_stderr(stderr):
                with pytest.raises(SystemExit) as end:
                    main()
                sys.stdout.flush()
                sys.stderr.flush()
            stdout.seek(0)
            stderr.seek(0)
            said = SimpleNamespace(stdout=stdout.read(), stderr=stderr.read())
        assert end.value.code == status, said.stderr
        return said

    def launch(self, command, *more):
        return self(f"launch --yes {command}", *more).stdout.split("Run:")[1].split()[0]

    def open(self, name):
        return open_run(self.bucket, name)

    def calls(self, operation):
        return [parameters for name, parameters in self.requests if name == operation]

    def instances(self):
        found = self.ec2.describe_instances(Filters=[{"Name": "tag:tierbench:bucket", "Values": [self.bucket]}])
        return [instance for each in found["Reservations"] for instance in each["Instances"]]

    def end_instances(self):
        if ids := [each["InstanceId"] for each in self.instances()]:
            self.ec2.terminate_instances(InstanceIds=ids)

    @staticmethod
    def refusal(code, message="Refused"):
        return {"Error": {"Code": code, "Message": message}}

    def _note(self, params, model, **_):
        self.requests.append((model.name, dict(params)))

    def _answer(self, model, **_):
        """A stub that returns None leaves the request to moto."""
        if model.name in self.stubs and (answer := self.stubs[model.name](self.calls(model.name)[-1])):
            return AWSResponse("", 400 if "Error" in answer else 200, {}, None), answer
        return None


@pytest.fixture(scope="module")
def moto():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    address = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patched:
        for name in [name for name in os.environ if name.startswith(("AWS_PROFILE", "AWS_ENDPOINT", "KAGGLE"))]:
            patched.delenv(name)
        patched.setenv("AWS_ENDPOINT_URL", address)
        patched.setenv("AWS_CONFIG_FILE", os.devnull)
        boto3.setup_default_session()
        yield address
    server.stop()
    client.cache_clear()
    boto3.DEFAULT_SESSION = None


@pytest.fixture
def aws(moto, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    account = Account()
    yield account
    account.stubs.clear()
    account.end_instances()
