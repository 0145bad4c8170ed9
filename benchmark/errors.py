"""The one exception that users of tierbench need to catch."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from tierbench.algorithms.errors import PluginError
from tierbench.analysis.errors import AnalysisError
from tierbench.datasets.errors import DataError


class TierbenchError(ValueError):
    """Bad input, or a study folder that cannot be used. The message is one line that names the cause."""


def require(package: str, purpose: str) -> None:
    """Stop with the install command if a library of one of the extras is missing."""
    if find_spec(package) is None:
        raise TierbenchError(f"{purpose} needs {package}. Install it with: pip install {package}")


@contextmanager
def user_errors() -> Iterator[None]:
    """Turn what the layers, the disk and the store raise into `TierbenchError`."""
    try:
        yield
    except (AnalysisError, DataError, PluginError) as error:
        raise TierbenchError(str(error)) from error
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        raise TierbenchError(f"{error.strerror or error}{where}. Mend that and run the same command again.") from error
    except sqlite3.DatabaseError as error:
        message = f"The study's store cannot be used: {error}. Check the disk and run the same command again."
        raise TierbenchError(message) from error
