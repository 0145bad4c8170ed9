"""Training rows that are too many to hold, encoded one part at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tierbench.algorithms.columns import Columns
from tierbench.algorithms.preprocessing import Preprocessing
from tierbench.algorithms.samples import Rest, Sample
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView, Rows

RUNS_A_PART = 64


def stream(data: DataView, count: int, preprocessing: Preprocessing, seed: int) -> Sample:
    """Fit the preprocessing, and give the first of `count` parts, which leads to the others."""
    parts = deal_runs(data, count)

    def read(part: Rows) -> tuple[Columns, Array]:
        view = data.take(part)
        return preprocessing.layout.read(view.table()), view.target

    def others() -> Iterator[Sample]:
        return (preprocessing.sample(*read(part)) for part in parts[1:])

    first = preprocessing.fit(*read(parts[0]), seed)
    if preprocessing.encoder.absorbs:
        for part in parts[1:]:
            preprocessing.absorb(*read(part))
        first = preprocessing.sample(*read(parts[0]))
    return replace(first, rest=Rest(count - 1, sum(map(len, parts[1:])), others))


def deal_runs(data: DataView, count: int) -> list[Rows]:
    """Positions in `data`, in parts that each resemble the whole and hold every class.

    A part is made of runs of neighbouring rows, which are quick to read, from all over a file that may be sorted.
    """
    pieces: list[list[Rows]] = [[] for _ in range(count)]
    classes = (np.flatnonzero(data.target == label) for label in range(data.n_classes))
    for rows in classes if data.n_classes else [np.arange(len(data))]:
        if len(rows):
            runs = np.array_split(np.resize(rows, count) if len(rows) < count else rows, count * RUNS_A_PART)
            for number, piece in enumerate(pieces):
                piece.append(np.concatenate(runs[number::count]))
    return [np.sort(np.concatenate(pieces.pop(0))) for _ in range(count)]
