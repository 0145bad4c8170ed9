"""Instance types and what they cost, from a short list that needs no AWS account."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

LISTED = tomllib.loads(Path(__file__).with_name("prices.toml").read_text(encoding="utf-8"))
# A volume's monthly price is spread over the month's hours, so February's are the most expensive.
HOURS_PER_MONTH = 28 * 24
# A gp3 volume's MiB/s: what its price includes, and the most that its included operations a second allow.
FREE_THROUGHPUT, MAX_THROUGHPUT = 125, 750
THROUGHPUT_PER_GB = 4


@dataclass(frozen=True)
class InstanceType:
    name: str
    cores: int
    memory: int
    threads_per_core: int = 1

    @property
    def vcpus(self) -> int:
        return self.cores * self.threads_per_core


@dataclass(frozen=True)
class Price:
    """Dollars for an hour of the instance and for a GB-month of its volume, and where and when they come from."""

    hourly: float
    volume: float
    source: str

    def total(self, seconds: float, disk_gb: int) -> float:
        # A further MiB/s costs half as much as a GB.
        volume = (disk_gb + (throughput_of(disk_gb) - FREE_THROUGHPUT) / 2) * self.volume / HOURS_PER_MONTH
        return seconds / 3600 * (self.hourly + volume + float(LISTED["address_hour"]))


def throughput_of(disk_gb: int) -> int:
    """Return a volume's MiB/s. A large one holds tables that jobs stream, and they should not wait for it."""
    return min(max(THROUGHPUT_PER_GB * disk_gb, FREE_THROUGHPUT), MAX_THROUGHPUT)


def listed_types(with_fallbacks: bool = False) -> dict[InstanceType, Price]:
    types = {}
    for family, facts in (LISTED["families"] | (LISTED["fallback_families"] if with_fallbacks else {})).items():
        threads = facts.get("threads", 1)
        for size, vcpus in LISTED["vcpus"].items():
            cores = vcpus // threads
            instance = InstanceType(f"{family}.{size}", cores, cores * facts["gib_a_core"] * 2**30, threads)
            types[instance] = Price(cores * facts["core_hour"], LISTED["volume_gb_month"], LISTED["source"])
    return types


def listed_price(name: str) -> Price | None:
    return next((price for each, price in listed_types(with_fallbacks=True).items() if each.name == name), None)
