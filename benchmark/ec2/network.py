"""A security group that lets nothing in."""

from tierbench.ec2.aws import client, ignoring
from tierbench.errors import TierbenchError

GROUP = "tierbench"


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
