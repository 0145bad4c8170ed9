"""Scoring new rows, batch by batch, and writing them as a submission."""

import re
from collections import UserString
from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.analysis.spreadsheet import defuse, write_csv
from tierbench.analysis.wording import count
from tierbench.winner.drift import Drift, Reservoir, find_drift
from tierbench.winner.model import Winner
from tierbench.winner.new_cells import Typist
from tierbench.winner.new_rows import NewRows, identifiers

ROW = "row"
FEW_ROWS = 30
MOST_DRIFT_TOLD = 20
# Such as base64 gives. With no bracket, bar or space, it can neither call a function nor open a link.
SIGNED_CODE = re.compile(r"[-+][\w+/=.-]*")


class Scoring:
    """One pass over the new rows, after which `notes` and `drift` are known."""

    def __init__(self, winner: Winner, new: NewRows) -> None:
        self._winner, self._new = winner, new
        self._typist = Typist(new, winner.needs, winner.table.features)
        self._sample = Reservoir(len(new.features))
        self.inputs = new.files
        self.rows = self._defused = self._blank = 0
        name = new.identifier or ROW
        self._header = [f"{name}_" if name in winner.outputs else name, *winner.outputs]

    def frame(self) -> pd.DataFrame:
        parts = [pd.concat([ids.to_pandas(), pd.DataFrame(scores)], axis=1) for ids, scores in self._batches()]
        return pd.concat(parts, ignore_index=True).set_axis(self._header, axis=1)

    def write(self, stream: TextIO) -> None:
        batches = (
            zip(map(self._cell, ids.to_pylist()), *scores.T.tolist(), strict=True) for ids, scores in self._batches()
        )
        write_csv(stream, self._header, chain.from_iterable(batches))

    def notes(self) -> list[str]:
        notes = [*self._new.notes, *self._typist.notes()]
        if self._new.identifier is None:
            notes.append(f"No column is an identifier, so {self._header[0]!r} counts the rows from 0. --id names one.")
        if self._blank:
            notes.append(f"Scored {count(self._blank, 'row')} with no value in any of the model's columns.")
        if self._defused:
            notes.append(f"Put an apostrophe before {count(self._defused, 'identifier')} that a spreadsheet would run.")
        return notes

    def drift(self) -> list[Drift]:
        training = self._winner.model.call("tierbench.winner.refit:training_sample", self._sample.size)
        return find_drift(training.select(list(self._new.features)), self._sample.rows)

    def summary(self, drift: dict[str, str]) -> Iterator[str]:
        yield f"Scored {count(self.rows, 'row')} with {self._winner.quantity}."
        if not drift:
            few = ", though so few rows would show only a great change" if self.rows < FEW_ROWS else ""
            yield f"No column has drifted from the training data{few}."
            return
        yield f"{count(len(drift), 'column')} drifted from the training data, so the predictions may be less good:"
        names = list(drift)
        yield from (f"  {name}: {drift[name]}" for name in names[:MOST_DRIFT_TOLD])
        if rest := names[MOST_DRIFT_TOLD:]:
            yield f"  And also: {', '.join(rest)}"

    def _batches(self) -> Iterator[tuple[pa.ChunkedArray, Any]]:
        for batch in self._new.batches:
            features = self._typist.type(batch)
            self._sample.add(features)
            self._blank += reduce(pc.and_, map(pc.is_null, features.columns)).to_numpy().sum()
            scores = self._winner.model.call("tierbench.winner.refit:predict", features).reshape(len(batch), -1)
            if self._new.identifier:
                yield identifiers(batch[self._new.identifier]), scores
            else:
                yield pa.chunked_array([self.rows + np.arange(len(batch))]), scores
            self.rows += len(batch)

    def _cell(self, identifier: object) -> object:
        if not isinstance(identifier, str) or defuse(identifier) == identifier:
            return identifier
        if identifier.startswith("'") or SIGNED_CODE.fullmatch(identifier):
            return UserString(identifier)  # which the writer leaves as it is
        self._defused += 1
        return identifier
