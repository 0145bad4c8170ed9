"""What goes wrong with algorithms."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from tierbench.errors import TierbenchError

OPTIONAL_LIBRARIES = ("lightgbm", "catboost")


class PluginError(TierbenchError):
    """An algorithm or tier that cannot be registered, found or used. The message is one line, for the user."""


class Skip(Exception):
    """Raise this, with the reason, from an algorithm that does not apply to the data. The job is `skipped`."""


class InstallationError(TierbenchError):
    """A library that an algorithm needs does not import. It says nothing of the algorithm, so it is never a result."""

    @classmethod
    def of(cls, algorithm: str, library: str, cause: str) -> InstallationError:
        if library in OPTIONAL_LIBRARIES and cause.startswith("ModuleNotFoundError"):
            return cls(
                f"{algorithm} needs {library}. Install it with: pip install {library}, or tierbench's extra 'boosters'."
            )
        return cls(
            f"{algorithm} needs {library}, which cannot be imported ({cause}). Install it again, or install "
            f"tierbench in a new environment. Or leave {algorithm} out, with --tier or --algorithm."
        )


@contextmanager
def checking_imports(algorithm: str) -> Iterator[None]:
    """Turn whatever is raised by an import into an `InstallationError` that names the library."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InstallationError | MemoryError) or not (library := _failed_library(error)):
            raise
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise InstallationError.of(algorithm, library, f"{type(error).__name__}: {cause}") from error


def crashed_library(log: bytes) -> str:
    """Return the innermost package that was being imported, from the stack that faulthandler printed in a crash."""
    found = re.search(rb'-packages/(\w+)[^"]*", line \d+ in <module>', log)
    return found[1].decode() if found else "a library"


def _failed_library(error: Exception) -> str | None:
    """Return the innermost package that was being imported, if any was."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    modules = [
        frame.f_globals.get("__name__")
        for frame in frames
        if (frame.f_code.co_name, frame.f_code.co_filename) == ("<module>", frame.f_globals.get("__file__"))
    ]
    if isinstance(error, ImportError):
        modules.append(error.name)
    packages = [str(module).partition(".")[0] for module in modules if module]
    libraries = [name for name in packages if name not in ("tierbench", *sys.stdlib_module_names)]
    return (libraries or packages)[-1] if packages else None
