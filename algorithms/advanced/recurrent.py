"""What the GRU and the LSTM share."""

from collections.abc import Iterator
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from scipy.special import softmax

from tierbench.algorithms.advanced.graph import BATCH, ROWS_A_CALL, STEPS, Graph, graph_for, settings
from tierbench.algorithms.contract import Effort
from tierbench.algorithms.samples import Predictor, Sample
from tierbench.algorithms.space import Params, Space
from tierbench.algorithms.stepwise import Stepwise, epochs
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

WEIGHT_DECAY = 0.1


class Recurrent(Stepwise):
    """Three recurrent layers of 32 units, which read scaled numbers and one-hot categories as a sequence of four
    steps. They are trained by AdamW, and predict with a running average of their weights.
    """

    cell: str
    halving_steps = 3

    def space(self, data: DataView) -> Space:
        return {"learning_rate": [0.005, 0.015]}

    def describe(self) -> str:
        return f"{super().describe()} {' '.join(str(Recurrent.__doc__).split())}"

    def learn(self, train: Sample, params: Params, effort: Effort) -> Iterator[Predictor]:
        step_width = ceil(train.x.shape[1] / STEPS)
        graph = graph_for(self.cell, step_width, train.n_classes)
        random = np.random.default_rng(effort.seed)
        state = graph.start(random, step_width)
        fixed = settings(params["learning_rate"], WEIGHT_DECAY, train.n_classes)
        y = train.y.astype(np.float32)
        for rows in epochs(len(y), BATCH, random):
            for start in range(0, len(rows), ROWS_A_CALL):
                part = rows[start : start + ROWS_A_CALL]
                state = graph.train(state, fixed, _as_sequence(train.x[part], graph.width), y[part])
            yield partial(_predict, graph, state.average, train.n_classes)


def _predict(graph: Graph, weights: Any, n_classes: int, x: Array) -> Array:
    output = graph.predict(weights, _as_sequence(x, graph.width))
    return softmax(output[:, :n_classes].astype(float), axis=1) if n_classes else output[:, 0]


def _as_sequence(x: Array, width: int) -> Array:
    sequence = np.zeros((*x.shape[:-1], STEPS, width), dtype=np.float32)
    for step, features in enumerate(np.array_split(x, STEPS, axis=-1)):
        sequence[..., step, : features.shape[-1]] = features
    return sequence
