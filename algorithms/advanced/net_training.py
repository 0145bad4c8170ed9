"""The base class of the Keras nets."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
from scipy.special import softmax

from tierbench.algorithms.advanced.net_graph import BATCH, ROWS_PER_CALL, Graph, Hyperparameters
from tierbench.algorithms.base import FitContext, Params, Scalable
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.algorithms.stepwise import Stepwise, epochs
from tierbench.utils.arrays import Array

WEIGHT_DECAY = 0.1


def padded_size(size: int, smallest: int) -> int:
    """Round a size up to `smallest` times a power of four, so that a whole study needs few graphs."""
    return smallest if size <= smallest else padded_size(size, 4 * smallest)


@dataclass(frozen=True)
class Net:
    """A compiled graph, how often its layer repeats, how to lay rows out for it, and how many inputs they fill."""

    graph: Graph
    repeats: int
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
        decay = WEIGHT_DECAY / sqrt(train.n_parts)
        settings = Hyperparameters.of(params["learning_rate"], decay, train.n_classes, net.repeats)
        for part, order in epochs(train, BATCH, random):
            for start in range(0, len(order), ROWS_PER_CALL):
                rows = order[start : start + ROWS_PER_CALL]
                state = net.graph.train(state, settings, net.arrange(part.x[rows]), part.y[rows].astype(np.float32))
            yield partial(_predict, net, state.average, settings, train.n_classes)


def _predict(net: Net, weights: Any, settings: Hyperparameters, n_classes: int, x: Array) -> Array:
    output = net.graph.predict(weights, settings, net.arrange(x))
    return softmax(output[:, :n_classes].astype(float), axis=1) if n_classes else output[:, 0]
