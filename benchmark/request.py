"""What a command asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tierbench.algorithms.registry import Registry
from tierbench.datasets.cards import Card, column_kinds
from tierbench.errors import TierbenchError
from tierbench.execution.cluster_address import Scheduler
from tierbench.resolving import resolve
from tierbench.resuming import Resuming
from tierbench.settings import Settings

# An option that repeats is named in the singular, and its setting in the plural.
PLURALS = {"tier": "tiers", "algorithm": "algorithms", "plugin": "plugins"}


@dataclass(frozen=True)
class Request:
    """A study, its folder, how many jobs at a time, and where."""

    settings: Settings
    registry: Registry
    resuming: Resuming
    workers: int | None
    scheduler: Scheduler | None


def request_of(data: Sequence[Any], **arguments: Any) -> Request:
    """Takes the arguments of `tierbench.run`. Any that no other part takes is a field of the datasets' cards."""
    given = {PLURALS.get(name, name): value for name, value in arguments.items() if value is not None}

    def take(names: set[str]) -> dict[str, Any]:
        return {name: given.pop(name) for name in names & given.keys()}

    study, out, jobs, address = (given.pop(name, None) for name in ("study", "out", "jobs", "scheduler"))
    certificates = take({each.name for each in fields(Scheduler)} - {"address"})
    allowed = take({each.name for each in fields(Resuming)} - {"folder", "has_study_file"})
    options = take({"suite", "tiers", *Settings.model_fields} - {"datasets", *Card.model_fields})
    if "kind" in given:
        given["kinds"] = {**given.get("kinds", {}), **column_kinds(given.pop("kind"))}
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise TierbenchError(f"Jobs cannot be {jobs!r}: give a whole number from 1.")
    if certificates and not address:
        raise TierbenchError("Certificates are for a cluster, so they need --scheduler.")
    settings, registry = resolve(data, options, given, Path(study).expanduser() if study else None)
    folder = Path(out).expanduser() if out else Path("results", settings.folder_name)
    scheduler = Scheduler(address, **certificates) if address else None
    return Request(settings, registry, Resuming(folder, **allowed, has_study_file=bool(study)), jobs, scheduler)
