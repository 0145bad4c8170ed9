"""The GRU and the LSTM."""

from functools import partial
from math import ceil
from typing import Any

import keras
import numpy as np

from tierbench.algorithms.advanced.net_training import KerasNet, Net, compiled, padded_size
from tierbench.algorithms.base import Params, Space
from tierbench.algorithms.data import TrainingData
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

STEPS, UNITS, LAYERS = 4, 32, 3


class Recurrent(KerasNet):
    """Three recurrent layers of 32 units, which read scaled numbers and one-hot categories as a sequence of four
    steps. They are trained by AdamW, and predict with a running average of their weights.
    """

    cell: str

    def space(self, data: DataView) -> Space:
        return {"learning_rate": [0.005, 0.015]}

    def describe(self) -> str:
        return f"{super().describe()} {' '.join(str(Recurrent.__doc__).split())}"

    def net(self, train: TrainingData, params: Params) -> Net:
        used_width = ceil(train.x.shape[1] / STEPS)
        width = padded_size(used_width, 32)
        graph = compiled(build_net, self.cell, width, padded_size(train.n_classes, 8))
        return Net(graph, partial(_as_sequence, width=width), used_width)


def build_net(cell: str, width: int, outputs: int) -> Any:
    # Each step holds other features, so each gets its own projection into the shared cell.
    project = keras.layers.EinsumDense("btw,twu->btu", (STEPS, UNITS), bias_axes="tu", activation="relu")
    layer = getattr(keras.layers, cell)
    stack = [layer(UNITS, return_sequences=depth < LAYERS - 1, unroll=True) for depth in range(LAYERS)]
    return keras.Sequential([keras.Input((STEPS, width)), project, *stack, keras.layers.Dense(outputs)])


def _as_sequence(x: Array, width: int) -> Array:
    sequence = np.zeros((len(x), STEPS, width), dtype=np.float32)
    for step, features in enumerate(np.array_split(x, STEPS, axis=1)):
        sequence[:, step, : features.shape[1]] = features
    return sequence


class GRU(Recurrent):
    """Gated recurrent units."""

    cell = "GRU"


class LSTM(Recurrent):
    """Long short-term memory."""

    cell = "LSTM"
