"""Finding algorithms in installed packages and in plugin files."""

import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from tierbench.algorithms.errors import PluginError
from tierbench.algorithms.registry import PROCESS_REGISTRY, Registry, receiving

ENTRY_POINTS = "tierbench.algorithms"


def load_registry(plugin_files: Iterable[Path] = ()) -> Registry:
    """The algorithms that are built in, installed, registered from Python, or in these files."""
    _load_installed()
    registry = replace(PROCESS_REGISTRY, tiers=list(PROCESS_REGISTRY.tiers), entries=dict(PROCESS_REGISTRY.entries))
    for path in plugin_files:
        if not path.is_file():
            raise PluginError(f"There is no plugin file {path}.")
        # Last on the path, so that a plugin finds the modules beside it and none of them hides a library.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        with _loading(registry, str(path)):
            runpy.run_path(str(path), run_name="tierbench_plugin")
    return registry


@cache
def _load_installed() -> None:
    for point in entry_points(group=ENTRY_POINTS):
        with _loading(PROCESS_REGISTRY, point.value):
            if callable(loaded := point.load()):
                loaded()


@contextmanager
def _loading(registry: Registry, origin: str) -> Iterator[None]:
    token = receiving.set(replace(registry, origin=origin))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == origin]
        where = f" at line {lines[-1]}" if lines else ""
        kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
        raise PluginError(f"The plugin {origin} failed{where}: {kind}{' '.join(str(error).split())}") from error
    finally:
        receiving.reset(token)
