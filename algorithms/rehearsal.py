"""A tiny job on made-up rows, so that libraries' first-call costs do not fall on a worker's first real job."""

from functools import cache

import numpy as np
import pyarrow as pa

from tierbench.algorithms.contract import Algorithm
from tierbench.algorithms.method import Method
from tierbench.algorithms.scale import Scale
from tierbench.algorithms.training import train
from tierbench.algorithms.validation import Validation
from tierbench.datasets.view import DataView

ROWS = 40


@cache
def rehearse(kind: type[Algorithm], n_classes: int) -> None:
    rows = np.arange(ROWS)
    levels = pa.array(np.array(["a", "b", "c"])[rows % 3]).dictionary_encode()
    data = DataView(
        pa.table({"number": np.exp(rows / 5), "category": levels}), rows, rows % (n_classes or 7), n_classes
    )
    halves = [(rows[: ROWS // 2], rows[ROWS // 2 :])]
    validation = Validation(kind(), data, lambda *_: halves, Method(), seed=0)
    train(data, validation, Scale(ROWS, 1, ROWS)).model.predict(data)
