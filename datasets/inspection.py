"""A report of how a source is read, which stores no table and stops at no leak."""

from dataclasses import dataclass

from tierbench.datasets.assemble import assemble, suggestions
from tierbench.datasets.cards import Card, Size, Task
from tierbench.datasets.errors import DataError
from tierbench.datasets.prepare import preparing, size_class
from tierbench.datasets.progress import Progress
from tierbench.datasets.reading import Reading, read
from tierbench.datasets.schema import Column
from tierbench.datasets.sources import card_files


@dataclass(frozen=True)
class Inspection:
    """`rows` counts the source's data rows, with or without a target."""

    rows: int
    task: Task | None
    size: Size
    columns: tuple[Column, ...]
    notes: tuple[str, ...]


def inspect_card(card: Card, seed: int = 0, progress: Progress | None = None) -> Inspection:
    with preparing(card, progress):
        reading = read(card, card_files(card))
        task = reading.target.task if reading.target else None
        notes = (*reading.notes, *(_study_notes(reading, seed) if task else suggestions(reading)))
    return Inspection(reading.rows, task, size_class(card, reading.text_bytes), reading.columns, notes)


def _study_notes(reading: Reading, seed: int) -> tuple[str, ...]:
    try:
        assembly = assemble(reading, seed)
    except DataError as error:
        return (f"A run would stop. {error}",)
    return (*assembly.notes, f"A run would stop. {assembly.leak}") if assembly.leak else assembly.notes
