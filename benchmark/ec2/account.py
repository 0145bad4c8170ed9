"""What an AWS account lets anyone start: its plan, and its quota of vCPUs."""

import re

from tierbench.ec2.aws import client, ignoring, partition
from tierbench.ec2.hardware import vcpus_of
from tierbench.errors import TierbenchError

# The families that share the standard quotas. Each other family has its own.
STANDARD_FAMILY = re.compile(r"([acdhimrtz]|im|is)\d")
ON_DEMAND_QUOTA, SPOT_QUOTA = "L-1216C47A", "L-34B43A08"
UPGRADE_PLAN = "Upgrade the account to the paid plan, in the Billing console."


def check_plan() -> None:
    if partition() != "aws":
        return
    with ignoring("ResourceNotFoundException"):  # Older accounts have no plan.
        if client("freetier").get_account_plan_state()["accountPlanType"] == "FREE":
            raise TierbenchError(f"AWS's free plan allows only instances whose speed varies. {UPGRADE_PLAN}")


def free_vcpus(region: str, spot: bool) -> int:
    """Return how many more vCPUs of the standard families the account may run in the region."""
    code = SPOT_QUOTA if spot else ON_DEMAND_QUOTA
    quota = client("service-quotas", region).get_service_quota(ServiceCode="ec2", QuotaCode=code)["Quota"]["Value"]
    filters = [{"Name": "instance-state-name", "Values": ["pending", "running"]}]
    pages = client("ec2", region).get_paginator("describe_instances").paginate(Filters=filters)
    used = sum(
        vcpus_of(each["InstanceType"], region)
        for each in pages.search("Reservations[].Instances[]")
        if STANDARD_FAMILY.match(each["InstanceType"]) and (each.get("InstanceLifecycle") == "spot") == spot
    )
    return max(int(quota) - used, 0)


def raise_quota(region: str, spot: bool) -> str:
    """Return the remedy for a quota that is too low."""
    return (
        "Choose a smaller --instance-type, or ask for more: aws service-quotas request-service-quota-increase "
        f"--region {region} --service-code ec2 --quota-code {SPOT_QUOTA if spot else ON_DEMAND_QUOTA} --desired-value N"
    )
