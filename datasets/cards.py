"""Dataset cards: where a table is, and how to read it."""

import tomllib
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from tierbench.datasets.errors import DataError, unknown_name

if TYPE_CHECKING:
    import pandas as pd

CATALOGUE = Path(__file__).parent / "catalogue"


class Card(BaseModel, frozen=True, extra="forbid"):
    name: str
    source: str
    target: str | None = None
    description: str = ""
    credit: str = ""
    task: Literal["classification", "regression"] | None = None
    positive: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()


def catalogue() -> dict[str, Card]:
    """The cards that ship with tierbench, by name."""
    return {path.stem: _read_card(path) for path in sorted(CATALOGUE.glob("*/*.toml"))}


def suite(name: str) -> list[Card]:
    cards = catalogue().values()
    if members := [card for card in cards if name in card.suites]:
        return members
    raise DataError(unknown_name("suite", name, sorted({each for card in cards for each in card.suites})))


def find_card(data: "str | Path | pd.DataFrame", **overrides: Any) -> Card:
    """The card for a file, a card file, a built-in name or a DataFrame, with some of its fields overridden."""
    if not isinstance(data, str | Path):
        from tierbench.datasets.cache import cache_folder

        content = data.to_parquet(index=False)
        path = cache_folder() / f"{sha256(content).hexdigest()[:32]}.parquet"
        path.write_bytes(content)
        card = Card(name="data", source=str(path))
    elif (path := Path(data)).is_file():
        card = _read_card(path) if path.suffix == ".toml" else Card(name=path.stem, source=str(path.resolve()))
    elif str(data) in catalogue():
        card = catalogue()[str(data)]
    else:
        raise DataError(unknown_name("file or built-in dataset", str(data), catalogue()))
    return Card.model_validate(card.model_dump() | overrides)


def _read_card(path: Path) -> Card:
    return Card.model_validate({"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8")))
