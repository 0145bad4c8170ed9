"""One job's saved test predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tierbench.utils.arrays import Array

_CLASS_PREFIX = "prediction_"


@dataclass(frozen=True)
class SavedPredictions:
    """One job's test predictions. `rows` are positions in the source. Rows of one group or period are related.

    With more than two classes `scores` has a column a class, and `actual` holds column numbers.
    """

    rows: Array
    groups: Array
    actual: Array
    scores: Array
    probabilities: bool
    periods: Array | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, *, probabilities: bool = False) -> SavedPredictions:
        actual = frame["actual"]
        if classes := [column for column in frame if column.startswith(_CLASS_PREFIX)]:
            actual = pd.Index([column.removeprefix(_CLASS_PREFIX) for column in classes]).get_indexer(actual)
        return cls(
            frame["row"].to_numpy(np.int64),
            frame.get("group", frame["row"]).to_numpy(np.int64),
            np.asarray(actual, dtype=np.intp if classes else float),
            frame[classes or "prediction"].to_numpy(float),
            probabilities,
            frame["period"].to_numpy(np.int64) if "period" in frame else None,
        )

    @property
    def test_set(self) -> int:
        """Return a hash of the rows and their targets, whatever their order."""
        return int((pd.util.hash_array(self.rows) ^ pd.util.hash_array(self.actual)).sum())


# By dataset, algorithm and split. None where nothing was saved.
PredictionLoader = Callable[[str, str, int], SavedPredictions | None]


def chance_in_top(scores: Array, places: int) -> Array:
    """Return each row's chance of being among the top `places`. Rows tied at the cut share the places left."""
    cut = np.partition(scores, -places)[-places]
    above, tied = scores > cut, scores == cut
    return np.asarray(above + tied * ((places - above.sum()) / tied.sum()))
