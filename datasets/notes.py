"""What the user is told about a dataset."""

from dataclasses import dataclass
from enum import StrEnum


class NoteKind(StrEnum):
    """What a note is about. Studies store these values."""

    READING = "reading"  # how the table was read, where there is nothing to decide
    SPLIT = "split"
    COPIES = "copies"  # duplicate rows are kept on one side of every split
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
