"""The base class of the Keras nets."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from scipy.special import softmax

from tierbench.algorithms.advanced.net_graph import BATCH, ROWS_PER_CALL, Graph, Hyperparameters
from tierbench.algorithms.base import FitContext, Params, Scalable
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.algorithms.fitted.nets import DenseNet
from tierbench.algorithms.stepwise import Stepwise, epochs
from tierbench.utils.arrays import Array

WEIGHT_DECAY = 0.1


def padded_size(size: int, smallest: int) -> int:
    """Round a size up to `smallest` times a power of four, so that a whole study needs few graphs."""
    return smallest if size <= smallest else padded_size(size, 4 * smallest)


@dataclass(frozen=True)
class Net:
    """A compiled graph, how often its layer repeats, how to lay rows out for it, and how many inputs they fill.

    `as_data` makes a plain model from the weights of the first model and of each repeat, and from the last model.
    """

    graph: Graph
    repeats: int
    arrange: Callable[[Array], Array]
    used_width: int
    as_data: Callable[[list[Array], list[Any], DenseNet], Predictor]


class KerasNet(Stepwise, Scalable):
    """A Keras net whose step is an epoch. Subclasses write `space` and `net`."""

    halving_steps = 3
    gives_probabilities = True
    takes_weights = True

    @abstractmethod
    def net(self, train: TrainingData, params: Params) -> Net: ...

    def learn(self, train: TrainingData, params: Params, context: FitContext) -> Iterator[Predictor]:
        net, random = self.net(train, params), np.random.default_rng(context.seed)
        state = net.graph.initial_state(random, net.used_width)
        # More rows need less regularisation.
        decay = WEIGHT_DECAY / sqrt(train.n_parts)
        settings = Hyperparameters.of(params["learning_rate"], decay, train.n_classes, net.repeats)
        for part, order in epochs(train, BATCH, random):
            for start in range(0, len(order), ROWS_PER_CALL):
                rows = order[start : start + ROWS_PER_CALL]
                state = net.graph.train(state, settings, net.arrange(part.x[rows]), part.y[rows].astype(np.float32))
            yield _NetPredictor(net, state.average, settings, train.n_classes)


@dataclass(frozen=True)
class _NetPredictor:
    net: Net
    weights: Any
    settings: Hyperparameters
    n_classes: int

    def __call__(self, x: Array) -> Array:
        output = self.net.graph.predict(self.weights, self.settings, self.net.arrange(x))
        return softmax(output[:, : self.n_classes].astype(float), axis=1) if self.n_classes else output[:, 0]

    def as_data(self) -> Predictor:
        graph, outputs = self.net.graph, self.n_classes or 1
        first, layers, last = graph.split(self.weights)
        repeats = [tuple(map(np.array, graph.layer.unpack(layers[depth]))) for depth in range(self.net.repeats)]
        kernel, bias = (np.array(each, dtype=float)[..., :outputs] for each in graph.last.unpack(last))
        head = DenseNet([(kernel, bias)], self.n_classes > 0)
        return self.net.as_data(list(map(np.array, graph.first.unpack(first))), repeats, head)
