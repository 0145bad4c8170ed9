"""Matching the cells of new rows to the levels that a category had in training."""

import re
from collections import Counter
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.columns.cells import NO_VALUE, Cells, label_key, truth_of
from tierbench.datasets.columns.profile import ColumnProfile
from tierbench.datasets.columns.schema import ColumnSchema

NUMERAL = re.compile(r"-?[0-9]{1,40}([.,][0-9]{1,40})?(e[-+]?[0-9]{1,2})?")
# Where a category has fewer training rows than this for each level, new levels are to be expected.
MIN_ROWS_PER_LEVEL = 3


class LevelMatcher:
    """A reader of one category's new cells, which spells each as the training level that it stands for."""

    def __init__(self, column: ColumnSchema, training: ColumnProfile) -> None:
        self._column, self.levels = column, training.levels
        self.expects_new_levels = training.filled < MIN_ROWS_PER_LEVEL * len(self.levels)

    def read(self, written: pa.ChunkedArray) -> tuple[pa.Array, int, str]:
        """Return the levels, how many cells have one that training never saw, and the first of those."""
        if written.type == self.levels.type and not self._column.markers:
            codes = pc.index_in(written, self.levels)
            if codes.null_count == written.null_count:  # Every cell is written as a level is.
                return pa.DictionaryArray.from_arrays(codes.combine_chunks(), self.levels), 0, ""
        cells = Cells.of(written, self._column.markers)
        unmatched = pc.invert(pc.is_in(cells.values, self.levels))
        respelled = pa.array(map(self._respell, cells.values.filter(unmatched).to_pylist()), pa.large_string())
        labels = pc.replace_with_mask(cells.values, unmatched, respelled)
        unknown = np.array(pc.and_not(labels.is_valid(), pc.is_in(labels, self.levels)), dtype=bool)
        example = repr(labels[int(unknown.argmax())].as_py()[:40]) if unknown.any() else ""
        return cells.expand(labels).dictionary_encode(), cells.rows(unknown), example

    def _respell(self, label: str) -> str | None:
        usual = self._column.spellings.get(label_key(label)) or self._by_key.get(_loose_key(label))
        return usual or self._by_truth.get(truth_of(label)) or (None if re.match(NO_VALUE, label) else label)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        """The training levels by their loose keys, without those that share one."""
        labels = self.levels.to_pylist()
        keys = list(map(_loose_key, labels))
        uses = Counter(keys)
        return {key: label for key, label in zip(keys, labels, strict=True) if uses[key] == 1}

    @cached_property
    def _by_truth(self) -> dict[bool | None, str]:
        """The training levels for yes and for no, if there is one of each."""
        found = [(truth_of(label), label) for label in self._by_key.values() if truth_of(label) is not None]
        return dict(found) if len(found) == len(dict(found)) == 2 else {}


def _loose_key(label: str) -> str:
    """Return what is left of a label when another program has changed its case, or saved 007 as a number."""
    key = label_key(label)
    return str(Decimal(key.replace(",", ".")).as_integer_ratio()) if NUMERAL.fullmatch(key) else key
