"""What goes wrong with data, and how to say it."""

from typing import Literal

from tierbench.errors import TierbenchError


class DataError(TierbenchError):
    """A source, a card or a column that cannot be used as given. The message is one line, for the user."""


class AmbiguousError(DataError):
    """A column that can be read in more than one way. `fix` is an option that settles it, with its value."""

    def __init__(self, message: str, fix: tuple[str, str], kind: Literal["number", "date"] = "number") -> None:
        super().__init__(message)
        self.fix, self.kind = fix, kind


class UnavailableError(DataError):
    """A source that is not available now, or on this machine. A suite goes on without it."""


class RulesError(UnavailableError):
    """A Kaggle competition whose rules must first be accepted, at `link`."""

    def __init__(self, message: str, link: str = "") -> None:
        super().__init__(message)
        self.link = link


def download_failed(source: str, error: Exception) -> UnavailableError:
    """Return the error for a broken download. It gives only the cause's type, since its text may quote a token."""
    remedy = "Check the connection and try again."
    return UnavailableError(f"The download of {source} failed or broke off ({type(error).__name__}). {remedy}")
