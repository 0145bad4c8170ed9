"""What goes wrong with data, and how to say it."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_NAMES_LISTED = 12


class DataError(ValueError):
    """A source, a card or a column that cannot be used as given. The message is one line, for the user."""


def unknown_name(what: str, name: str, valid: Iterable[str]) -> str:
    """A message for a name that does not exist, with the nearest one that does."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"There is no {what} {name!r}. Did you mean {by_folded[nearest[0]]!r}?"
    listed = ", ".join(map(repr, list(by_folded.values())[:MOST_NAMES_LISTED]))
    more = f" and {len(by_folded) - MOST_NAMES_LISTED} more" if len(by_folded) > MOST_NAMES_LISTED else ""
    return f"There is no {what} {name!r}. Choose from {listed}{more}."
