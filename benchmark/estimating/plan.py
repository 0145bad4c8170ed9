"""A study's estimate, with the EC2 instance that suits it and the cost."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

from tierbench.estimating.cost import StudyEstimate
from tierbench.estimating.prices import InstanceType, Price, listed_types
from tierbench.utils.formatting import aligned, duration, format_bytes
from tierbench.utils.machine import USABLE_SHARE, physical_cores, usable_memory

# Assumed, for booting and installing.
SECONDS_TO_START = 300
SYSTEM_GB = 16
# A faster instance is worth this much more than the cheapest.
PREMIUM = 1.25


@dataclass(frozen=True)
class Plan:
    """A study's time and cost, which `print` shows. The instance's cores are taken to be as fast as this machine's."""

    estimate: StudyEstimate
    instance: InstanceType
    price: Price
    disk_gb: int

    @classmethod
    def for_instance(cls, estimate: StudyEstimate, instance: InstanceType, price: Price) -> Plan:
        # Twice the estimate, since archives are kept beside their contents.
        return cls(estimate, instance, price, SYSTEM_GB + ceil(2 * estimate.disk(instance.cores) / 1e9))

    @classmethod
    def recommended(cls, estimate: StudyEstimate, among: dict[InstanceType, Price] | None = None) -> Plan:
        """Return the plan for the fastest listed type that has the memory and costs little more than the cheapest."""
        plans = [cls.for_instance(estimate, *each) for each in (among or listed_types()).items()]
        plans = [plan for plan in plans if plan.has_the_memory] or plans[-1:]
        bound = PREMIUM * min(plan.dollars for plan in plans)
        return min((plan for plan in plans if plan.dollars <= bound), key=lambda plan: plan.instance_seconds)

    @property
    def jobs(self) -> int:
        """The number of jobs that are still to run."""
        return len(self.estimate.left)

    @property
    def seconds(self) -> float:
        """The study's wall time on this machine."""
        return self.estimate.seconds(physical_cores(), usable_memory())

    @cached_property
    def instance_seconds(self) -> float:
        memory = int(USABLE_SHARE * self.instance.memory)
        return SECONDS_TO_START + self.estimate.seconds(self.instance.cores, memory, cached=False)

    @property
    def dollars(self) -> float:
        return self.price.total(self.instance_seconds, self.disk_gb)

    @property
    def has_the_memory(self) -> bool:
        return self.estimate.memory(1) <= USABLE_SHARE * self.instance.memory

    def facts(self) -> dict[str, str]:
        estimate, instance, manifest = self.estimate, self.instance, self.estimate.sizes.manifest
        workers = estimate.workers(physical_cores(), usable_memory())
        done = f", of which {self.jobs:,} are left" if self.jobs < estimate.planned else ""
        counts = f"datasets: {len(manifest.datasets):,}, algorithms: {len(manifest.algorithms):,}"
        least_memory = format_bytes(estimate.memory(1))
        facts = {
            "Jobs": f"{estimate.planned:,}{done} ({counts})",
            "Time": f"about {duration(self.seconds)} on this machine, {workers} at a time, from {estimate.basis}",
            "Memory": f"about {format_bytes(estimate.memory(workers))}, and at least {least_memory}",
            "Disk": f"about {format_bytes(estimate.disk(workers))}",
            "Instance": f"{instance.name} ({instance.cores} cores, {instance.memory / 2**30:,.0f} GiB, "
            f"a volume of {self.disk_gb:,} GB), for about {duration(self.instance_seconds)}",
            "Cost": f"about {money(self.dollars)}, at ${self.price.hourly:.4f} an hour {self.price.source}",
        }
        notes = {"Note": " ".join(estimate.caveats)} if estimate.caveats else {}
        return facts | notes if self.jobs else {"Jobs": facts["Jobs"]}

    def __str__(self) -> str:
        return aligned(self.facts())


def money(dollars: float) -> str:
    return f"${ceil(100 * dollars) / 100:,.2f}"
