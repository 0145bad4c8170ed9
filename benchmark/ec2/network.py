"""Where an instance starts: its subnet, its way to the internet, and its security group."""

from typing import Any

from tierbench.ec2.aws import client, ignoring
from tierbench.errors import TierbenchError

GROUP = "tierbench"
NAME_A_SUBNET = "Name a subnet that reaches the internet, with --subnet."


def subnets_of(region: str, subnet: str | None) -> list[Any]:
    """Return the named subnet, or else the default ones, among which EC2 chooses."""
    which = {"SubnetIds": [subnet]} if subnet else {"Filters": [{"Name": "default-for-az", "Values": ["true"]}]}
    with ignoring("InvalidSubnetID.NotFound", "InvalidSubnetID.Malformed", "InvalidSubnetId.Malformed"):
        if found := client("ec2", region).describe_subnets(**which)["Subnets"]:
            return list(found)
    lacking = f"subnet {subnet!r}" if subnet else "default VPC with a subnet"
    raise TierbenchError(f"{region}, the bucket's region, has no {lacking}. {NAME_A_SUBNET}")


def vpc_of(region: str, subnet: str | None) -> str:
    return str(subnets_of(region, subnet)[0]["VpcId"])


def check_route(region: str, subnet: str | None) -> bool:
    """Refuse a subnet that does not reach the internet, and return whether the instance must ask for an address."""
    subnets = subnets_of(region, subnet)
    pages = client("ec2", region).get_paginator("describe_route_tables")
    tables = pages.paginate(Filters=[{"Name": "vpc-id", "Values": [subnets[0]["VpcId"]]}]).search("RouteTables")
    # A subnet without a table of its own follows the VPC's main one.
    routes = {
        "main" if link.get("Main") else link.get("SubnetId"): table["Routes"]
        for table in tables
        for link in table["Associations"]
    }
    for each in subnets:
        own = routes.get(each["SubnetId"], routes.get("main", []))
        ways_out = [way for way in own if way.get("DestinationCidrBlock") == "0.0.0.0/0" and way["State"] == "active"]
        if not ways_out:
            raise TierbenchError(f"The subnet {each['SubnetId']} has no route to the internet. {NAME_A_SUBNET}")
        # An internet gateway, unlike NAT, serves only instances that have a public address.
        if ways_out[0].get("GatewayId", "").startswith("igw-") and not each["MapPublicIpOnLaunch"]:
            if not subnet:
                raise TierbenchError(f"The default subnet {each['SubnetId']} gives no public address. {NAME_A_SUBNET}")
            return True
    return False


def security_group(region: str, vpc: str) -> str | None:
    """Return the id of the security group with no inbound rules, if it has been made."""
    filters = [{"Name": "group-name", "Values": [GROUP]}, {"Name": "vpc-id", "Values": [vpc]}]
    for group in client("ec2", region).describe_security_groups(Filters=filters)["SecurityGroups"]:
        if group["IpPermissions"]:
            raise TierbenchError(f"The security group {GROUP} ({group['GroupId']}) has inbound rules. Remove them.")
        return str(group["GroupId"])
    return None


def create_security_group(region: str, vpc: str, dry_run: bool = False) -> str:
    request = {"GroupName": GROUP, "Description": "No inbound ports", "VpcId": vpc, "DryRun": dry_run}
    with ignoring("InvalidGroup.Duplicate"):
        return str(client("ec2", region).create_security_group(**request)["GroupId"])
    if group := security_group(region, vpc):
        return group
    raise TierbenchError(f"Another launch is making the security group {GROUP}. Run the same command again.")
