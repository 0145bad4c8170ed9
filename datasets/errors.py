"""What goes wrong with data, and how to say it."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

from tierbench.errors import TierbenchError

MOST_NAMES_LISTED = 12


class DataError(TierbenchError):
    """A source, a card or a column that cannot be used as given. The message is one line, for the user."""


class AmbiguousError(DataError):
    """A column that can be read in more than one way. The message names the option that settles it."""

    def __init__(self, message: str, kind: Literal["number", "date"] = "number") -> None:
        super().__init__(message)
        self.kind = kind


class UnavailableError(DataError):
    """A source that cannot be had now, or on this machine. A suite goes on without it."""


class RulesError(UnavailableError):
    """A Kaggle competition whose rules must first be accepted, at `link`."""

    def __init__(self, message: str, link: str = "") -> None:
        super().__init__(message)
        self.link = link


def listed(names: Iterable[str]) -> str:
    """Names in quotes, cut short when there are many."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - MOST_NAMES_LISTED} more" if len(quoted) > MOST_NAMES_LISTED else ""
    return ", ".join(quoted[:MOST_NAMES_LISTED]) + more


def first_line(error: BaseException) -> str:
    """What a library had to say, fit for a one-line message."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def unknown_name(what: str, name: str, valid: Iterable[str]) -> str:
    """A message for a name that does not exist, with the nearest one that does."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"There is no {what} {name!r}. Did you mean {by_folded[nearest[0]]!r}?"
    return f"There is no {what} {name!r}. Choose from {listed(by_folded.values())}."
