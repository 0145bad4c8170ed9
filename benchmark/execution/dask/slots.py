"""Which of a cluster's workers may run jobs, and how many each."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from tierbench.errors import TierbenchError
from tierbench.execution.dask.remote import MachineInfo, describe_machine
from tierbench.execution.limits import most_workers
from tierbench.utils.formatting import first_line
from tierbench.utils.machine import USABLE_SHARE, ResourcePool, host_id, pools


@dataclass(frozen=True)
class WorkerHost:
    """Where a Dask worker runs. Its pools' names hold throughout the cluster."""

    machine: MachineInfo
    pools: list[ResourcePool]

    @property
    def memory_pool(self) -> str:
        """The outermost of those with the least memory."""
        return min((pool for pool in self.pools if pool.memory), key=lambda pool: pool.memory or 0).name


def describe_host(dask_worker: Any) -> WorkerHost:
    """Runs on the worker, which Dask passes to a parameter of this name."""
    host = host_id() or dask_worker.ip
    return WorkerHost(describe_machine(), [replace(pool, name=f"{host} {pool.name}") for pool in pools()])


@dataclass(eq=False)
class DaskSlot:
    """Room for one job at a time on a Dask worker. Its machine's memory is what it has with its neighbours."""

    address: str
    berth: WorkerHost
    machine: MachineInfo
    name: str = field(default_factory=lambda: uuid4().hex)


@dataclass
class DaskSlots:
    """Keeps `seats` true to the workers that the scheduler has. `machine` is the type of the first that was seated."""

    client: Any
    most: int | None
    mix_machines: bool
    seats: list[DaskSlot] = field(default_factory=list)
    machine: str = ""
    _fit: dict[str, WorkerHost] = field(default_factory=dict)
    _unfit: set[str] = field(default_factory=set)

    def update(self) -> list[str]:
        """Returns the reasons for which any new workers are not used."""
        present = self.client.scheduler_info(n_workers=-1)["workers"]
        self.seats = [seat for seat in self.seats if seat.address in present]
        self._fit = {address: berth for address, berth in self._fit.items() if address in present}
        new = sorted(present.keys() - self._fit.keys() - self._unfit)
        answers = self.client.run(describe_host, workers=new, on_error="return") if new else {}
        refusals = []
        for address, answer in sorted(answers.items()):
            if isinstance(answer, OSError):
                continue  # It may be starting, or dying.
            if reason := self._objection(answer if isinstance(answer, Exception) else answer.machine):
                self._unfit.add(address)
                refusals.append(f"The worker at {address} {reason}.")
            else:
                self._fit[address], self.machine = answer, self.machine or answer.machine.type
        self._fill(present)
        self._share_memory()
        return refusals

    def require_all(self) -> None:
        if refusals := self.update():
            raise TierbenchError(refusals[0])
        if not self.seats:
            raise TierbenchError("The scheduler has no workers. Start them, and run the same command again.")

    def neighbours(self, seat: DaskSlot) -> list[DaskSlot]:
        """The seats that share its memory, itself among them."""
        return [each for each in self.seats if each.berth.memory_pool == seat.berth.memory_pool]

    def _objection(self, theirs: MachineInfo | Exception) -> str | None:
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

    def _fill(self, present: dict[str, Any]) -> None:
        """Workers take turns. A seat needs room on its host, and in every container around its worker."""
        on_worker, in_pool = Counter(seat.address for seat in self.seats), self._in_pool()
        for turn in range(max((present[address]["nthreads"] for address in self._fit), default=0)):
            for address, berth in self._fit.items():
                has_a_thread = on_worker[address] <= turn < min(present[address]["nthreads"], berth.machine.cores)
                has_room = all(_has_room(pool, in_pool[pool.name]) for pool in berth.pools)
                if has_a_thread and has_room and len(self.seats) != self.most:
                    self.seats.append(DaskSlot(address, berth, berth.machine))
                    on_worker[address] += 1
                    in_pool.update({pool.name for pool in berth.pools})

    def _share_memory(self) -> None:
        """The limits of containers may add up to more than their host has. Then it is divided by their seats."""
        in_pool, together = self._in_pool(), Counter(seat.berth.memory_pool for seat in self.seats)
        for seat in self.seats:
            count = together[seat.berth.memory_pool]
            shares = (pool.memory * min(count / in_pool[pool.name], 1) for pool in seat.berth.pools if pool.memory)
            seat.machine = replace(seat.machine, memory=int(USABLE_SHARE * min(shares)))

    def _in_pool(self) -> Counter[str]:
        return Counter(name for seat in self.seats for name in {pool.name for pool in seat.berth.pools})


def _has_room(pool: ResourcePool, seats: int) -> bool:
    has_a_core = not pool.cores or seats < pool.cores
    return has_a_core and (not pool.memory or seats < most_workers(int(USABLE_SHARE * pool.memory)))
