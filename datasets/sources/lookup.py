"""Finding the card for a path, an address, a built-in name or a DataFrame."""

import re
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tierbench.datasets.cards import SCHEMES, SYNTHETIC, SYNTHETIC_TARGET, Card, parse_kinds
from tierbench.datasets.errors import DataError
from tierbench.datasets.sources.locate import fetch
from tierbench.utils.formatting import first_line, unknown_name
from tierbench.utils.options import as_names

if TYPE_CHECKING:
    import pandas as pd

CATALOGUE = Path(__file__).parents[1] / "catalogue"
SECRET_ADDRESS = re.compile(r"https?://([^/]*@|.*[?&][^=&]*(token|sig|key|secret|pass|auth|credential))", re.IGNORECASE)
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip", ".7z")
# An address stands for its card in these suites alone, so that a new card changes no command that names an address.
KNOWN_BY_ADDRESS = ("builtin", "kaggle")
SINGLE_NAMES = ("target", "positive", "time_column", "group_column")  # which a DataFrame need not have as strings


@cache
def catalogue() -> dict[str, Card]:
    """Return the cards that ship with tierbench, by name."""
    return {path.stem: _read_card(path) for path in sorted(CATALOGUE.glob("*/*.toml"))}


def suite(name: str) -> list[Card]:
    """Return the built-in cards of a suite."""
    cards = catalogue().values()
    if members := [card for card in cards if name in card.suites]:
        return members
    raise DataError(unknown_name("suite", name, sorted({each for card in cards for each in card.suites})))


def card_from(fields: dict[str, Any], base: Path) -> Card:
    """Return the card that a TOML table describes. A relative source starts from `base`."""
    card = Card.validate(fields, "card field", f" of dataset {fields.get('name', '')!r}", DataError)
    if SECRET_ADDRESS.match(card.source):
        # Studies store their cards, so an address with a secret in it gives way to the downloaded copy.
        return replace(card, source=str(fetch(card)))
    if card.source.startswith(SYNTHETIC):
        # Its rows are independent, and its best possible score is that of a random split.
        return replace(card, target=card.target or SYNTHETIC_TARGET, split=card.split or "random")
    if card.source.startswith(SCHEMES):
        return card
    return replace(card, source=str((base / Path(card.source).expanduser()).resolve()))


def find_card(data: "Card | str | Path | pd.DataFrame", **overrides: Any) -> Card:
    """Return the card for a path, an address, a built-in name or a DataFrame, with some fields overridden.

    `drop`, `keep`, `missing` and `kinds` add to the card's own, and keeping a column undoes the card's drop of it.
    """
    card = data if isinstance(data, Card) else _card_for(data)
    given = {name: str(value) if name in SINGLE_NAMES else value for name, value in Card.take(overrides).items()}
    fields = vars(card) | given | overrides
    if card.target and fields["target"].casefold() != card.target.casefold():
        fields |= {"task": given.get("task"), "positive": given.get("positive")}
    restored = {name.casefold() for field in ("keep", "target") for name in as_names(given.get(field, ()))}
    own = vars(card) | {"drop": [name for name in card.drop if name.casefold() not in restored]}
    for field in ("drop", "keep", "missing"):
        fields[field] = [*own[field], *as_names(given.get(field, ()))]
    fields["kinds"] = card.kinds | parse_kinds(given.get("kinds", {}))
    return card_from(fields, Path.cwd())


def _card_for(data: "str | Path | pd.DataFrame") -> Card:
    if not isinstance(data, str | Path):
        from tierbench.datasets.sources.frames import store_frame

        return Card(name="data", source=str(store_frame(data)))
    text, path = str(data), Path(data).expanduser()
    if text.startswith(SCHEMES):
        shipped = (card for name in KNOWN_BY_ADDRESS for card in suite(name) if card.source == text)
        return next(shipped, None) or Card(name=_name_of(text), source=text)
    if path.is_file() and path.suffix.lower() == ".toml":
        return _read_card(path)
    if not path.is_file() and text in catalogue():
        return catalogue()[text]
    if path.exists():
        return Card(name=_name_of(path.resolve().name), source=text)
    neighbours = [str(each) for each in path.parent.glob("*.*")] if path.suffix else []
    raise DataError(unknown_name("file or built-in dataset", text, neighbours or catalogue()))


def _name_of(source: str) -> str:
    if source.startswith(("openml:", SYNTHETIC)):
        return re.sub(r"[^\w.-]+", "_", source).rstrip("_")
    path = PurePosixPath(urlsplit(source).path if source.startswith(SCHEMES) else source)
    return (path.with_suffix("") if path.suffix.lower() in PACKED_SUFFIXES else path).stem or "data"


def _read_card(path: Path) -> Card:
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise DataError(f"The card {path} cannot be read: {first_line(error)}.") from None
    return card_from({"name": path.stem} | fields, path.parent)
