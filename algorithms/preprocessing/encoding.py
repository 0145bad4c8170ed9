"""The preprocessing that each family of algorithms wants."""

import numpy as np

from tierbench.algorithms.preprocessing import encoders
from tierbench.algorithms.preprocessing.columns import FeatureArrays
from tierbench.algorithms.scale import MAX_LEVELS, MAX_ONE_HOT
from tierbench.utils.arrays import Array

Encoding = tuple[type[encoders.FeatureEncoder], ...]

SCALED: Encoding = (encoders.ScaledNumbers, encoders.OneHot, encoders.CrossFittedMeans, encoders.Words)
LINEAR: Encoding = (encoders.LinearNumbers, encoders.OneHot, encoders.CrossFittedMeans, encoders.Words)
TREES: Encoding = (encoders.RawNumbers, encoders.LevelMeans, encoders.CrossFittedMeans, encoders.Words)
# The numbers of levels come last, where `Sample.n_codes` finds them.
EMBEDDED: Encoding = (encoders.ScaledNumbers, encoders.CrossFittedMeans, encoders.Words, encoders.LevelNumbers)
ENCODINGS = {"scaled": SCALED, "linear": LINEAR, "trees": TREES}

MAX_TARGET_COLUMNS = 8


class Encoder:
    """An encoding, fitted to one set of training rows. It gives float32, with at least one column."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding

    def fit_transform(self, columns: FeatureArrays, y: Array, n_classes: int) -> Array:
        self.classes = _commonest(y, n_classes)
        target = _as_columns(y, self.classes)
        self.blocks = [block() for block in _narrowed(self.encoding, columns, target.shape[1])]
        x = _joined([block.fit_transform(columns, target) for block in self.blocks], columns)
        self.varies = ~((x == x[0]).all(axis=0) | np.isnan(x).all(axis=0))
        codes = sum(len(block.numbers) for block in self.blocks if isinstance(block, encoders.LevelNumbers))
        self.n_codes = int(self.varies[len(self.varies) - codes :].sum())
        return self._keep_varying(x)

    @property
    def absorbs(self) -> list[encoders.CrossFittedMeans]:
        """The blocks that gain from more rows than one part has: those for categories of many levels."""
        return [block for block in self.blocks if isinstance(block, encoders.CrossFittedMeans) and block.totals]

    def absorb(self, columns: FeatureArrays, y: Array) -> None:
        for block in self.absorbs:
            block.absorb(columns, _as_columns(y, self.classes))

    def transform_own(self, columns: FeatureArrays) -> Array:
        return self._keep_varying(_joined([block.transform_own(columns) for block in self.blocks], columns))

    def transform(self, columns: FeatureArrays) -> Array:
        return self._keep_varying(_joined([block.transform(columns) for block in self.blocks], columns))

    def _keep_varying(self, x: Array) -> Array:
        return x.compress(self.varies, axis=1) if self.varies.any() else np.zeros((len(x), 1), dtype=np.float32)


def target_columns(y: Array, n_classes: int) -> Array:
    """A number or a binary target as one column, and any other as a 0/1 column for each of its commonest classes."""
    return _as_columns(y, _commonest(y, n_classes))


def _narrowed(encoding: Encoding, columns: FeatureArrays, outputs: int) -> Encoding:
    """Where there are so many categories that one-hot columns would swamp a model, their mean targets stand in."""
    one_hot = sum(min(int(np.count_nonzero(np.bincount(codes))), MAX_LEVELS) for codes in columns.codes.T)
    if encoders.OneHot not in encoding or one_hot <= max(MAX_ONE_HOT, outputs * columns.codes.shape[1]):
        return encoding
    return (
        *(block for block in encoding if block not in (encoders.OneHot, encoders.CrossFittedMeans)),
        encoders.EveryMean,
    )


def _joined(parts: list[Array], columns: FeatureArrays) -> Array:
    return np.hstack([np.empty((len(columns), 0)), *parts], dtype=np.float32)


def _commonest(y: Array, n_classes: int) -> Array | None:
    return np.argsort(-np.bincount(y), kind="stable")[:MAX_TARGET_COLUMNS] if n_classes > 2 else None


def _as_columns(y: Array, classes: Array | None) -> Array:
    return (y[:, None] if classes is None else y[:, None] == classes).astype(float)
