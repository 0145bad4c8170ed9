"""Which of a cluster's workers may run jobs, and how many each."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from tierbench.errors import TierbenchError
from tierbench.execution.dask.remote import MachineInfo, describe_machine
from tierbench.execution.limits import max_workers
from tierbench.utils.formatting import first_line
from tierbench.utils.machine import USABLE_SHARE, ResourcePool, host_id, pools


@dataclass(frozen=True)
class WorkerHost:
    """The machine that a Dask worker runs on. Its pools' names are unique throughout the cluster."""

    machine: MachineInfo
    pools: list[ResourcePool]

    @property
    def memory_pool(self) -> str:
        """The name of the outermost of the pools with the least memory."""
        return min((pool for pool in self.pools if pool.memory), key=lambda pool: pool.memory or 0).name


def describe_host(dask_worker: Any) -> WorkerHost:
    """Describe the worker that this runs on. Dask passes the worker to a parameter of this name."""
    host = host_id() or dask_worker.ip
    return WorkerHost(describe_machine(), [replace(pool, name=f"{host} {pool.name}") for pool in pools()])


@dataclass(eq=False)
class DaskSlot:
    """Room for one job at a time on a Dask worker. `machine.memory` is what it shares with its neighbours."""

    address: str
    host: WorkerHost
    machine: MachineInfo
    name: str = field(default_factory=lambda: uuid4().hex)


@dataclass
class DaskSlots:
    """The slots on the workers that the scheduler has now. `machine` is the type of the first worker accepted."""

    client: Any
    max_slots: int | None
    mix_machines: bool
    slots: list[DaskSlot] = field(default_factory=list)
    machine: str = ""
    _accepted: dict[str, WorkerHost] = field(default_factory=dict)
    _refused: set[str] = field(default_factory=set)

    def update(self) -> list[str]:
        """Follow the workers that have come and gone, and return the reasons for which any new ones are not used."""
        present = self.client.scheduler_info(n_workers=-1)["workers"]
        self.slots = [slot for slot in self.slots if slot.address in present]
        self._accepted = {address: host for address, host in self._accepted.items() if address in present}
        new = sorted(present.keys() - self._accepted.keys() - self._refused)
        answers = self.client.run(describe_host, workers=new, on_error="return") if new else {}
        refusals = []
        for address, answer in sorted(answers.items()):
            if isinstance(answer, OSError):
                continue  # It may be starting, or dying.
            if reason := self._refusal(answer if isinstance(answer, Exception) else answer.machine):
                self._refused.add(address)
                refusals.append(f"The worker at {address} {reason}.")
            else:
                self._accepted[address], self.machine = answer, self.machine or answer.machine.type
        self._add_slots(present)
        self._share_memory()
        return refusals

    def require_all(self) -> None:
        """Find the workers, and raise an error if there are none or any cannot be used."""
        if refusals := self.update():
            raise TierbenchError(refusals[0])
        if not self.slots:
            raise TierbenchError("The scheduler has no workers. Start them, and run the same command again.")

    def neighbours(self, slot: DaskSlot) -> list[DaskSlot]:
        """Return the slots that share this one's memory, including itself."""
        return [each for each in self.slots if each.host.memory_pool == slot.host.memory_pool]

    def _refusal(self, theirs: MachineInfo | Exception) -> str | None:
        if isinstance(theirs, Exception):
            return f"cannot run tierbench ({first_line(theirs)}). Install this version of tierbench there"
        ours = describe_machine()
        if theirs.code != ours.code:
            return "has other tierbench code than this machine. Install the same there"
        if self.mix_machines:
            return None
        for name, version in ours.versions.items():
            if (other := theirs.versions.get(name, "missing")) != version:
                return f"has {name} {other}, and this machine {version}. Install the same, or add --mix-machines"
        if self.machine and theirs.type != self.machine:
            return f"is {theirs.type!r}, and another {self.machine!r}. Use one type, or add --mix-machines"
        return None

    def _add_slots(self, present: dict[str, Any]) -> None:
        """Add slots to the workers in turn. A slot needs room on its host, and in every container around its worker."""
        on_worker, in_pool = Counter(slot.address for slot in self.slots), self._slots_per_pool()
        for turn in range(max((present[address]["nthreads"] for address in self._accepted), default=0)):
            for address, host in self._accepted.items():
                has_a_thread = on_worker[address] <= turn < min(present[address]["nthreads"], host.machine.cores)
                has_room = all(_has_room(pool, in_pool[pool.name]) for pool in host.pools)
                if has_a_thread and has_room and len(self.slots) != self.max_slots:
                    self.slots.append(DaskSlot(address, host, host.machine))
                    on_worker[address] += 1
                    in_pool.update({pool.name for pool in host.pools})

    def _share_memory(self) -> None:
        """Set each slot's memory. If the containers' limits add up to more than their host has, divide it by slots."""
        in_pool, together = self._slots_per_pool(), Counter(slot.host.memory_pool for slot in self.slots)
        for slot in self.slots:
            count = together[slot.host.memory_pool]
            shares = (pool.memory * min(count / in_pool[pool.name], 1) for pool in slot.host.pools if pool.memory)
            slot.machine = replace(slot.machine, memory=int(USABLE_SHARE * min(shares)))

    def _slots_per_pool(self) -> Counter[str]:
        return Counter(name for slot in self.slots for name in {pool.name for pool in slot.host.pools})


def _has_room(pool: ResourcePool, slots: int) -> bool:
    has_a_core = not pool.cores or slots < pool.cores
    return has_a_core and (not pool.memory or slots < max_workers(int(USABLE_SHARE * pool.memory)))
