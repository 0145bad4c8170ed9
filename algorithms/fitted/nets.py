"""Fitted neural nets. A layer is a kernel and a bias."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from tierbench.algorithms.fitted.linear import probabilities
from tierbench.utils.arrays import Array


@dataclass(frozen=True)
class DenseNet:
    """Layers with a rectifier between them. The last gives either the output or its log-odds."""

    layers: list[tuple[Array, Array]]
    gives_odds: bool

    def __call__(self, x: Array) -> Array:
        for number, (kernel, bias) in enumerate(self.layers):
            x = (np.maximum(x, 0) if number else x) @ kernel + bias
        return probabilities(x) if self.gives_odds else x


@dataclass(frozen=True)
class EmbeddingNet:
    """A dense net on rows whose last `n_codes` features are replaced by their rows of the `embedding`."""

    n_codes: int
    embedding: Array
    dense: DenseNet

    def __call__(self, x: Array) -> Array:
        numbers, codes = np.split(x, [x.shape[1] - self.n_codes], axis=1)
        return self.dense(np.hstack([numbers, self.embedding[codes.astype(np.intp)].reshape(len(x), -1)]))


@dataclass(frozen=True)
class RecurrentNet:
    """A projection of each step's share of the features, residual recurrent layers, and a `head` on the last step.

    A recurrent layer has Keras's kernel, recurrent kernel and bias for its `cell`.
    """

    cell: str
    projections: list[tuple[Array, Array]]
    layers: list[tuple[Array, Array, Array]]
    head: DenseNet

    def __call__(self, x: Array) -> Array:
        shares = zip(np.array_split(x, len(self.projections), axis=1), self.projections, strict=True)
        steps = [np.maximum(share @ kernel[: share.shape[1]] + bias, 0) for share, (kernel, bias) in shares]
        for layer in self.layers:
            output = memory = np.zeros_like(steps[0])
            for number, step in enumerate(steps):
                output, memory = (_gru if self.cell == "GRU" else _lstm)(step, output, memory, *layer)
                steps[number] = step + output
        return self.head(steps[-1])


def _gru(x: Array, output: Array, _: Array, kernel: Array, recurrent: Array, bias: Array) -> tuple[Array, Array]:
    new, old = np.split(x @ kernel + bias[0], 3, axis=1), np.split(output @ recurrent + bias[1], 3, axis=1)
    update, reset = expit(new[0] + old[0]), expit(new[1] + old[1])
    output = update * output + (1 - update) * np.tanh(new[2] + reset * old[2])
    return output, output


def _lstm(x: Array, output: Array, memory: Array, kernel: Array, recurrent: Array, bias: Array) -> tuple[Array, Array]:
    admit, keep, candidate, emit = np.split(x @ kernel + output @ recurrent + bias, 4, axis=1)
    memory = expit(keep) * memory + expit(admit) * np.tanh(candidate)
    return expit(emit) * np.tanh(memory), memory
