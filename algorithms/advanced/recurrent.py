"""The GRU and the LSTM."""

from functools import partial
from math import ceil
from typing import Any

import keras
import numpy as np

from tierbench.algorithms.advanced.net_graph import compiled
from tierbench.algorithms.advanced.net_training import KerasNet, Net, padded_size
from tierbench.algorithms.base import Params, Space
from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.fitted.nets import DenseNet, RecurrentNet
from tierbench.algorithms.preprocessing.encoding import PIECEWISE
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

STEPS = 2
# Below this many rows, more units cost twice the time and gain nothing.
ROWS_FOR_MORE_UNITS = 50_000


class Recurrent(KerasNet):
    """Three to five residual recurrent layers, which read scaled numbers, their piecewise-linear terms and one-hot
    categories as a sequence of two steps. They are trained by AdamW, and predict with a running average of their
    weights.
    """

    cell: str
    encoding = PIECEWISE
    halving_steps = 1

    def space(self, data: DataView) -> Space:
        return {"layers": [3, 4, 5], "units": [16 if len(data) < ROWS_FOR_MORE_UNITS else 32], "learning_rate": [0.01]}

    def describe(self) -> str:
        return f"{super().describe()} {' '.join(str(Recurrent.__doc__).split())}"

    def net(self, train: TrainingData, params: Params) -> Net:
        used_width = ceil(train.x.shape[1] / STEPS)
        width = padded_size(used_width, 128)
        graph = compiled(build_net, self.cell, params["units"], width, padded_size(train.n_classes, 8))

        def as_data(first: list[Array], layers: list[Any], head: DenseNet) -> RecurrentNet:
            kernels, biases = first
            return RecurrentNet(self.cell, list(zip(kernels[:, :used_width], biases, strict=True)), layers, head)

        return Net(graph, params["layers"], partial(_as_sequence, width=width), used_width, as_data)


def build_net(cell: str, units: int, width: int, outputs: int) -> tuple[Any, Any, Any]:
    # Each step holds other features, so each gets its own projection into the shared cell.
    project = keras.layers.EinsumDense("btw,twu->btu", (STEPS, units), bias_axes="tu", activation="relu")
    layer = getattr(keras.layers, cell)(units, return_sequences=True, unroll=True)
    features, hidden = keras.Input((STEPS, width)), keras.Input((STEPS, units))
    return (
        keras.Model(features, project(features)),
        keras.Model(hidden, hidden + layer(hidden)),
        keras.Model(hidden, keras.layers.Dense(outputs)(hidden[:, -1])),
    )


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
