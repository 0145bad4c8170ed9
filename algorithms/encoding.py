"""The preprocessing that each family of algorithms wants."""

import numpy as np

from tierbench.algorithms import blocks
from tierbench.algorithms.columns import Columns
from tierbench.analysis.metrics import Array

Encoding = tuple[type[blocks.Block], ...]

SCALED: Encoding = (blocks.ScaledNumbers, blocks.OneHot, blocks.CrossFittedMeans, blocks.Words)
LINEAR: Encoding = (blocks.LinearNumbers, blocks.OneHot, blocks.CrossFittedMeans, blocks.Words)
TREES: Encoding = (blocks.RawNumbers, blocks.LevelMeans, blocks.CrossFittedMeans, blocks.Words)
ENCODINGS = {"scaled": SCALED, "linear": LINEAR, "trees": TREES}

MOST_TARGET_COLUMNS = 8


class Encoder:
    """An encoding, fitted to one set of training rows. It gives float32, with at least one column."""

    def __init__(self, encoding: Encoding) -> None:
        self.blocks = [block() for block in encoding]

    def fit_transform(self, columns: Columns, y: Array, n_classes: int) -> Array:
        target = y[:, None]
        if n_classes > 2:
            target = target == np.argsort(-np.bincount(y), kind="stable")[:MOST_TARGET_COLUMNS]
        x = np.hstack([block.fit_transform(columns, target.astype(float)) for block in self.blocks], dtype=np.float32)
        gaps = np.isnan(x)
        self.varies = ~((x == x[0]).all(axis=0) | gaps.all(axis=0))
        return self._keep_varying(x)

    def transform(self, columns: Columns) -> Array:
        return self._keep_varying(np.hstack([block.transform(columns) for block in self.blocks], dtype=np.float32))

    def _keep_varying(self, x: Array) -> Array:
        return x.compress(self.varies, axis=1) if self.varies.any() else np.zeros((len(x), 1), dtype=np.float32)
