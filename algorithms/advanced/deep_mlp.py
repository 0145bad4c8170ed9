"""A deep dense net, for readers who doubt a recurrent net on a table."""

from typing import Any

import keras
import numpy as np

from tierbench.algorithms.advanced.net_graph import compiled
from tierbench.algorithms.advanced.net_training import KerasNet, Net, padded_size
from tierbench.algorithms.base import Params, Space
from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.fitted.nets import DenseNet, EmbeddingNet
from tierbench.algorithms.preprocessing.encoders import LevelNumbers
from tierbench.algorithms.preprocessing.encoding import EMBEDDED
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

UNITS, EMBEDDING = 64, 6


class DeepMLP(KerasNet):
    """Three or five dense layers of 64 units, on scaled numbers, their piecewise-linear terms and a learned
    embedding of each category's levels. They are trained by AdamW, and predict with a running average of their weights.
    """

    encoding = EMBEDDED

    def space(self, data: DataView) -> Space:
        return {"layers": [3, 5], "learning_rate": [0.002, 0.008]}

    def net(self, train: TrainingData, params: Params) -> Net:
        n_codes = train.n_codes
        n_numbers = train.x.shape[1] - n_codes
        numbers, codes = padded_size(n_numbers, 32), padded_size(n_codes, 8)

        def arrange(x: Array) -> Array:
            arranged = np.zeros((len(x), numbers + codes), dtype=np.float32)
            arranged[:, :n_numbers], arranged[:, numbers : numbers + n_codes] = np.split(x, [n_numbers], axis=1)
            return arranged

        def as_data(first: list[Array], layers: list[Any], head: DenseNet) -> EmbeddingNet:
            embedding, kernel, bias = first
            of_codes, of_padding = np.split(kernel[numbers:], [n_codes * EMBEDDING])
            # The padding's codes are all 0.
            bias = bias + np.tile(embedding[0], codes - n_codes) @ of_padding
            layers = [(np.vstack([kernel[:n_numbers], of_codes]), bias), *layers, *head.layers]
            return EmbeddingNet(n_codes, embedding, DenseNet(layers, head.gives_odds))

        graph = compiled(build_net, numbers, codes, padded_size(train.n_classes, 8))
        return Net(graph, params["layers"] - 1, arrange, train.x.shape[1], as_data)


def build_net(numbers: int, codes: int, outputs: int) -> tuple[Any, Any, Any]:
    inputs = keras.Input((numbers + codes,))
    embedded = keras.layers.Embedding(LevelNumbers.max_levels, EMBEDDING)(keras.ops.cast(inputs[:, numbers:], "int32"))
    hidden = keras.layers.Concatenate()([inputs[:, :numbers], keras.layers.Flatten()(embedded)])
    return (
        keras.Model(inputs, keras.layers.Dense(UNITS, activation="relu")(hidden)),
        keras.Sequential([keras.Input((UNITS,)), keras.layers.Dense(UNITS, activation="relu")]),
        keras.Sequential([keras.Input((UNITS,)), keras.layers.Dense(outputs)]),
    )
