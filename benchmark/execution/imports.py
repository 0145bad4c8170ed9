"""What plugin files import, so that it can go with them to another machine."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# How `register` takes an algorithm that is imported on use.
MODULE_AND_CLASS = re.compile(r"(\w+)[\w.]*:\w+")


@dataclass(frozen=True)
class Imports:
    """The plugin files with the user's modules beside them, and the names of all other modules."""

    files: list[Path]
    libraries: list[str]


def imports_of(plugins: Iterable[str]) -> Imports:
    waiting = [(Path(plugin), Path(plugin).parent) for plugin in plugins]
    files, libraries = set(), set()
    while waiting:
        path, folder = waiting.pop()
        if path not in files:
            files.add(path)
            for name in _imported(path):
                beside = [each for each in (folder / f"{name}.py", *(folder / name).rglob("*.py")) if each.is_file()]
                waiting += [(each, folder) for each in beside]
                libraries.add(name)
    return Imports(sorted(files), sorted(libraries))


def _imported(path: Path) -> Iterator[str]:
    """Top-level names, also of what is imported inside functions."""
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import(names=names):
                    yield from (each.name.partition(".")[0] for each in names)
                case ast.ImportFrom(module=str(module), level=0):
                    yield module.partition(".")[0]
                case ast.Constant(value=str(text)) if found := MODULE_AND_CLASS.fullmatch(text):
                    yield found[1]
