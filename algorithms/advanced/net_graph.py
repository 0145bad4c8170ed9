"""A Keras net's training by AdamW and its prediction, in a graph that XLA compiles once for each shape."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tierbench.algorithms.stepwise import averaging_share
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
MAX_REPEATS = 5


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
    repeats: Any

    @classmethod
    def of(cls, learning_rate: float, weight_decay: float, classes: int, repeats: int) -> Hyperparameters:
        floats = (tf.constant(value, tf.float32) for value in (learning_rate, weight_decay, classes))
        return cls._make([*floats, tf.constant(repeats)])


class Block:
    """A Keras model as a function of one vector of weights."""

    def __init__(self, model: Any) -> None:
        self.model, self.shapes = model, [tuple(variable.shape) for variable in model.trainable_variables]
        self.sizes = [int(np.prod(shape)) for shape in self.shapes]

    def __call__(self, weights: Any, x: Any) -> Any:
        unused_seeds = [variable.value for variable in self.model.non_trainable_variables]
        return self.model.stateless_call(self.unpack(weights), unused_seeds, x)[0]

    def unpack(self, weights: Any) -> list[Any]:
        return list(map(tf.reshape, tf.split(weights, self.sizes), self.shapes, strict=True))

    def draw_weights(self, random: np.random.Generator, deviation: float | None = None) -> Iterator[Array]:
        """Yield each variable's first weights. Kernels get `deviation`, or by default one that suits their inputs."""
        gated = {id(layer.cell.kernel) for layer in self.model.layers if isinstance(layer, keras.layers.LSTM)}
        for variable in self.model.trainable_variables:
            usual = (LSTM_GAIN if id(variable) in gated else 1) / variable.shape[0] ** 0.5
            chosen = deviation if deviation and variable.name == "kernel" else usual
            yield variable.numpy() if variable.name == "bias" else random.normal(0, chosen, variable.shape)


class Graph:
    """A net's compiled training and prediction. It holds nothing learned, so no fit can affect the next.

    The net is a first model, a layer that is repeated with weights of its own each time, and a last model. The graph
    loops over the repeats, so it serves every depth and compiles that layer only once.
    """

    def __init__(self, first: Any, layer: Any, last: Any) -> None:
        self.first, self.layer, self.last = Block(first), Block(layer), Block(last)
        self.row_shape, self.outputs = first.input_shape[1:], last.output_shape[-1]
        self._learn, self._output = (
            tf.function(method, jit_compile=True, autograph=False) for method in (self._train, self._forward)
        )
        x, settings = np.zeros((BATCH, *self.row_shape), dtype=np.float32), Hyperparameters.of(0, 0, 0, 1)
        state = self.train(self.initial_state(np.random.default_rng(0), 1), settings, x, x.ravel()[:BATCH])
        self.predict(state.weights, settings, x)

    def initial_state(self, random: np.random.Generator, used_width: int) -> NetState:
        parts = [*self.first.draw_weights(random, FIRST_LAYER_GAIN / used_width**0.5)]
        for block in [self.layer] * MAX_REPEATS + [self.last]:
            parts += block.draw_weights(random)
        weights = tf.constant(np.concatenate([part.ravel() for part in parts], dtype=np.float32))
        zeros = tf.zeros_like(weights)
        return NetState(tf.constant(0.0), weights, zeros, zeros, weights)

    def train(self, state: NetState, settings: Hyperparameters, x: Array, y: Array) -> NetState:
        """Learn from whole batches, in order, of up to `ROWS_PER_CALL` rows in all."""
        batches = tf.constant(len(y) // BATCH)
        x, y = _pad_rows(x, ROWS_PER_CALL), _pad_rows(y, ROWS_PER_CALL)
        learned: NetState = self._learn(state, settings, x, y, batches)
        return learned

    def predict(self, weights: Any, settings: Hyperparameters, x: Array) -> Array:
        starts = range(0, len(x), ROWS_PER_PREDICTION)
        parts = (_pad_rows(x[start : start + ROWS_PER_PREDICTION], ROWS_PER_PREDICTION) for start in starts)
        return np.vstack([self._output(weights, settings.repeats, part).numpy() for part in parts])[: len(x)]

    def split(self, weights: Any) -> tuple[Any, Any, Any]:
        """Return the first model's weights, a row of weights for each repeat, and the last model's."""
        first, layers, last = tf.split(weights, [sum(self.first.sizes), -1, sum(self.last.sizes)])
        return first, tf.reshape(layers, (MAX_REPEATS, -1)), last

    def _forward(self, weights: Any, repeats: Any, x: Any) -> Any:
        first, layers, last = self.split(weights)
        return self.last(last, self._through_layers(layers, repeats, self.first(first, x))[0])

    def _through_layers(self, layers: Any, repeats: Any, hidden: Any) -> tuple[Any, Any]:
        """Return the last repeat's output, and each repeat's input."""

        def step(depth: Any, hidden: Any, inputs: Any) -> tuple[Any, Any, Any]:
            return depth + 1, self.layer(layers[depth], hidden), inputs.write(depth, hidden)

        inputs = tf.TensorArray(tf.float32, MAX_REPEATS, element_shape=hidden.shape)
        _, hidden, inputs = tf.while_loop(lambda depth, *_: depth < repeats, step, (0, hidden, inputs))
        return hidden, inputs

    def _gradient(self, weights: Any, settings: Hyperparameters, x: Any, y: Any) -> Any:
        """Go back through the repeats by hand, computing each again. A tape over the loop keeps too much."""
        first, layers, last = self.split(weights)
        with tf.GradientTape() as first_tape:
            first_tape.watch(first)
            projected = self.first(first, x)
        hidden, inputs = self._through_layers(layers, settings.repeats, projected)
        of_last, of_hidden = _pull_back(lambda *each: self._loss(self.last(*each), y, settings.classes), last, hidden)

        def step(depth: Any, of_output: Any, of_layers: Any) -> tuple[Any, Any, Any]:
            of_layer, of_input = _pull_back(self.layer, layers[depth], inputs.read(depth), of_output)
            return depth - 1, of_input, of_layers.write(depth, of_layer)

        start = settings.repeats - 1, of_hidden, tf.TensorArray(tf.float32, MAX_REPEATS, element_shape=layers.shape[1:])
        _, of_projected, of_layers = tf.while_loop(lambda depth, *_: depth >= 0, step, start)
        of_first = first_tape.gradient(projected, first, of_projected)
        return tf.concat([of_first, tf.reshape(of_layers.stack(), [-1]), of_last], axis=0)

    def _loss(self, output: Any, y: Any, classes: Any) -> Any:
        logits = tf.where(tf.range(self.outputs, dtype=tf.float32) < classes, output, -1e9)
        entropy = -tf.reduce_sum(tf.one_hot(tf.cast(y, tf.int32), self.outputs) * tf.nn.log_softmax(logits), axis=1)
        return tf.reduce_mean(tf.where(classes > 0, entropy, tf.square(output[:, 0] - y)))

    def _train(self, state: NetState, settings: Hyperparameters, x: Any, y: Any, batches: Any) -> Any:
        x, y = tf.reshape(x, (-1, BATCH, *self.row_shape)), tf.reshape(y, (-1, BATCH))

        def learn_batch(index: Any, state: NetState) -> tuple[Any, NetState]:
            return index + 1, _adam(state, self._gradient(state.weights, settings, x[index], y[index]), settings)

        return tf.while_loop(lambda index, _: index < batches, learn_batch, (0, state))[1]


@cache
def compiled(build: Callable[..., tuple[Any, Any, Any]], *shape: object) -> Graph:
    """Return the graph for the models that `build` makes of a shape. A process compiles it once, off the clock."""
    with warming_up():
        return Graph(*build(*shape))


def _pull_back(function: Callable[[Any, Any], Any], weights: Any, x: Any, of_output: Any = None) -> Any:
    """Return the gradients of a function's weights and input, from that of its output."""
    with tf.GradientTape() as tape:
        tape.watch([weights, x])
        output = function(weights, x)
    return tape.gradient(output, [weights, x], of_output)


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
