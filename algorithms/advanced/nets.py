"""What the Keras nets share: training by AdamW, and predicting with a running average of the weights."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
from scipy.special import softmax

from tierbench.algorithms.advanced.graph import BATCH, ROWS_A_CALL, Graph, settings
from tierbench.algorithms.contract import Effort, Scalable
from tierbench.algorithms.samples import Predictor, Sample
from tierbench.algorithms.space import Params
from tierbench.algorithms.stepwise import Stepwise, epochs
from tierbench.analysis.metrics import Array

WEIGHT_DECAY = 0.1


@dataclass(frozen=True)
class Net:
    """A compiled graph, how to lay encoded rows out for it, and how many of its first layer's inputs they fill."""

    graph: Graph
    arrange: Callable[[Array], Array]
    used_width: int


class KerasNet(Stepwise, Scalable):
    halving_steps = 3
    gives_probabilities = True

    @abstractmethod
    def net(self, train: Sample, params: Params) -> Net: ...

    def learn(self, train: Sample, params: Params, effort: Effort) -> Iterator[Predictor]:
        net, random = self.net(train, params), np.random.default_rng(effort.seed)
        state = net.graph.start(random, net.used_width)
        # More rows need less holding back.
        fixed = settings(params["learning_rate"], WEIGHT_DECAY / sqrt(train.n_parts), train.n_classes)
        for part, order in epochs(train, BATCH, random):
            for start in range(0, len(order), ROWS_A_CALL):
                rows = order[start : start + ROWS_A_CALL]
                state = net.graph.train(state, fixed, net.arrange(part.x[rows]), part.y[rows].astype(np.float32))
            yield partial(_predict, net, state.average, train.n_classes)


def _predict(net: Net, weights: Any, n_classes: int, x: Array) -> Array:
    output = net.graph.predict(weights, net.arrange(x))
    return softmax(output[:, :n_classes].astype(float), axis=1) if n_classes else output[:, 0]
