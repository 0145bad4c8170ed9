"""A hash of an algorithm's code and parameters, which is the same in every process."""

import dis
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from hashlib import sha256
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tierbench.algorithms.errors import PluginError

PACKAGE = Path(__file__).parent
OWN_PREFIX = "tierbench.algorithms."
OWN_IMPORT = re.compile(r"from tierbench\.algorithms(?:\.| import )([\w.]+)")
# What every algorithm's result passes through, with all that it imports.
PIPELINE = f"{OWN_PREFIX}training"
BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__", "_abc_impl"}


def fingerprint(algorithm: object) -> str:
    """`algorithm` is an instance, or the `module:Class` of one, which is not imported."""
    digest = sha256(_module_source(PIPELINE))
    if isinstance(algorithm, str):
        digest.update(algorithm.encode() + _module_source(algorithm.partition(":")[0]))
    else:
        for part in _describe(algorithm, {}):
            digest.update(repr(part).encode())
    return digest.hexdigest()[:32]


@cache
def _module_source(name: str) -> bytes:
    """A module's file, or for tierbench's own, a hash of it and of those beside it that it imports."""
    if not name.startswith(OWN_PREFIX):
        if (spec := _find(name)) is None or spec.origin is None:
            raise PluginError(f"There is no module {name!r} to load an algorithm from.")
        return Path(spec.origin).read_bytes()
    source = PACKAGE.joinpath(*name.removeprefix(OWN_PREFIX).split(".")).with_suffix(".py").read_bytes()
    imports = [OWN_PREFIX + module for module in OWN_IMPORT.findall(source.decode())]
    return sha256(source + b"".join(map(_module_source, imports))).digest()


def _find(name: str) -> ModuleSpec | None:
    try:
        return find_spec(name)
    except (ImportError, ValueError):
        return None


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[object]:
    """What a value is made of, less what varies between runs: addresses, paths, line numbers and the order of sets."""
    if value is None or isinstance(value, bool | int | float | complex | str | bytes):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        yield len(value)
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _describe(item, seen)
    elif isinstance(value, set | frozenset):
        yield sorted(repr(list(_describe(item, dict(seen)))) for item in value)
    elif id(value) not in seen:
        seen[id(value)] = value
        yield from _describe(_parts(value), seen)


def _parts(value: Any) -> object:
    if isinstance(value, ModuleType):
        return value.__name__, _file_of(value.__name__), _own_definitions(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, type | FunctionType) and is_installed(value.__module__):
        return value.__qualname__, _file_of(value.__module__)
    if isinstance(value, type):
        return value.__bases__, {name: part for name, part in vars(value).items() if name not in BOOKKEEPING}
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, _reached(value), cells
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
        return value.__wrapped__
    try:
        recipe = value.__reduce_ex__(4)
    except (TypeError, ValueError):
        return type(value).__qualname__
    return recipe if isinstance(recipe, str) else recipe[:3]


def _reached(function: FunctionType) -> list[object]:
    """The globals that a function reads, and the user's own modules that it imports."""
    reached: list[object] = []
    for step in _instructions(function.__code__):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            reached.append(function.__globals__.get(step.argval))
        elif step.opname == "IMPORT_NAME" and not is_installed(step.argval) and _find(step.argval):
            reached.append(import_module(step.argval))
    return reached


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _own_definitions(module: ModuleType) -> list[object]:
    if is_installed(module.__name__):
        return []
    return [value for name, value in vars(module).items() if not name.startswith("__")]


def is_installed(module_name: str) -> bool:
    """Libraries are summed up by a file's hash. The user's own code is followed wherever it leads."""
    top = str(module_name).partition(".")[0]
    if top == "tierbench" or top in sys.stdlib_module_names:
        return True
    spec = _find(top) if top != "__main__" else None
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(part in ("site-packages", "dist-packages") for place in places for part in Path(place).parts)


def _file_of(module_name: str) -> str:
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    hashed = file.endswith(".py") and module_name.partition(".")[0] not in sys.stdlib_module_names
    return sha256(Path(file).read_bytes()).hexdigest() if hashed and is_installed(module_name) else ""
