"""The parts of a report. They hold plain text only, and each format escapes it in its own way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from tierbench.analysis.text.verdict import Verdict
from tierbench.utils.formatting import BLANK

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_UNFOLDED = 15


@dataclass(frozen=True)
class Cell:
    """A table cell. `value` is a number to align and sort by, `colour` marks a tier, and `detail` is set smaller."""

    text: str
    value: float | None = None
    detail: str = ""
    colour: str = ""
    strong: bool = False


@dataclass(frozen=True)
class Table:
    """A table, introduced by the sentence that it supports. A page shows a `folded` one on request."""

    title: str
    sentence: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    sortable: bool = False
    folded: bool = False

    @cached_property
    def name_columns(self) -> int:
        """Return how many columns it takes to name a row: the first, and the second too if the first repeats."""
        repeats = len({row[0].text for row in self.rows}) < len(self.rows)
        return 2 if repeats and len(self.header) > 2 and not self.numeric[1] else 1

    @property
    def is_long(self) -> bool:
        return len(self.rows) > _MOST_UNFOLDED

    @cached_property
    def numeric(self) -> list[bool]:
        return [any(row[place].value is not None for row in self.rows) for place in range(len(self.header))]


def data_table(title: str, sentence: str, columns: Mapping[str, Iterable[Cell]]) -> Table:
    """Return a sortable table of the columns that are not all blank, folded if it is long."""
    filled = {name: list(column) for name, column in columns.items()}
    filled = {name: column for name, column in filled.items() if any(cell.text != BLANK for cell in column)}
    rows = list(zip(*filled.values(), strict=True))
    return Table(title, sentence, list(filled), rows, sortable=True, folded=len(rows) > _MOST_UNFOLDED)


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn when it is rendered. `name` is its file name."""

    name: str
    title: str
    sentence: str
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class CodeBlock:
    text: str


Block = Table | Chart | Paragraph | Bullets | CodeBlock


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class SummaryCard:
    """A summary of one thing, such as a tier's best model: its `name`, a small `note`, and labelled `facts`."""

    name: str
    colour: str
    chosen: bool
    note: str
    facts: Sequence[Cell]


@dataclass(frozen=True)
class Document:
    """A whole page: the verdict and the cards with their `key`, and then the sections."""

    title: str
    scope: str
    verdict: Verdict
    cards: Sequence[SummaryCard]
    key: str
    sections: Sequence[Section]
    question: str = "Does a more advanced class of algorithm pay?"

    @property
    def linear_sections(self) -> list[Section]:
        """Return the sections for formats without cards, with the cards as a table in the first."""
        labels = list(dict.fromkeys(fact.detail for card in self.cards for fact in card.facts))
        rows = []
        for card in self.cards:
            facts = {fact.detail: Cell(fact.text) for fact in card.facts}
            name = Cell(card.name, detail=card.note, strong=card.chosen)
            rows.append([name, *(facts.get(label, Cell(BLANK)) for label in labels)])
        return [*sections({"The best of each tier": [Table("", self.key, ["Name", *labels], rows)]}), *self.sections]

    @property
    def charts(self) -> list[Chart]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Chart)]


def sections(parts: Mapping[str, Iterable[Block]]) -> list[Section]:
    """Return a section for each titled part that has anything to show."""
    filled = {
        title: [block for block in part if not isinstance(block, Table) or block.rows] for title, part in parts.items()
    }
    return [Section(title, blocks) for title, blocks in filled.items() if blocks]
