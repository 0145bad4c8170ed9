"""Training and prediction for the Keras nets, by AdamW, in a graph that XLA compiles once for each shape."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from math import sqrt
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from scipy.special import softmax

from tierbench.algorithms.base import FitContext, Params, Scalable
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.algorithms.stepwise import Stepwise, averaging_share, epochs
from tierbench.algorithms.warmup import warming_up
from tierbench.utils.arrays import Array

BATCH = 128
# XLA compiles anew for every shape, so rows go in by these fixed amounts.
ROWS_PER_CALL, ROWS_PER_PREDICTION = 8 * BATCH, 384
# Small first weights make the net begin by ignoring a feature, and take it up only if it helps.
FIRST_LAYER_GAIN = 0.4
# Half-open gates pass half of a GRU's input but a quarter of an LSTM's, which would then be slow to start learning.
LSTM_GAIN = 2
# Over a longer span the weights wander between solutions, and their average is not a solution.
MAX_AVERAGED_UPDATES = 500
WEIGHT_DECAY = 0.1


class NetState(NamedTuple):
    """All that a fit learns: the weights as one vector, Adam's moments, and the weights' running average."""

    updates: Any
    weights: Any
    momentum: Any
    variance: Any
    average: Any


class Hyperparameters(NamedTuple):
    """Inputs of the graph, so that one graph serves every candidate and task. `classes` is 0 for regression."""

    learning_rate: Any
    weight_decay: Any
    classes: Any

    @classmethod
    def of(cls, learning_rate: float, weight_decay: float, classes: int) -> Hyperparameters:
        return cls(*(tf.constant(value, tf.float32) for value in (learning_rate, weight_decay, classes)))


class Graph:
    """A net's compiled training and prediction. It holds nothing learned, so no fit can affect the next."""

    def __init__(self, net: Any) -> None:
        self.net, self.row_shape, self.outputs = net, net.input_shape[1:], net.output_shape[-1]
        self.shapes = [tuple(variable.shape) for variable in self.net.trainable_variables]
        self._learn, self._output = (
            tf.function(method, jit_compile=True, autograph=False) for method in (self._train, self._forward)
        )
        x = np.zeros((BATCH, *self.row_shape), dtype=np.float32)
        state = self.initial_state(np.random.default_rng(0), 1)
        state = self.train(state, Hyperparameters.of(0, 0, 0), x, x.ravel()[:BATCH])
        self.predict(state.weights, x)

    def initial_state(self, random: np.random.Generator, used_width: int) -> NetState:
        parts = []
        first = next(variable for variable in self.net.trainable_variables if variable.name == "kernel")
        gated = {id(layer.cell.kernel) for layer in self.net.layers if isinstance(layer, keras.layers.LSTM)}
        for variable in self.net.trainable_variables:
            if variable.name == "bias":
                parts.append(variable.numpy())
            elif variable is first:
                parts.append(random.normal(0, FIRST_LAYER_GAIN / used_width**0.5, variable.shape))
            else:
                gain = LSTM_GAIN if id(variable) in gated else 1
                parts.append(random.normal(0, gain / variable.shape[0] ** 0.5, variable.shape))
        weights = tf.constant(np.concatenate([part.ravel() for part in parts], dtype=np.float32))
        zeros = tf.zeros_like(weights)
        return NetState(tf.constant(0.0), weights, zeros, zeros, weights)

    def train(self, state: NetState, settings: Hyperparameters, x: Array, y: Array) -> NetState:
        """Learn from whole batches, in order, of up to `ROWS_PER_CALL` rows in all."""
        batches = tf.constant(len(y) // BATCH)
        x, y = _pad_rows(x, ROWS_PER_CALL), _pad_rows(y, ROWS_PER_CALL)
        learned: NetState = self._learn(state, settings, x, y, batches)
        return learned

    def predict(self, weights: Any, x: Array) -> Array:
        starts = range(0, len(x), ROWS_PER_PREDICTION)
        parts = (_pad_rows(x[start : start + ROWS_PER_PREDICTION], ROWS_PER_PREDICTION) for start in starts)
        return np.vstack([self._output(weights, part).numpy() for part in parts])[: len(x)]

    def unpack(self, weights: Any) -> list[Any]:
        flat = tf.split(weights, [int(np.prod(shape)) for shape in self.shapes])
        return [tf.reshape(part, shape) for part, shape in zip(flat, self.shapes, strict=True)]

    def _forward(self, weights: Any, x: Any) -> Any:
        unused_seeds = [variable.value for variable in self.net.non_trainable_variables]
        return self.net.stateless_call(self.unpack(weights), unused_seeds, x)[0]

    def _loss(self, output: Any, y: Any, classes: Any) -> Any:
        logits = tf.where(tf.range(self.outputs, dtype=tf.float32) < classes, output, -1e9)
        entropy = -tf.reduce_sum(tf.one_hot(tf.cast(y, tf.int32), self.outputs) * tf.nn.log_softmax(logits), axis=1)
        return tf.reduce_mean(tf.where(classes > 0, entropy, tf.square(output[:, 0] - y)))

    def _train(self, state: NetState, settings: Hyperparameters, x: Any, y: Any, batches: Any) -> Any:
        x, y = tf.reshape(x, (-1, BATCH, *self.row_shape)), tf.reshape(y, (-1, BATCH))

        def learn_batch(index: Any, state: NetState) -> tuple[Any, NetState]:
            with tf.GradientTape() as tape:
                tape.watch(state.weights)
                loss = self._loss(self._forward(state.weights, x[index]), y[index], settings.classes)
            return index + 1, _adam(state, tape.gradient(loss, state.weights), settings)

        return tf.while_loop(lambda index, _: index < batches, learn_batch, (0, state))[1]


@cache
def compiled(build: Callable[..., Any], *shape: object) -> Graph:
    """Return the graph for the net that `build` makes of a shape. A process compiles it once, off the clock."""
    with warming_up():
        return Graph(build(*shape))


def padded_size(size: int, smallest: int) -> int:
    """Round a size up to `smallest` times a power of four, so that a whole study needs few graphs."""
    return smallest if size <= smallest else padded_size(size, 4 * smallest)


@dataclass(frozen=True)
class Net:
    """A compiled graph, how to lay encoded rows out for it, and how many of its first layer's inputs they fill."""

    graph: Graph
    arrange: Callable[[Array], Array]
    used_width: int


class KerasNet(Stepwise, Scalable):
    """A Keras net whose step is an epoch. Subclasses write `space` and `net`."""

    halving_steps = 3
    gives_probabilities = True

    @abstractmethod
    def net(self, train: TrainingData, params: Params) -> Net: ...

    def learn(self, train: TrainingData, params: Params, context: FitContext) -> Iterator[Predictor]:
        net, random = self.net(train, params), np.random.default_rng(context.seed)
        state = net.graph.initial_state(random, net.used_width)
        # More rows need less regularisation.
        settings = Hyperparameters.of(params["learning_rate"], WEIGHT_DECAY / sqrt(train.n_parts), train.n_classes)
        for part, order in epochs(train, BATCH, random):
            for start in range(0, len(order), ROWS_PER_CALL):
                rows = order[start : start + ROWS_PER_CALL]
                state = net.graph.train(state, settings, net.arrange(part.x[rows]), part.y[rows].astype(np.float32))
            yield partial(_predict, net, state.average, train.n_classes)


def _predict(net: Net, weights: Any, n_classes: int, x: Array) -> Array:
    output = net.graph.predict(weights, net.arrange(x))
    return softmax(output[:, :n_classes].astype(float), axis=1) if n_classes else output[:, 0]


def _pad_rows(rows: Array, size: int) -> Array:
    if len(rows) == size:
        return rows
    return np.concatenate([rows, np.zeros((size - len(rows), *rows.shape[1:]), rows.dtype)])


def _adam(state: NetState, gradient: Any, settings: Hyperparameters) -> NetState:
    updates = state.updates + 1
    momentum = 0.9 * state.momentum + 0.1 * gradient
    variance = 0.99 * state.variance + 0.01 * gradient * gradient
    direction = momentum / (1 - 0.9**updates) / (tf.sqrt(variance / (1 - 0.99**updates)) + 1e-7)
    weights = state.weights - settings.learning_rate * (direction + settings.weight_decay * state.weights)
    share = tf.maximum(averaging_share(updates), 1 / MAX_AVERAGED_UPDATES)
    average = state.average + share * (weights - state.average)
    return NetState(updates, weights, momentum, variance, average)
