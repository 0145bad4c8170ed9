"""Who may do what: the instance, the schedule that ends it at its deadline, and the user who launches it."""

import json
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from botocore.exceptions import ClientError

from tierbench.ec2.aws import arn, client, code_of, ignoring
from tierbench.ec2.bucket import PREFIX
from tierbench.errors import TierbenchError

RUN_TAG, BUCKET_TAG = "tierbench:run", "tierbench:bucket"
KAGGLE_TOKEN = "/tierbench/kaggle-token"
ONLY_OURS = {"Null": {f"aws:ResourceTag/{RUN_TAG}": "false"}}
# What a customer's own KMS key must allow: for files in S3, and for starting an instance with an encrypted volume.
FILE_KEY_ACTIONS = ["kms:Decrypt", "kms:GenerateDataKey"]
VOLUME_KEY_ACTIONS = ["kms:CreateGrant", "kms:Decrypt", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncryptTo"]
DESCRIBED = (
    *("Images", "Instances", "InstanceTypeOfferings", "InstanceTypes", "Regions", "RouteTables"),
    *("SecurityGroups", "SpotPriceHistory", "Subnets", "Vpcs"),
)

Policy = dict[str, Any]


@dataclass(frozen=True)
class Role:
    name: str
    trust: Policy
    policy: Policy


def instance_role(bucket: str) -> Role:
    # A role's name has 64 characters at most, and a bucket's has 63.
    name = f"tierbench-{bucket[:40]}-{sha256(bucket.encode()).hexdigest()[:8]}"
    listing = _allow(["s3:ListBucket"], arn(f"s3:::{bucket}"), {"StringLike": {"s3:prefix": f"{PREFIX}*"}})
    token = _allow(["ssm:GetParameter"], arn(f"ssm:*:*:parameter{KAGGLE_TOKEN}"))
    policy = _policy(*_allow_objects(bucket), listing, token)
    return Role(name, _trust_policy("ec2"), policy)


def deadline_role() -> Role:
    return Role("tierbench-deadline", _trust_policy("scheduler"), _policy(_allow_terminating()))


def user_policy(bucket: str) -> Policy:
    """Return the policy that every `bench ec2` command but `setup` needs."""
    roles = [arn(f"iam::*:role/{role.name}") for role in (instance_role(bucket), deadline_role())]
    parameters = ["ssm:*::parameter/aws/service/ami-amazon-linux-latest/*", f"ssm:*:*:parameter{KAGGLE_TOKEN}"]
    for_volumes = {"StringLike": {"kms:ViaService": "ec2.*.amazonaws.com"}}
    return _policy(
        *_allow_objects(bucket),
        _allow(["s3:ListBucket", "s3:GetEncryptionConfiguration"], arn(f"s3:::{bucket}")),
        _allow([*(f"ec2:Describe{each}" for each in DESCRIBED), "pricing:GetProducts"], "*"),
        _allow(["ec2:GetEbsDefaultKmsKeyId", "freetier:GetAccountPlanState", "servicequotas:GetServiceQuota"], "*"),
        _allow(["ec2:RunInstances", "ec2:CreateSecurityGroup"], "*"),
        _allow(["ec2:CreateTags"], "*", {"StringEquals": {"ec2:CreateAction": "RunInstances"}}),
        _allow_terminating(),
        _allow(["iam:GetRole", "iam:PassRole"], roles),
        _allow(["iam:SimulatePrincipalPolicy"], [*roles, arn("iam::*:user/${aws:username}")]),
        _allow(["kms:DescribeKey", "kms:GetKeyPolicy"], arn("kms:*:*:key/*")),
        _allow([*VOLUME_KEY_ACTIONS, "kms:ReEncryptFrom"], arn("kms:*:*:key/*"), for_volumes),
        _allow(["scheduler:CreateSchedule"], arn("scheduler:*:*:schedule/default/tierbench-*")),
        _allow(["ssm:GetParameter"], [arn(each) for each in parameters]),
    )


def describe_roles(bucket: str) -> str:
    """Return the roles and policies as JSON, for an administrator to create."""
    roles = (instance_role(bucket), deadline_role())
    wanted = {
        "roles": [vars(role) for role in roles],
        "instance_profile": {"name": roles[0].name, "role": roles[0].name},
        "service_linked_role": "spot.amazonaws.com",
        "user_policy": user_policy(bucket),
    }
    return json.dumps(wanted, indent=2)


def create_roles(bucket: str) -> list[str]:
    """Create the roles that are missing, bring their policies up to date, and return their names."""
    iam, roles = client("iam"), (instance_role(bucket), deadline_role())
    profile = {"InstanceProfileName": roles[0].name}
    try:
        for role in roles:
            with ignoring("EntityAlreadyExists"):
                iam.create_role(RoleName=role.name, AssumeRolePolicyDocument=json.dumps(role.trust))
            iam.put_role_policy(RoleName=role.name, PolicyName="tierbench", PolicyDocument=json.dumps(role.policy))
        with ignoring("EntityAlreadyExists"):
            iam.create_instance_profile(**profile)
        if not iam.get_instance_profile(**profile)["InstanceProfile"]["Roles"]:
            iam.add_role_to_instance_profile(**profile, RoleName=roles[0].name)
    except ClientError as error:
        if code_of(error) == "AccessDenied":
            raise TierbenchError("You may not create roles. Add --print, and give that to an administrator.") from None
        raise
    # Only spot instances need it, and most accounts have it.
    with suppress(ClientError):
        iam.create_service_linked_role(AWSServiceName="spot.amazonaws.com")
    return [role.name for role in roles]


def arn_of(role: Role, bucket: str) -> str:
    with ignoring("NoSuchEntity"):
        return str(client("iam").get_role(RoleName=role.name)["Role"]["Arn"])
    raise TierbenchError(f"The role {role.name} does not exist yet. Run: bench ec2 setup --bucket {bucket}")


def _allow_objects(bucket: str) -> tuple[Policy, Policy]:
    files = arn(f"s3:::{bucket}/{PREFIX}*")
    # S3 names the file to KMS, or only the bucket if that has a bucket key.
    named = {"kms:ViaService": "s3.*.amazonaws.com", "kms:EncryptionContext:aws:s3:arn": [files, arn(f"s3:::{bucket}")]}
    return (
        _allow(["s3:GetObject", "s3:PutObject", "s3:AbortMultipartUpload"], files),
        _allow(FILE_KEY_ACTIONS, arn("kms:*:*:key/*"), {"StringLike": named}),
    )


def _allow_terminating() -> Policy:
    return _allow(["ec2:TerminateInstances"], arn("ec2:*:*:instance/*"), ONLY_OURS)


def _trust_policy(service: str) -> Policy:
    principal = {"Service": f"{service}.amazonaws.com"}
    return _policy({"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"})


def _allow(actions: list[str], resource: str | list[str], condition: Policy | None = None) -> Policy:
    statement = {"Effect": "Allow", "Action": actions, "Resource": resource}
    return {**statement, "Condition": condition} if condition else statement


def _policy(*statements: Policy) -> Policy:
    return {"Version": "2012-10-17", "Statement": list(statements)}
