"""A category's labels in new rows, spelled as they were in training."""

import re
from collections import Counter
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.analysis.wording import count
from tierbench.datasets.cells import NO_VALUE, Cells, label_key
from tierbench.datasets.schema import Column

NUMERAL = re.compile(r"-?[0-9]{1,40}([.,][0-9]{1,40})?(e[-+]?[0-9]{1,2})?")


class Levels:
    def __init__(self, column: Column, known: pa.ChunkedArray) -> None:
        self._column = column
        self._known = known.chunk(0).dictionary.cast(pa.large_string())
        self._unknown_cells, self._example = 0, ""

    def read(self, written: pa.ChunkedArray) -> pa.Array:
        cells = Cells.of(written, self._column.markers)
        foreign = pc.invert(pc.is_in(cells.values, self._known))
        respelled = pa.array(map(self._respell, cells.values.filter(foreign).to_pylist()), pa.large_string())
        labels = pc.replace_with_mask(cells.values, foreign, respelled)
        unknown = np.array(pc.and_not(labels.is_valid(), pc.is_in(labels, self._known)), dtype=bool)
        if unknown.any():
            self._unknown_cells += cells.rows(unknown)
            self._example = self._example or labels[int(unknown.argmax())].as_py()[:40]
        return cells.spread(labels).dictionary_encode()

    def note(self) -> str | None:
        if not self._unknown_cells:
            return None
        cells = count(self._unknown_cells, "cell")
        return f"In {self._column.name!r}, {cells} had a level that the study never saw, such as {self._example!r}."

    def _respell(self, label: str) -> str | None:
        usual = self._column.spellings.get(label_key(label)) or self._by_key.get(_key(label))
        return usual or (None if re.match(NO_VALUE, label) else label)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        """The levels that no other is like."""
        labels = self._known.to_pylist()
        keys = list(map(_key, labels))
        uses = Counter(keys)
        return {key: label for key, label in zip(keys, labels, strict=True) if uses[key] == 1}


def _key(label: str) -> str:
    """What is left of a label when another program has changed its case, or saved 007 as a number."""
    key = label_key(label)
    return str(Decimal(key.replace(",", ".")).as_integer_ratio()) if NUMERAL.fullmatch(key) else key
