"""Fitted models that are linear in their features, or in a kernel's."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

from tierbench.utils.arrays import Array

Link = Literal["identity", "log", "logit", "one against the rest"]


def margins(x: Array, weights: Array) -> Array:
    """Apply weights whose last row is the intercept."""
    return np.asarray(x @ weights[:-1].astype(x.dtype) + weights[-1])


def probabilities(margin: Array) -> Array:
    """Return the probability of class 1 from one column of margins, or of each class from several."""
    return np.asarray(softmax(margin, axis=1) if margin.shape[1] > 1 else expit(margin))


@dataclass(frozen=True)
class OnlyCandidate:
    """The one model of a path that was fitted for one candidate."""

    path: Callable[[Array], Iterable[Array]]

    def __call__(self, x: Array) -> Array:
        return next(iter(self.path(x)))


@dataclass(frozen=True)
class Constant:
    values: Array

    def __call__(self, x: Array) -> Array:
        return np.tile(self.values, (len(x), 1))


@dataclass(frozen=True)
class LinearPath:
    """A linear model for each candidate.

    An exponential runs away beyond what it was fitted to. So under a log link the features stay within their `bounds`,
    and the mean under the `highest` target.
    """

    links: list[Link]
    weights: list[Array]
    bounds: tuple[Array, Array] | None = None
    highest: float = np.inf

    def __call__(self, x: Array) -> Iterator[Array]:
        bounded = np.clip(x, *self.bounds) if self.bounds else x
        for link, weights in zip(self.links, self.weights, strict=True):
            margin = margins(bounded if link == "log" else x, weights)
            match link:
                case "identity":
                    yield margin
                case "log":
                    yield np.exp(np.minimum(margin, np.log(self.highest)))
                case "logit":
                    yield probabilities(margin)
                case "one against the rest":
                    yield (each := expit(margin)) / each.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Trend:
    """A line through the features, with gaps as 0 and wild values brought within `bounds`."""

    bounds: tuple[Array, Array]
    centre: Array
    spread: Array
    weights: Array

    def scaled(self, x: Array) -> Array:
        return np.asarray((np.nan_to_num(x).clip(*self.bounds) - self.centre) / self.spread)

    def __call__(self, x: Array) -> Array:
        return margins(self.scaled(x), self.weights)


def trend_at(trend: Trend | None, x: Array) -> Array:
    return trend(x) if trend else np.zeros((), dtype=np.float32)
