"""From a card to a typed table in the cache. Content that was prepared before is not read again."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tierbench.datasets.cards import SIZE_BOUNDS, SIZES, SYNTHETIC, Card, Size, Task
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.errors import DataError, UnavailableError
from tierbench.datasets.notes import Note, caution
from tierbench.datasets.progress import Progress, reporting_to
from tierbench.datasets.sources.locate import card_files
from tierbench.datasets.sources.lookup import catalogue
from tierbench.datasets.storage.cache import (
    cache_folder,
    file_hash,
    publishing,
    remove_abandoned,
    table_path,
    using_cache,
)
from tierbench.datasets.table.build import build_table, suggestions
from tierbench.datasets.table.parse import ParsedTable, parse_table


@dataclass(frozen=True)
class Dataset:
    """A prepared dataset. `notes` are sentences about how it was read, for the user and the report.

    `columns` is its schema, by which new rows are typed.
    """

    card: Card
    content_hash: str
    task: Task
    classes: tuple[str, ...]
    size: Size
    rows: int
    n_features: int
    notes: tuple[Note, ...] = ()
    columns: tuple[ColumnSchema, ...] = ()


def prepare(
    card: Card, seed: int, size_bounds: tuple[int, int] = SIZE_BOUNDS, progress: Progress | None = None
) -> Dataset:
    """`progress` is told each step's name and the share of it that is done, on the calling thread."""
    try:
        with preparing(card, progress):
            return _recall_or_build(card, seed, size_bounds)
    except DataError as error:
        # What Kaggle serves can change under a card that we ship. That is no fault of the user's, and stops no suite.
        if (
            card.source.startswith("kaggle:")
            and card in catalogue().values()
            and not isinstance(error, UnavailableError)
        ):
            raise UnavailableError(f"What Kaggle served does not fit the card. {error}") from None
        raise


def _recall_or_build(card: Card, seed: int, size_bounds: tuple[int, int]) -> Dataset:
    files = card_files(card)
    record = cache_folder() / "prepared" / f"{_key(card, files, seed, size_bounds)}.json"
    with suppress(FileNotFoundError, ValidationError):
        dataset = _stored_form().validate_json(record.read_bytes())
        if table_path(dataset.content_hash).exists():
            return replace(dataset, card=card)
    from tierbench.datasets.storage.chunks import release_memory

    dataset = _build(card, files, seed, size_bounds)
    release_memory()
    with publishing(record) as partial:
        partial.write_bytes(_stored_form().dump_json(dataset))
    return dataset


def size_class(card: Card, text_bytes: int, bounds: tuple[int, int] = SIZE_BOUNDS) -> Size:
    """A card may read only part of its source, so its own word holds, unless the study has moved the bounds."""
    if card.size and tuple(bounds) == SIZE_BOUNDS:
        return card.size
    return SIZES[sum(text_bytes >= bound for bound in bounds)]


@contextmanager
def preparing(card: Card, progress: Progress | None) -> Iterator[None]:
    try:
        with using_cache(), reporting_to(progress):
            remove_abandoned()
            yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise DataError(f"{card.name} cannot be prepared: {error.strerror or error}{where}.") from None


def _build(card: Card, files: dict[str, list[Path]], seed: int, size_bounds: tuple[int, int]) -> Dataset:
    from tierbench.datasets.storage.typed_table import save_table
    from tierbench.datasets.table.build import build_table
    from tierbench.datasets.table.parse import parse_table

    reading = parse_table(card, files)
    assembly = build_table(reading, seed)
    if assembly.leak:
        raise DataError(f"{card.name}: {assembly.leak}")
    return Dataset(
        card=card,
        content_hash=save_table(assembly.table),
        task=assembly.target.task,
        classes=assembly.target.classes,
        size=size_class(card, reading.text_bytes, size_bounds),
        rows=len(assembly.target.rows),
        n_features=assembly.table.features.num_columns,
        notes=(*reading.notes, *assembly.notes),
        columns=reading.columns,
    )


def _key(card: Card, files: dict[str, list[Path]], seed: int, size_bounds: tuple[int, int]) -> str:
    """Everything that preparation depends on: the files, the card, the settings, and this package's own code."""
    # A partition's folder names hold values.
    content = [(file_hash(path), path.parent if len(paths) > 1 else "") for paths in files.values() for path in paths]
    fields = replace(card, name="", source="", description="", credit="", suites=())
    recipe = card.source if card.source.startswith(SYNTHETIC) else ""
    return sha256(repr((content, recipe, fields, seed, tuple(size_bounds), _code_hashes())).encode()).hexdigest()[:32]


@cache
def _code_hashes() -> list[str]:
    return [file_hash(path) for path in sorted(Path(__file__).parent.rglob("*.py"))]


@cache
def _stored_form() -> TypeAdapter[Dataset]:
    return TypeAdapter(Dataset)


@dataclass(frozen=True)
class Inspection:
    """`rows` counts the source's data rows, with or without a target."""

    rows: int
    task: Task | None
    size: Size
    columns: tuple[ColumnSchema, ...]
    notes: tuple[Note, ...]


def inspect_card(card: Card, seed: int = 0, progress: Progress | None = None) -> Inspection:
    with preparing(card, progress):
        reading = parse_table(card, card_files(card))
        task = reading.target.task if reading.target else None
        notes = (*reading.notes, *(_study_notes(reading, seed) if task else suggestions(reading)))
    return Inspection(reading.rows, task, size_class(card, reading.text_bytes), reading.columns, notes)


def _study_notes(reading: ParsedTable, seed: int) -> tuple[Note, ...]:
    try:
        assembly = build_table(reading, seed)
    except DataError as error:
        return (caution(f"A run would stop. {error}"),)
    return (*assembly.notes, caution(f"A run would stop. {assembly.leak}")) if assembly.leak else assembly.notes
