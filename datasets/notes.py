"""What the user is told about a dataset."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

SplitKind = Literal["random", "copies", "group", "time"]


class NoteKind(StrEnum):
    """What a note is about. Studies store these values."""

    READING = "reading"  # how the table was read, where there is nothing to decide
    SPLIT = "split"
    CAUTION = "caution"  # something that the user should check


@dataclass(frozen=True)
class Note:
    """A sentence or two about a dataset. Code looks at the `kind`, and only people read the `text`."""

    kind: NoteKind
    text: str


def reading_note(text: str) -> Note:
    """Return a note that only says how the table was read."""
    return Note(NoteKind.READING, text)


def caution(text: str) -> Note:
    """Return a note about something that the user should check."""
    return Note(NoteKind.CAUTION, text)


@dataclass(frozen=True)
class Split:
    """How a table's rows are divided, by which column if any, and a sentence on why."""

    kind: SplitKind
    column: str | None
    reason: str


@dataclass(frozen=True)
class Stop:
    """A reason to run no study until the user has decided.

    Attributes:
        fix: The options that remove the cause, each with its value.
        vouch: The options that say that nothing is wrong.
    """

    columns: tuple[str, ...]
    reason: str
    fix: tuple[tuple[str, str], ...] = ()
    vouch: tuple[tuple[str, str], ...] = ()


def describe_stops(stops: Sequence[Stop]) -> str:
    """Return one message with every reason, and then the options that settle them all, ready to paste."""

    def pasted(options: Iterable[tuple[str, str]]) -> str:
        return shlex.join(word for each in dict.fromkeys(options) for word in each)

    sentences = [stop.reason for stop in stops]
    if fixes := pasted(each for stop in stops for each in stop.fix):
        sentences.append(f"To settle {'this' if len(stops) == 1 else 'all this'}, add `{fixes}`.")
    if any(stop.vouch for stop in stops):
        vouches = pasted(each for stop in stops for each in stop.vouch or stop.fix)
        sentences.append(f"If the data are right, and known at prediction time, add `{vouches}` instead.")
    return " ".join(sentences)
