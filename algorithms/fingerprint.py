"""A hash of a plugin's code and parameters, which is the same in every process and every release."""

import dis
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tierbench.algorithms.errors import PluginError

# tierbench's own code counts through the pipeline's revision, and not here. These constants stand in for it, by the
# names that plugins use. Stored studies hold hashes made with them, so they never change.
SALT = bytes.fromhex("c6a11c0f059f281de980e09255e43e56a516987456cf1330078617c9fe235fe7")
STAND_INS = {
    name: stand_in
    for stand_in, names in {
        "57aad5a187866927bdc12516dddadfb9f50c7dd0d0bd376b8aa0de283da125c5": "tierbench",
        "06408cc98bee82a64140f45c44a1fcd044a8cf05d8a20dd70bb8d0cf3f7a8584": "Algorithm Scalable",
        "15cc67a0ae0df190ba61c2fb2e15f5e9626c09d4ef0ab5d16c9f3383a29b60fb": "Stepwise",
        "0be17a16c9977f91ca7ab0eec05f5036c02bf4fbb11474a38e5ac2eee61cee4d": "Range",
        "462312150818e4f9941caa424f74268bdc07261bfd27b8e6289b2fb4d0327da1": "Skip",
        "61868e9b787bb19c677b2fc1fc1ac93090f6981941ae257f3544e356818c35d2": "warming_up",
        "4a66a543c145ee88c4c419ad386fa7aa62ed3afe3aed2661cd707e20f745586b": "Estimators",
        "40264e18ba060de5856e058aed10e2dc33ad983802cf86f7dcc971f550cf55cc": "RawNumbers ScaledNumbers LinearNumbers "
        "OneHot LevelMeans CrossFittedMeans Words",
    }.items()
    for name in names.split()
}
BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__", "_abc_impl"}


def fingerprint(algorithm: object) -> str:
    """Return the hash of an algorithm: an instance, or the `module:Class` of one, which is not imported."""
    digest = sha256(SALT)
    if isinstance(algorithm, str):
        digest.update(algorithm.encode() + _module_source(algorithm.partition(":")[0]))
    else:
        for part in _describe(algorithm, {}):
            digest.update(repr(part).encode())
    return digest.hexdigest()[:32]


def _module_source(name: str) -> bytes:
    if (spec := _find_module(name)) is None or spec.origin is None:
        raise PluginError(f"There is no module {name!r} to load an algorithm from.")
    return Path(spec.origin).read_bytes()


def _find_module(name: str) -> ModuleSpec | None:
    try:
        return find_spec(name)
    except ImportError, ValueError:
        return None


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[object]:
    """Yield what a value is made of, less what varies between runs: addresses, paths, lines and the order of sets."""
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
        yield from _describe(_components(value), seen)


def _components(value: Any) -> object:
    if isinstance(value, ModuleType):
        own = {} if is_installed(value.__name__) else vars(value)
        definitions = [each for name, each in own.items() if not name.startswith("__")]
        return value.__name__, _library_hash(value.__name__, value.__name__), definitions
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, type | FunctionType) and is_installed(value.__module__):
        return value.__qualname__, _library_hash(value.__module__, value.__qualname__)
    if isinstance(value, type):
        return value.__bases__, {name: part for name, part in vars(value).items() if name not in BOOKKEEPING}
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, _referenced(value), cells
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
        return value.__wrapped__
    try:
        reduced = value.__reduce_ex__(4)
    except TypeError, ValueError:
        return type(value).__qualname__
    return reduced if isinstance(reduced, str) else reduced[:3]


def _referenced(function: FunctionType) -> list[object]:
    """Return the globals that a function reads, and the user's own modules that it imports."""
    referenced: list[object] = []
    for step in _instructions(function.__code__):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            referenced.append(function.__globals__.get(step.argval))
        elif step.opname == "IMPORT_NAME" and not is_installed(step.argval) and _find_module(step.argval):
            referenced.append(import_module(step.argval))
    return referenced


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def is_installed(module_name: str) -> bool:
    """Return whether a module is a library's, which is hashed by its file. The user's code is followed instead."""
    top = str(module_name).partition(".")[0]
    if top == "tierbench" or top in sys.stdlib_module_names:
        return True
    spec = _find_module(top) if top != "__main__" else None
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(part in ("site-packages", "dist-packages") for place in places for part in Path(place).parts)


def _library_hash(module_name: str, name: str) -> str:
    if module_name.partition(".")[0] == "tierbench":
        return STAND_INS.get(name, "")
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    hashed = file.endswith(".py") and module_name.partition(".")[0] not in sys.stdlib_module_names
    return sha256(Path(file).read_bytes()).hexdigest() if hashed and is_installed(module_name) else ""
