"""Which of a cluster's workers may run jobs, and how many each."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from tierbench.datasets.errors import first_line
from tierbench.errors import TierbenchError
from tierbench.execution.cluster_worker import Machine, describe_machine
from tierbench.execution.needs import most_workers


@dataclass(frozen=True, eq=False)
class Seat:
    """Room for one job at a time on a Dask worker."""

    address: str
    host: str
    machine: Machine
    name: str = field(default_factory=lambda: uuid4().hex)


@dataclass
class Seating:
    """Keeps `seats` true to the workers that the scheduler has. `machine` is the type of the first that was seated."""

    client: Any
    most: int | None
    mix_machines: bool
    seats: list[Seat] = field(default_factory=list)
    machine: str = ""
    _fit: dict[str, Machine] = field(default_factory=dict)
    _unfit: set[str] = field(default_factory=set)

    def update(self) -> list[str]:
        """Returns the reasons for which any new workers are not used."""
        present = self.client.scheduler_info(n_workers=-1)["workers"]
        self.seats = [seat for seat in self.seats if seat.address in present]
        self._fit = {address: machine for address, machine in self._fit.items() if address in present}
        new = sorted(present.keys() - self._fit.keys() - self._unfit)
        answers = self.client.run(describe_machine, workers=new, on_error="return") if new else {}
        refusals = []
        for address, answer in sorted(answers.items()):
            if isinstance(answer, OSError):
                continue  # It may be starting, or dying.
            if reason := self._objection(answer):
                self._unfit.add(address)
                refusals.append(f"The worker at {address} {reason}.")
            else:
                self._fit[address], self.machine = answer, self.machine or answer.type
        self._fill(present)
        return refusals

    def require_all(self) -> None:
        if refusals := self.update():
            raise TierbenchError(refusals[0])
        if not self.seats:
            raise TierbenchError("The scheduler has no workers. Start them, and run the same command again.")

    def neighbours(self, seat: Seat) -> list[Seat]:
        return [each for each in self.seats if each.host == seat.host]

    def _objection(self, theirs: Machine | Exception) -> str | None:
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
        """Workers take turns, and those on one host share its physical cores."""
        on_worker, on_host = Counter(seat.address for seat in self.seats), Counter(seat.host for seat in self.seats)
        for turn in range(max((present[address]["nthreads"] for address in self._fit), default=0)):
            for address, machine in self._fit.items():
                host, room = present[address]["host"], min(machine.cores, most_workers(machine.memory))
                has_a_thread = on_worker[address] <= turn < present[address]["nthreads"]
                if has_a_thread and on_host[host] < room and len(self.seats) != self.most:
                    self.seats.append(Seat(address, host, machine))
                    on_worker[address] += 1
                    on_host[host] += 1
