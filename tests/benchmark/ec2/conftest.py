"""moto's server on loopback, and `bench` in this process, where its requests can be seen and stubbed."""

import json
import logging
import os
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distributions
from itertools import count
from tempfile import TemporaryFile
from threading import Thread
from types import SimpleNamespace
from unittest.mock import patch
from zipfile import ZipFile

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from moto.server import ThreadedMotoServer

from tierbench.cli.main import main
from tierbench.ec2.aws import client, ignoring, partition
from tierbench.ec2.bucket import open_run

REGION = "eu-west-1"
BUCKETS = (f"studies-{number}" for number in count())


class Account:
    """A bucket that has been set up. `requests` has the parameters of each call that `bench` made.

    A dry run is a call of its own, such as RunInstancesDryRun.
    """

    def __init__(self):
        self.requests, self.stubs, self.bucket = [], {}, next(BUCKETS)
        client.cache_clear()
        partition.cache_clear()
        for event, handler in (("before-parameter-build", self._note), ("before-call", self._answer)):
            boto3.DEFAULT_SESSION.events.unregister(event, unique_id=event)
            boto3.DEFAULT_SESSION.events.register(event, handler, unique_id=event)
        self.s3, self.ec2 = client("s3", REGION), client("ec2", REGION)
        # moto has no Pricing API, and takes seconds to make each region.
        self.stubs["GetProducts"] = lambda _: self.refusal("AccessDeniedException")
        self.stubs["DescribeRegions"] = lambda _: {"Regions": [{"RegionName": "us-east-1"}, {"RegionName": REGION}]}
        # Nor has it plans, EC2's quotas, a default key for volumes or IAM's simulator.
        self.stubs["GetAccountPlanState"] = lambda _: self.refusal("ResourceNotFoundException")
        self.stubs["GetServiceQuota"] = lambda _: {"Quota": {"Value": 256.0}}
        self.stubs["GetEbsDefaultKmsKeyId"] = lambda _: {"KmsKeyId": "alias/aws/ebs"}
        self.deny()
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

    def deny(self, *actions, **details):
        """Have IAM's simulator refuse these actions, and allow all others."""
        self.stubs["SimulatePrincipalPolicy"] = lambda request: {
            "EvaluationResults": [
                {"EvalActionName": name, "EvalDecision": "implicitDeny" if name in actions else "allowed", **details}
                for name in request["ActionNames"]
            ]
        }

    def subnet(self, *, gateway=False, nat=False):
        """A subnet of a new VPC, which like any such gives no public addresses."""
        vpc = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        place = {"VpcId": vpc, "CidrBlock": "10.0.0.0/24", "AvailabilityZone": f"{REGION}a"}
        subnet = self.ec2.create_subnet(**place)["Subnet"]["SubnetId"]
        if gateway:
            way = {"GatewayId": self.ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]}
            (main,) = self.ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["RouteTables"]
            self.ec2.create_route(RouteTableId=main["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", **way)
        if nat:
            made = self.ec2.create_nat_gateway(SubnetId=subnet, ConnectivityType="private")["NatGateway"]
            own = {"RouteTableId": self.ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]}
            self.ec2.associate_route_table(**own, SubnetId=subnet)
            self.ec2.create_route(**own, DestinationCidrBlock="0.0.0.0/0", NatGatewayId=made["NatGatewayId"])
        return subnet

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

    def _note(self, params, model, context, **_):
        context["noted"] = (model.name + "DryRun" * params.get("DryRun", False), dict(params))
        self.requests.append(context["noted"])

    def _answer(self, context, **_):
        """A stub that returns None leaves the request to moto."""
        name, parameters = context["noted"]
        if name in self.stubs and (answer := self.stubs[name](parameters)):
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
        # A real default VPC has a route to an internet gateway, and moto's has none.
        ec2 = boto3.client("ec2", region_name=REGION)
        gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        (vpc,) = ec2.describe_vpcs(Filters=[{"Name": "is-default", "Values": ["true"]}])["Vpcs"]
        (main,) = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc["VpcId"]]}])["RouteTables"]
        with ignoring("RouteAlreadyExists"):  # moto's state outlives its server.
            ec2.create_route(RouteTableId=main["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
        yield address
    server.stop()
    client.cache_clear()
    boto3.DEFAULT_SESSION = None


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    """A folder with an empty wheel for each installed library, which has its requirements, for Linux on x86-64 only."""
    folder = tmp_path_factory.mktemp("index")
    for each in distributions():
        stem = f"{re.sub(r'[-_.]+', '_', each.name).lower()}-{each.version}"
        needs = "".join(f"Requires-Dist: {line}\n" for line in each.requires or ())
        tag = "py3-none-any" if "-none-any" in (each.read_text("WHEEL") or "") else "py3-none-manylinux_2_28_x86_64"
        with ZipFile(folder / f"{stem}-{tag}.whl", "w") as wheel:
            about = f"Metadata-Version: 2.1\nName: {each.name}\nVersion: {each.version}\n{needs}"
            wheel.writestr(f"{stem}.dist-info/METADATA", about)
    (folder / "simple").mkdir()
    return folder


class KaggleHandler(BaseHTTPRequestHandler):
    """Redirects to the data, unless the server's `refusals` has a status and a reason for the name.

    A reason that is bytes is the start of a body of 30 bytes.
    """

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.signed.append(self.headers["Authorization"])
        status, reason = self.server.refusals.get(request.get("competitionName") or request["datasetSlug"], (0, ""))
        if status or self.path.endswith("/GetDataset"):
            self.send_response(status or 200)
            self.send_header("Content-Type", "application/json")
            if isinstance(reason, bytes):
                self.send_header("Content-Length", "30")
            else:
                reason = json.dumps({"code": status, "message": reason} if status else {"id": 1}).encode()
            self.end_headers()
            self.wfile.write(reason)
        else:
            self.send_response(302)
            self.send_header("Location", "/archive.zip")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def kaggle(aws, tmp_path, monkeypatch):
    from kagglesdk import kaggle_env

    with ThreadingHTTPServer(("127.0.0.1", 0), KaggleHandler) as server:
        server.refusals, server.signed = {}, []
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KAGGLE_CONFIG_DIR", str(tmp_path))
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    client("ssm", REGION).delete_parameters(Names=["/tierbench/kaggle-token"])


@pytest.fixture
def aws(moto, index, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_DEFAULT_INDEX", (index / "simple").as_uri())
    monkeypatch.setenv("UV_FIND_LINKS", str(index))
    monkeypatch.setenv("UV_CACHE_DIR", str(index / "cache"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    account = Account()
    yield account
    account.stubs.clear()
    account.end_instances()
