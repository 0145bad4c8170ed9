"""What AWS says of an instance type: its cores, its image and its price."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from tierbench.ec2.aws import client, ignoring
from tierbench.errors import TierbenchError
from tierbench.estimating.prices import InstanceType, Price, listed_price

IMAGE = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-{}"
PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}


def describe(name: str, region: str) -> InstanceType:
    facts = _facts(name, region)
    if facts.get("BurstablePerformanceSupported") or "-flex" in name:
        raise TierbenchError(f"{name} does not keep one speed, so its timings would be unfair. Try m7a.xlarge.")
    cpus = facts["VCpuInfo"]
    cores = cpus.get("DefaultCores", cpus["DefaultVCpus"])
    return InstanceType(name, cores, facts["MemoryInfo"]["SizeInMiB"] * 2**20, cpus["DefaultVCpus"] // cores)


def vcpus_of(name: str, region: str) -> int:
    return int(_facts(name, region)["VCpuInfo"]["DefaultVCpus"])


def offered_types(region: str, zone: str | None) -> set[str]:
    """Return the types that can be started in the zone, or anywhere in the region."""
    place = {"LocationType": "availability-zone", "Filters": [{"Name": "location", "Values": [zone]}]} if zone else {}
    pages = client("ec2", region).get_paginator("describe_instance_type_offerings").paginate(**place)
    return set(pages.search("InstanceTypeOfferings[].InstanceType"))


def cpu_options(name: str, region: str) -> dict[str, Any]:
    """Return the launch parameter that turns off each core's second thread, where there is one."""
    cpus = _facts(name, region)["VCpuInfo"]
    if cpus.get("DefaultThreadsPerCore", 1) == 1:
        return {}
    if 1 not in cpus.get("ValidThreadsPerCore", ()):
        raise TierbenchError(f"{name} cannot run with one thread a core. Choose another --instance-type.")
    return {"CpuOptions": {"CoreCount": cpus["DefaultCores"], "ThreadsPerCore": 1}}


def architecture_of(name: str, region: str) -> str:
    return "arm64" if "arm64" in _facts(name, region)["ProcessorInfo"]["SupportedArchitectures"] else "x86_64"


def latest_image(name: str, region: str) -> str:
    parameter = IMAGE.format(architecture_of(name, region))
    return str(client("ssm", region).get_parameter(Name=parameter)["Parameter"]["Value"])


def price_of(name: str, region: str) -> Price:
    """Return today's price on demand, or the listed one if the Pricing API does not answer."""
    with suppress(BotoCoreError, ClientError):
        hourly = _on_demand_rate(region, instanceType=name, **PLAIN_LINUX)
        volume = _on_demand_rate(region, productFamily="Storage", volumeApiName="gp3")
        if hourly and volume:
            return Price(hourly, volume, f"on demand in {region}, from the AWS Pricing API on {_today()}")
    if price := listed_price(name):
        return replace(price, source=f"{price.source}. The Pricing API gave none for {region}")
    raise TierbenchError(f"The cost of {name} cannot be stated: the Pricing API gave no price for it in {region}.")


def spot_price(name: str, region: str, on_demand: Price) -> Price:
    """Return the spot price of the most expensive zone, since EC2 chooses the zone."""
    pages = client("ec2", region).get_paginator("describe_spot_price_history")
    history = pages.paginate(InstanceTypes=[name], ProductDescriptions=["Linux/UNIX"], StartTime=datetime.now(UTC))
    if not (prices := [float(each) for each in history.search("SpotPriceHistory[].SpotPrice")]):
        raise TierbenchError(f"{region} has no spot market for {name}.")
    return replace(on_demand, hourly=max(prices), source=f"spot in {region}, from its price history on {_today()}")


@cache
def _facts(name: str, region: str) -> Any:
    with ignoring("InvalidInstanceType", "InvalidInstanceType.NotFound"):
        return client("ec2", region).describe_instance_types(InstanceTypes=[name])["InstanceTypes"][0]
    raise TierbenchError(f"{region} has no instance type {name!r}. Choose another --instance-type.")


def _on_demand_rate(region: str, **attributes: str) -> float:
    wanted = attributes | {"regionCode": region}
    filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in wanted.items()]
    pages = client("pricing").get_paginator("get_products").paginate(ServiceCode="AmazonEC2", Filters=filters)
    offers = (offer for text in pages.search("PriceList") for offer in json.loads(text)["terms"]["OnDemand"].values())
    rates = (rate["pricePerUnit"] for offer in offers for rate in offer["priceDimensions"].values())
    return max((float(rate.get("USD", 0)) for rate in rates), default=0)


def _today() -> str:
    return datetime.now(UTC).date().isoformat()
