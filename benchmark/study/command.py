"""What a command asks for."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from tierbench.algorithms.registry import Registry, load_registry
from tierbench.datasets.cards import SIZES, Card, column_kinds
from tierbench.datasets.sources import lookup
from tierbench.errors import TierbenchError
from tierbench.execution.dask.connect import Scheduler
from tierbench.study.resume import ResumePolicy
from tierbench.study.settings import TASKS, Settings
from tierbench.utils.formatting import first_line, unknown_name

# An option that repeats is named in the singular, and its setting in the plural.
PLURALS = {"tier": "tiers", "algorithm": "algorithms", "plugin": "plugins"}

DEFAULT_SUITE = "quick"


@dataclass(frozen=True)
class StudyRequest:
    """A study, its folder, how many jobs at a time, and where."""

    settings: Settings
    registry: Registry
    resuming: ResumePolicy
    workers: int | None
    scheduler: Scheduler | None


def request_of(data: Sequence[Any], **arguments: Any) -> StudyRequest:
    """Takes the arguments of `tierbench.run`. Any that no other part takes is a field of the datasets' cards."""
    given = {PLURALS.get(name, name): value for name, value in arguments.items() if value is not None}

    def take(names: set[str]) -> dict[str, Any]:
        return {name: given.pop(name) for name in names & given.keys()}

    study, out, jobs, address = (given.pop(name, None) for name in ("study", "out", "jobs", "scheduler"))
    certificates = take({each.name for each in fields(Scheduler)} - {"address"})
    allowed = take({each.name for each in fields(ResumePolicy)} - {"folder", "has_study_file"})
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
    return StudyRequest(
        settings, registry, ResumePolicy(folder, **allowed, has_study_file=bool(study)), jobs, scheduler
    )


def resolve(
    data: Sequence[Any], options: Mapping[str, Any], reading: Mapping[str, Any], study_file: Path | None
) -> tuple[Settings, Registry]:
    """Lay `options` and `data` over the study file. `reading` overrides the fields of every dataset's card."""
    base = study_file.resolve().parent if study_file else Path.cwd()
    fields = _read_study_file(study_file) if study_file else {}
    given = dict(options)
    if data or "suite" in given:
        fields.pop("datasets", None)
        fields.pop("suite", None)
    if "repeats" in given:
        fields.pop("repeat_limits", None)
    if "tiers" in given or "algorithms" in given:
        fields.pop("tiers", None)
        fields.pop("algorithms", None)
    plugins = [
        *(base / Path(path).expanduser() for path in _names(fields.get("plugins", ()))),
        *(Path(path).expanduser() for path in _names(given.get("plugins", ()))),
    ]
    fields |= given | {"plugins": list(dict.fromkeys(str(path.resolve()) for path in plugins))}
    fields["only"] = [_known("task or size", name, TASKS + SIZES) for name in _names(fields.get("only", ()))]
    fields["ensemble"] = list(dict.fromkeys(_names(fields.get("ensemble", ()))))
    if "trials" in given and fields.get("tuner", "grid") == "grid":
        raise TierbenchError("The grid tries every candidate, so --trials needs another --tuner.")
    if "variance" in given and fields.get("features") != "pca":
        raise TierbenchError("--variance needs --features pca.")

    registry = load_registry(map(Path, fields["plugins"]))
    fields["algorithms"] = _select(registry, _names(fields.pop("tiers", ())), _names(fields.get("algorithms", ())))

    listed = [*_flatten(data), *(_listed_card(entry, base) for entry in _as_list(fields.get("datasets", ())))]
    suite = fields.pop("suite", None if listed else DEFAULT_SUITE)
    chosen = _distinct(lookup.find_card(each, **reading) for each in [*listed, *(lookup.suite(suite) if suite else ())])
    name = study_file.stem if study_file else suite or "+".join(card.name for card in chosen)
    settings = _validate({"name": name} | fields | {"datasets": chosen})
    # A path that study.toml cannot hold must stop the command before it writes anything.
    tomli_w.dumps(settings.fields()).encode()
    # A file's limits may name datasets that the command has left out.
    if "repeat_limits" in given or not (data or "suite" in given):
        for limited in settings.repeat_limits:
            _known("dataset", limited, [card.name for card in chosen])
    return settings, registry


def _read_study_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise TierbenchError(f"The study file {path} cannot be read: {first_line(error)}.") from None


def _flatten(data: Iterable[Any]) -> Iterator[Any]:
    for each in data:
        if isinstance(each, Mapping):
            yield from (lookup.find_card(source, name=name) for name, source in each.items())
        else:
            yield from _as_list(each)


def _listed_card(entry: object, base: Path) -> Card | str | Path:
    if isinstance(entry, dict):
        return lookup.card_from({"name": Path(str(entry.get("source"))).stem} | entry, base)
    return base / str(entry) if (base / str(entry)).exists() else str(entry)


def _select(registry: Registry, tiers: list[str], algorithms: list[str]) -> list[str]:
    tiers = [_known("tier", tier, ["all", *registry.tiers]) for tier in tiers or ([] if algorithms else ["all"])]
    algorithms = [_known("algorithm", name, registry.entries) for name in algorithms]
    chosen = [
        each.name
        for each in registry.ordered()
        if each.name in algorithms or ({"all", each.tier} & set(tiers) and not each.on_request)
    ]
    if not chosen:
        raise TierbenchError(f"The tier {tiers[0]!r} has no algorithms.")
    return chosen


def _distinct(found: Iterable[Card]) -> list[Card]:
    """Each card once, with a number after a name that is taken, as when two files are both train.csv."""
    named: dict[str, Card] = {}
    for card in found:
        names = (card.name, *(f"{card.name}_{number}" for number in range(2, len(named) + 2)))
        named[next(name for name in names if named.get(name, card) == card)] = card
    return [card.model_copy(update={"name": name}) for name, card in named.items()]


def _validate(fields: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            raise TierbenchError(unknown_name("setting", name, [*Settings.model_fields, "suite", "tiers"])) from None
        reason = fault["msg"].removeprefix("Value error, ")
        raise TierbenchError(f"{name.replace('_', ' ').capitalize()} cannot be {fields[name]!r}: {reason}.") from None


def _known(what: str, name: str, valid: Iterable[str]) -> str:
    if name not in valid:
        raise TierbenchError(unknown_name(what, name, valid))
    return name


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set) else [value]


def _names(value: object) -> list[str]:
    return [str(each) for each in _as_list(value)]
