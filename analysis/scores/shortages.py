"""Finding test rows that are too few, in some respect, for any interval to be trusted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tierbench.analysis.inputs.predictions import SavedPredictions
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS

FEWEST_CASES, FEWEST_IN_TAIL = 20, 5
# Further splits are not counted once so many rows have been tested.
_MANY_ROWS = 100_000


@dataclass(frozen=True)
class Shortage:
    """What was tested too little: how many there were, and how many are `needed`. `label` is a class's number."""

    kind: Literal["class", "group", "period", "row", "tail"]
    found: int
    needed: int
    label: int = 0


class TestedRows:
    """The different rows of a dataset that its splits have tested on."""

    def __init__(self, classifies: bool) -> None:
        self._classifies, self._rows = classifies, pd.DataFrame()

    def add(self, test: SavedPredictions) -> None:
        if len(self._rows) < _MANY_ROWS:
            periods = {} if test.periods is None else {"period": test.periods}
            new = pd.DataFrame({"row": test.rows, "group": test.groups, "actual": test.actual, **periods})
            self._rows = pd.concat([self._rows, new]).drop_duplicates("row") if len(self._rows) else new

    def shortage(self) -> Shortage | None:
        """Return the first respect in which they are too few, if there is any."""
        if (rows := self._rows).empty:
            return None
        if self._classifies and (cases := rows.groupby("actual")["group"].nunique()).min() < FEWEST_CASES:
            return Shortage("class", int(cases.min()), FEWEST_CASES, int(cases.idxmin()))
        if len(rows) < FEWEST_CASES:
            return Shortage("row", len(rows), FEWEST_CASES)
        for kind in ("group", "period"):
            if kind in rows and (found := rows[kind].nunique()) < FEWEST_FOR_TESTS:
                return Shortage(kind, found, FEWEST_FOR_TESTS)
        if not self._classifies and np.ptp(actual := rows["actual"].to_numpy()):
            # For a rare class, this ratio would be about its number of cases.
            squares = ((actual - actual.mean()) / np.ptp(actual)) ** 2
            if (found := squares.sum() ** 2 / (squares @ squares)) < FEWEST_IN_TAIL:
                return Shortage("tail", int(found), FEWEST_IN_TAIL)
        return None
