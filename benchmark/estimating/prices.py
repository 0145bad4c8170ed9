"""Instance types and what they cost, from a short list that needs no AWS account."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

LISTED = tomllib.loads(Path(__file__).with_name("prices.toml").read_text(encoding="utf-8"))
# A volume's monthly price is spread over the month's hours, so February's are the most expensive.
HOURS_PER_MONTH = 28 * 24


@dataclass(frozen=True)
class InstanceType:
    name: str
    cores: int
    memory: int


@dataclass(frozen=True)
class Price:
    """Dollars for an hour of the instance and for a GB-month of its volume, and where and when they come from."""

    hourly: float
    volume: float
    source: str

    def total(self, seconds: float, disk_gb: int) -> float:
        return seconds / 3600 * (self.hourly + disk_gb * self.volume / HOURS_PER_MONTH + float(LISTED["address_hour"]))


def listed_types() -> dict[InstanceType, Price]:
    return {
        InstanceType(f"{family}.{size}", cores, cores * facts["gib_a_core"] * 2**30): Price(
            cores * facts["core_hour"], LISTED["volume_gb_month"], LISTED["source"]
        )
        for family, facts in LISTED["families"].items()
        for size, cores in LISTED["cores"].items()
    }


def listed_price(name: str) -> Price | None:
    return next((price for each, price in listed_types().items() if each.name == name), None)
