"""The multilayer perceptron."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import chain
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from tierbench.algorithms.base import FitContext, Params, Scalable, Space
from tierbench.algorithms.data import Predictor, TrainingData
from tierbench.algorithms.fitted.nets import DenseNet
from tierbench.algorithms.preprocessing.encoding import PIECEWISE
from tierbench.algorithms.stepwise import Stepwise, averaging_share, epochs
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

BATCH = 256
LEARNING_RATE = 0.006
NEGLIGIBLE = 1e-18


class MLP(Stepwise, Scalable):
    """A perceptron with one or two hidden layers, trained by Adam on scaled numbers, their piecewise-linear terms and
    one-hot categories. It predicts with a running average of its weights.
    """

    encoding = PIECEWISE
    halving_steps = 3
    gives_probabilities = True
    takes_weights = True

    def space(self, data: DataView) -> Space:
        return {"layers": [(64,), (64, 32)], "alpha": [0.03, 1.0]}

    def learn(self, train: TrainingData, params: Params, context: FitContext) -> Iterator[Predictor]:
        net = (MLPClassifier if train.n_classes else MLPRegressor)(
            hidden_layer_sizes=params["layers"],
            alpha=params["alpha"],
            batch_size=BATCH,
            learning_rate_init=LEARNING_RATE,
            shuffle=False,
            random_state=np.random.RandomState(context.seed),
        )
        classes = {"classes": np.arange(train.n_classes)} if train.n_classes else {}
        passes = epochs(train, BATCH, np.random.default_rng(context.seed))
        for step, (part, rows) in enumerate(passes, start=1):
            net.partial_fit(part.x[rows], part.y[rows].astype(int if classes else np.float32), **classes)
            # A dead unit's numbers decay until they are denormal, which slows every product several times on Intel.
            for values in (*_weights(net), *net._optimizer.ms, *net._optimizer.vs):
                values[np.abs(values) < NEGLIGIBLE] = 0
            if step == 1:
                averaged = DenseNet(deepcopy(list(zip(net.coefs_, net.intercepts_, strict=True))), bool(classes))
            for average, latest in zip(chain(*averaged.layers), _weights(net), strict=True):
                average += averaging_share(step) * (latest - average)
            yield averaged


def _weights(net: Any) -> list[Array]:
    return [*chain(*zip(net.coefs_, net.intercepts_, strict=True))]
