"""Sending a plugin to another process or machine: its pickle, and the files and libraries that it imports."""

import ast
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from tierbench.algorithms.builtin import AlgorithmEntry
from tierbench.algorithms.fingerprint import is_installed
from tierbench.errors import TierbenchError

# How `register` takes an algorithm that is imported on use.
MODULE_AND_CLASS = re.compile(r"(\w+)[\w.]*:\w+")


def pickled(entry: AlgorithmEntry) -> bytes:
    stream = io.BytesIO()
    try:
        _Pickler(stream).dump(entry)
    except Exception as error:
        raise TierbenchError(f"{entry.name!r} cannot be sent to a worker process: {error}.") from error
    return stream.getvalue()


@dataclass(frozen=True)
class PluginImports:
    """The plugin files with the user's modules beside them, and the names of all other modules."""

    files: list[Path]
    libraries: list[str]


def imports_of(plugins: Iterable[str]) -> PluginImports:
    """Return what the plugin files import, directly or through the user's modules."""
    waiting = [(Path(plugin), Path(plugin).parent) for plugin in plugins]
    files, libraries = set(), set()
    while waiting:
        path, folder = waiting.pop()
        if path not in files:
            files.add(path)
            for name in _imported_names(path):
                beside = [each for each in (folder / f"{name}.py", *(folder / name).rglob("*.py")) if each.is_file()]
                waiting += [(each, folder) for each in beside]
                libraries.add(name)
    return PluginImports(sorted(files), sorted(libraries))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that also sends functools' caches from a plugin file or a notebook. They arrive empty."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, type(lru_cache(len))) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _imported_names(path: Path) -> Iterator[str]:
    """Yield the top-level name of each module that a file imports, including inside functions."""
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import(names=names):
                    yield from (each.name.partition(".")[0] for each in names)
                case ast.ImportFrom(module=str(module), level=0):
                    yield module.partition(".")[0]
                case ast.Constant(value=str(text)) if parts := MODULE_AND_CLASS.fullmatch(text):
                    yield parts[1]
