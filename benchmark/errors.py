"""The one exception that users of tierbench need to catch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

RETRY = "Fix that and run the same command again."


class TierbenchError(ValueError):
    """Bad input, or a folder or installation that cannot be used. The message is one line that names the cause."""


def require(package: str, purpose: str) -> None:
    """Raise an error that gives the install command, if an optional package is missing."""
    if find_spec(package) is None:
        raise TierbenchError(f"{purpose} needs {package}. Install it with: pip install {package}")


@contextmanager
def user_errors() -> Iterator[None]:
    """Turn disk errors, and names that are not Unicode, into `TierbenchError`."""
    try:
        yield
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        raise TierbenchError(f"{error.strerror or error}{where}. {RETRY}") from error
    except UnicodeEncodeError as error:
        before, after = error.object[: error.start], error.object[error.start :]
        name = re.split(r"[\n\"'/]", before)[-1] + re.split(r"[\n\"'/]", after)[0]
        shown = re.sub("[\ud800-\udfff]", lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", name)
        raise TierbenchError(f"The name {shown} is not valid {error.encoding.upper()} text. Rename it.") from error
