"""Whether the user and the instance will be allowed what has no dry run: the deadline, the files and their keys."""

import json
from collections.abc import Mapping, Sequence

from tierbench.ec2 import iam
from tierbench.ec2.aws import ASK_FOR_RIGHTS, arn, client, ignoring
from tierbench.ec2.bucket import PREFIX, RunFolder
from tierbench.ec2.checklist import NotCheckedError
from tierbench.errors import TierbenchError
from tierbench.utils.formatting import listing
from tierbench.utils.options import as_list


def check_user(run_folder: RunFolder, deadline_role: str) -> None:
    user, region = _caller(), run_folder.region
    here = f"{region}:{_account_of(user)}"
    needed = {
        "scheduler:CreateSchedule": arn(f"scheduler:{here}:schedule/default/tierbench-i-0"),
        "iam:PassRole": deadline_role,
        "ec2:TerminateInstances": arn(f"ec2:{here}:instance/i-0"),
    }
    context = {"iam:PassedToService": "scheduler.amazonaws.com"}
    if refused := [name for name, target in needed.items() if _is_refused(user, [name], target, run_folder, context)]:
        raise TierbenchError(f"You may not call {listing(refused, 'or')}, which the deadline needs. {ASK_FOR_RIGHTS}")
    if _is_refused(user, ["s3:PutObject"], _file_arn(run_folder), run_folder, {}):
        raise NotCheckedError("your own policies do not let you write to the bucket, though the bucket's policy may")


def check_bucket_key(run_folder: RunFolder, instance_role: str) -> None:
    """Refuse a bucket whose files are encrypted with a key that the instance cannot use."""
    bucket, region = run_folder.bucket, run_folder.region
    with ignoring("ServerSideEncryptionConfigurationNotFoundError"):
        rules = client("s3", region).get_bucket_encryption(Bucket=bucket)["ServerSideEncryptionConfiguration"]["Rules"]
        for key in filter(
            None, (each.get("ApplyServerSideEncryptionByDefault", {}).get("KMSMasterKeyID") for each in rules)
        ):
            through_s3 = {
                "kms:ViaService": f"s3.{region}.amazonaws.com",
                "kms:EncryptionContext:aws:s3:arn": _file_arn(run_folder),
            }
            own_key = _key_needing_rights(key, "The bucket", instance_role, region)
            if own_key and _is_refused(instance_role, iam.FILE_KEY_ACTIONS, own_key, run_folder, through_s3):
                raise TierbenchError(f"Instances may not use the bucket's key. Run: bench ec2 setup --bucket {bucket}")


def check_volume_key(run_folder: RunFolder) -> None:
    """Refuse a default key for volumes that the user cannot use. EC2 would start the instance, and end it at once."""
    user, region = _caller(), run_folder.region
    key = client("ec2", region).get_ebs_default_kms_key_id()["KmsKeyId"]
    through_ec2 = {"kms:ViaService": f"ec2.{region}.amazonaws.com", "kms:GrantIsForAWSResource": "true"}
    own_key = _key_needing_rights(key, "A new volume", user, region)
    if own_key and _is_refused(user, iam.VOLUME_KEY_ACTIONS, own_key, run_folder, through_ec2):
        raise TierbenchError(f"You may not use {own_key}, which encrypts new volumes. {ASK_FOR_RIGHTS}")


def _key_needing_rights(key: str, encrypted: str, principal: str, region: str) -> str | None:
    """Return the key's ARN if its use depends on the principal's own policies, or None if it is open to them."""
    if "alias/aws/" in key:
        return None
    kms = client("kms", region)
    facts = kms.describe_key(KeyId=key)["KeyMetadata"]
    if facts["KeyManager"] == "AWS":
        return None
    subject = f"{encrypted} is encrypted with {facts['Arn']}"
    if not facts["Enabled"]:
        raise TierbenchError(f"{subject}, which is disabled. Enable that key, or make another the default.")
    statements = as_list(
        json.loads(kms.get_key_policy(KeyId=facts["Arn"], PolicyName="default")["Policy"])["Statement"]
    )
    allowed = [each.get("Principal", {}) for each in statements if each["Effect"] == "Allow"]
    named = {name for each in allowed for name in as_list(each if isinstance(each, str) else each.get("AWS", ()))}
    if named & {"*", principal}:
        return None
    if not named & {_account_of(principal), arn(f"iam::{_account_of(principal)}:root")}:
        raise TierbenchError(f"{subject}, whose policy does not admit {principal}. Have it added to that policy.")
    return str(facts["Arn"])


def _is_refused(
    principal: str, actions: Sequence[str], resource: str, run_folder: RunFolder, context: Mapping[str, str]
) -> bool:
    """Ask IAM's simulator. A refusal that may rest on what the simulator cannot know is not believed."""
    if principal.endswith(":root"):
        return False
    known = {"aws:RequestedRegion": run_folder.region, f"aws:ResourceTag/{iam.RUN_TAG}": run_folder.name, **context}
    entries = [
        {
            "ContextKeyName": name,
            "ContextKeyValues": [value],
            "ContextKeyType": "boolean" if value == "true" else "string",
        }
        for name, value in known.items()
    ]
    results = client("iam").simulate_principal_policy(
        PolicySourceArn=principal, ActionNames=actions, ResourceArns=[resource], ContextEntries=entries
    )["EvaluationResults"]
    refusals = [each for each in results if each["EvalDecision"] != "allowed"]
    for refusal in refusals:
        parts = [refusal, *refusal.get("ResourceSpecificResults", ())]
        unknown = [key for part in parts for key in part.get("MissingContextValues", ()) if key.startswith("aws:")]
        if unknown or not refusal.get("OrganizationsDecisionDetail", {}).get("AllowedByOrganizations", True):
            basis = unknown[0] if unknown else "your organization's policies"
            raise NotCheckedError(f"{refusal['EvalActionName']} depends on {basis}")
    return bool(refusals)


def _caller() -> str:
    """Return the ARN of the user, or of the role that the user has assumed."""
    caller = str(client("sts").get_caller_identity()["Arn"])
    kind, _, name = caller.split(":", 5)[5].partition("/")
    # A session's ARN lacks its role's path.
    return str(client("iam").get_role(RoleName=name.split("/")[0])["Role"]["Arn"]) if kind == "assumed-role" else caller


def _account_of(principal: str) -> str:
    return principal.split(":")[4]


def _file_arn(run_folder: RunFolder) -> str:
    return arn(f"s3:::{run_folder.bucket}/{PREFIX}{run_folder.name}/run.json")
