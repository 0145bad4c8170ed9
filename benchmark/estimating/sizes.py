"""The sizes of a study's datasets, found without downloading a whole suite."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from tierbench.datasets.cards import SYNTHETIC, Card
from tierbench.datasets.sampling.splits import MAX_SPLITS
from tierbench.datasets.sources.locate import download_folder, fetch
from tierbench.datasets.storage.cache import table_path
from tierbench.datasets.synthetic.table import Synthetic
from tierbench.runner.progress import RunDisplay
from tierbench.runner.runner import prepare_datasets
from tierbench.study.command import StudyRequest
from tierbench.study.manifest import DatasetFacts, StudyManifest
from tierbench.study.planning import manifest_of

KAGGLE_MB, OPENML_SHAPES = (
    tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8")) for name in ("kaggle.toml", "openml.toml")
)
# A table that has not been read is taken to be like this.
FEATURES, WIDTH_PER_FEATURE, BYTES_PER_CELL = 30, 6, 8
MAX_CELLS_GENERATED = 10**7


@dataclass(frozen=True)
class DatasetSizes:
    """The datasets' sizes. `sources` has each source's bytes, `tables` all tables', and `guessed` names the unread."""

    manifest: StudyManifest
    guessed: list[str]
    sources: dict[str, int]
    tables: int


def sizes_of(request: StudyRequest, display: RunDisplay) -> DatasetSizes:
    """Read the datasets into the cache, as a run would, but guess at the services' and at huge synthetic ones."""
    settings = request.settings
    cards = settings.wanted_cards
    guesses = {card.name: guess for card in cards if (guess := _guess(card))}
    readable = [card for card in cards if card.name not in guesses]
    only_readable = settings.with_values(datasets=tuple(readable))
    datasets = prepare_datasets(only_readable, request.folder, display) if readable or not guesses else []
    manifest = manifest_of(settings, datasets, request.registry)
    manifest = replace(
        manifest,
        datasets=manifest.datasets | {name: facts for name, (facts, _) in guesses.items()},
        settings=settings.with_values(only=(), datasets=(*manifest.settings.datasets, *map(settings.card, guesses))),
    )
    sources = {data.card.name: _bytes_in(fetch(data.card)) for data in datasets}
    sources |= {name: size for name, (_, size) in guesses.items()}
    tables = [table_path(data.content_hash).stat().st_size for data in datasets]
    tables += [BYTES_PER_CELL * facts.rows * facts.n_features for facts, _ in guesses.values()]
    return DatasetSizes(manifest, [*guesses], sources, sum(tables))


def _guess(card: Card) -> tuple[DatasetFacts, int] | None:
    if card.source.startswith(SYNTHETIC):
        table = Synthetic.of(card.source)
        if (cells := table.rows * table.columns) > MAX_CELLS_GENERATED:
            classes = {"binary": 2, "multiclass": table.classes, "regression": 0}[table.task]
            return _facts(card, table.rows, table.columns, classes), 2 * BYTES_PER_CELL * cells
    elif card.source in KAGGLE_MB and not download_folder(card).exists():
        table_mb, source_mb = KAGGLE_MB[card.source]
        rows = round(table_mb * 1e6 / BYTES_PER_CELL / FEATURES)
        return _facts(card, rows, FEATURES, 0 if card.task == "regression" else 2), round(source_mb * 1e6)
    elif card.source in OPENML_SHAPES and card.task and not download_folder(card).exists():
        rows, columns = OPENML_SHAPES[card.source]
        return _facts(card, rows, columns - 1, 0 if card.task == "regression" else 2), BYTES_PER_CELL * rows * columns
    return None


def _facts(card: Card, rows: int, features: int, classes: int) -> DatasetFacts:
    task, labels = "classification" if classes else "regression", list(map(str, range(classes)))
    facts = DatasetFacts(card.source, task, card.size or "", rows, labels, [], features, WIDTH_PER_FEATURE * features)
    facts = replace(facts, possible_splits=MAX_SPLITS)
    return replace(facts, split="time") if card.time_column else facts


def _bytes_in(source: Path) -> int:
    return sum(path.stat().st_size for path in (source, *source.rglob("*")) if path.is_file())
