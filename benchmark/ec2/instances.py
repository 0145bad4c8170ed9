"""Starting, finding and ending instances."""

import json
import shlex
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from jinja2 import StrictUndefined, Template

from tierbench.ec2.aws import client, code_of, ignoring
from tierbench.ec2.bucket import INTERRUPTED, Ec2Run, RunFolder
from tierbench.ec2.hardware import cpu_options
from tierbench.ec2.iam import BUCKET_TAG, RUN_TAG, arn_of, deadline_role, instance_role
from tierbench.errors import TierbenchError
from tierbench.utils.formatting import first_line

# A stopped instance still pays for its volume.
BILLED_STATES = ["pending", "running", "shutting-down", "stopping", "stopped"]
# The schedule leaves the instance this long to end by itself.
GRACE_MINUTES = 5
SECONDS_BETWEEN_TRIES = (1, 2, 4, 8, 15, 30)

GROUP = "tierbench"

TEMPLATE = Path(__file__).parent / "templates" / "boot.sh.jinja"


@dataclass(frozen=True)
class Instance:
    id: str
    run: str
    bucket: str
    region: str
    type: str
    state: str
    launched: datetime


def start(remote: RunFolder, run: Ec2Run) -> Instance:
    """However often this is called for an attempt, EC2 starts one instance."""
    parameters = _launch_parameters(remote, run)
    started = _once_roles_are_known(lambda: client("ec2", run.region).run_instances(**parameters))["Instances"][0]
    return _instance(started | {"Tags": parameters["TagSpecifications"][0]["Tags"]}, run.region)


def enforce_deadline(instance: Instance, minutes: int) -> None:
    """Have AWS itself terminate the instance, even one that hangs or never reaches its boot script."""
    due = max(instance.launched + timedelta(minutes=minutes), datetime.now(UTC)) + timedelta(minutes=GRACE_MINUTES)
    try:
        schedule = {
            "Name": f"tierbench-{instance.id}",
            "ScheduleExpression": f"at({due.astimezone(UTC):%Y-%m-%dT%H:%M:%S})",
            "FlexibleTimeWindow": {"Mode": "OFF"},
            "ActionAfterCompletion": "DELETE",
            "Target": {
                "Arn": "arn:aws:scheduler:::aws-sdk:ec2:terminateInstances",
                "RoleArn": arn_of(deadline_role(), instance.bucket),
                "Input": json.dumps({"InstanceIds": [instance.id]}),
            },
        }
        with ignoring("ConflictException"):
            _once_roles_are_known(lambda: client("scheduler", instance.region).create_schedule(**schedule))
    except (BotoCoreError, ClientError, TierbenchError) as error:
        terminate(instance)
        raise TierbenchError(f"{instance.id} was terminated, as its deadline could not be set: {error}") from error


def terminate(instance: Instance) -> None:
    # EC2 can take a moment to know an instance that it has just started.
    _patiently(
        lambda: client("ec2", instance.region).terminate_instances(InstanceIds=[instance.id]),
        lambda error: code_of(error) == "InvalidInstanceID.NotFound",
    )


def billed_in(region: str) -> list[Instance]:
    filters = [{"Name": "tag-key", "Values": [RUN_TAG]}, {"Name": "instance-state-name", "Values": BILLED_STATES}]
    pages = client("ec2", region).get_paginator("describe_instances").paginate(Filters=filters)
    return [_instance(found, region) for found in pages.search("Reservations[].Instances[]")]


def billed_for(remote: RunFolder) -> list[Instance]:
    return [each for each in billed_in(remote.region) if (each.bucket, each.run) == (remote.bucket, remote.name)]


def billed_anywhere() -> tuple[list[Instance], dict[str, str]]:
    """The instances in all of the account's regions, and why any region could not be asked."""
    regions = [region["RegionName"] for region in client("ec2").describe_regions()["Regions"]]
    for region in regions:
        client("ec2", region)  # Clients can be used from threads, but not made there.
    with ThreadPoolExecutor(len(regions)) as pool:
        answers = {region: pool.submit(billed_in, region) for region in regions}
    refusals = {region: first_line(error) for region, answer in answers.items() if (error := answer.exception())}
    return [each for region in regions if region not in refusals for each in answers[region].result()], refusals


def _launch_parameters(remote: RunFolder, run: Ec2Run) -> dict[str, Any]:
    image = client("ec2", run.region).describe_images(ImageIds=[run.image])["Images"][0]
    volume = {"VolumeSize": run.disk_gb, "VolumeType": "gp3", "Encrypted": True, "DeleteOnTermination": True}
    labels = {"Name": f"tierbench {run.name}", RUN_TAG: run.name, BUCKET_TAG: remote.bucket}
    tags = [{"Key": key, "Value": value} for key, value in labels.items()]
    spot = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
    # A one-time spot instance always terminates as it shuts down.
    market = (
        {"InstanceMarketOptions": {"MarketType": "spot", "SpotOptions": spot}}
        if run.spot
        else {"InstanceInitiatedShutdownBehavior": "terminate"}
    )
    return {
        "ClientToken": sha256(f"{remote}/{run.attempt}".encode()).hexdigest(),
        "MinCount": 1,
        "MaxCount": 1,
        "ImageId": run.image,
        "InstanceType": run.instance_type,
        "UserData": boot_script(run, str(remote)),
        "IamInstanceProfile": {"Name": instance_role(remote.bucket).name},
        "SecurityGroupIds": [closed_group(run.region, run.subnet)],
        "MetadataOptions": {"HttpTokens": "required", "HttpEndpoint": "enabled", "HttpPutResponseHopLimit": 1},
        "BlockDeviceMappings": [{"DeviceName": image["RootDeviceName"], "Ebs": volume}],
        "TagSpecifications": [{"ResourceType": kind, "Tags": tags} for kind in ("instance", "volume")],
        **cpu_options(run.instance_type, run.region),
        **market,
        **({"SubnetId": run.subnet} if run.subnet else {}),
    }


def _instance(found: dict[str, Any], region: str) -> Instance:
    tags = {tag["Key"]: tag["Value"] for tag in found["Tags"]}
    facts = found["InstanceType"], found["State"]["Name"], found["LaunchTime"]
    return Instance(found["InstanceId"], tags[RUN_TAG], tags.get(BUCKET_TAG, ""), region, *facts)


def _once_roles_are_known(request: Callable[[], Any]) -> Any:
    """Other services reject a role for some seconds after IAM has made it."""
    return _patiently(
        request,
        lambda error: (
            code_of(error) in ("InvalidParameterValue", "ValidationException")
            and any(word in str(error).lower() for word in ("profile", "role"))
        ),
    )


def _patiently(request: Callable[[], Any], will_pass: Callable[[ClientError], bool]) -> Any:
    for seconds in SECONDS_BETWEEN_TRIES:
        try:
            return request()
        except ClientError as error:
            if not will_pass(error):
                raise
        time.sleep(seconds)
    return request()


def network_of(region: str, subnet: str | None) -> str:
    ec2 = client("ec2", region)
    if subnet:
        return str(ec2.describe_subnets(SubnetIds=[subnet])["Subnets"][0]["VpcId"])
    if defaults := ec2.describe_vpcs(Filters=[{"Name": "is-default", "Values": ["true"]}])["Vpcs"]:
        return str(defaults[0]["VpcId"])
    raise TierbenchError(f"{region} has no default VPC. Name a subnet that reaches the internet, with --subnet.")


def closed_group(region: str, subnet: str | None) -> str:
    ec2, network = client("ec2", region), network_of(region, subnet)
    with ignoring("InvalidGroup.Duplicate"):
        return str(ec2.create_security_group(GroupName=GROUP, Description="No inbound ports", VpcId=network)["GroupId"])
    filters = [{"Name": "group-name", "Values": [GROUP]}, {"Name": "vpc-id", "Values": [network]}]
    group = ec2.describe_security_groups(Filters=filters)["SecurityGroups"][0]
    if group["IpPermissions"]:
        raise TierbenchError(f"The security group {GROUP} ({group['GroupId']}) has inbound rules. Remove them.")
    return str(group["GroupId"])


def boot_script(run: Ec2Run, remote: str) -> str:
    """Anyone who may describe the instance can read this. The study and all of the user's text stay in S3."""
    template = Template(
        TEMPLATE.read_text(encoding="utf-8"),
        undefined=StrictUndefined,
        finalize=lambda value: shlex.quote(str(value)),
        keep_trailing_newline=True,
    )
    script: str = template.render(
        remote=remote,
        attempt=run.attempt,
        python=run.python,
        minutes=run.minutes,
        region=run.region,
        interrupted=INTERRUPTED,
    )
    return script
