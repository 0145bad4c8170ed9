"""A fitted kernel machine."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg.blas import strmm

from tierbench.algorithms.fitted.linear import margins
from tierbench.utils.arrays import Array


@dataclass(frozen=True)
class NystroemMap:
    """A map to features whose dot products approximate a Gaussian kernel, and equal it where one row is a landmark."""

    holds_rows: ClassVar[bool] = True

    landmarks: Array
    gamma: float
    whitening: Array

    def __call__(self, x: Array) -> Array:
        kernel = gaussian_kernel(x, self.landmarks, self.gamma)
        return np.asarray(strmm(1.0, self.whitening, kernel.T, lower=True, overwrite_b=True).T)


@dataclass(frozen=True)
class KernelPath:
    """For each kernel width, its features and the weights of its candidates."""

    machines: list[tuple[NystroemMap, Array]]

    def __call__(self, x: Array) -> Iterator[Array]:
        for feature_map, path in self.machines:
            features = feature_map(x)
            yield from (margins(features, weights) for weights in path)


def gaussian_kernel(x: Array, landmarks: Array, gamma: float) -> Array:
    exponent: Array = x @ (2 * gamma * landmarks.T)
    exponent -= gamma * np.einsum("ij,ij->i", x, x)[:, None]
    exponent -= gamma * np.einsum("ij,ij->i", landmarks, landmarks)
    # Denormal floats would slow every product that follows.
    return np.exp(np.clip(exponent, -20, 0, out=exponent), out=exponent)
