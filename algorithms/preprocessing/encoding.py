"""The preprocessing that each family of algorithms wants."""

from typing import Literal

import numpy as np

from tierbench.algorithms.preprocessing import encoders
from tierbench.algorithms.preprocessing.columns import FeatureArrays
from tierbench.algorithms.scale import MAX_LEVELS, MAX_ONE_HOT
from tierbench.utils.arrays import Array

Encoding = tuple[type[encoders.FeatureEncoder], ...]

SCALED: Encoding = (encoders.ScaledNumbers, encoders.OneHot, encoders.CrossFittedMeans, encoders.Words)
LINEAR: Encoding = (encoders.LinearNumbers, encoders.OneHot, encoders.CrossFittedMeans, encoders.Words)
PIECEWISE: Encoding = (*SCALED, encoders.Ramps)
ADDITIVE: Encoding = (*LINEAR, encoders.Ramps)
TREES: Encoding = (encoders.RawNumbers, encoders.LevelMeans, encoders.CrossFittedMeans, encoders.Words)
# The numbers of levels come last, where `TrainingData.n_codes` finds them.
EMBEDDED: Encoding = (
    encoders.ScaledNumbers,
    encoders.Ramps,
    encoders.CrossFittedMeans,
    encoders.Words,
    encoders.LevelNumbers,
)
NATIVE: Encoding = (encoders.RawNumbers, encoders.Words, encoders.LevelCodes)
ENCODINGS: dict[str, Encoding | Literal["frame"]] = {
    "scaled": SCALED,
    "linear": LINEAR,
    "trees": TREES,
    "frame": "frame",
}

MAX_TARGET_COLUMNS = 8


class Encoder:
    """An encoding, fitted to one set of training rows. It gives float32, with at least one column."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding

    def fit_transform(self, columns: FeatureArrays, y: Array, n_classes: int) -> Array:
        self.classes = _commonest(y, n_classes)
        target = _as_columns(y, self.classes)
        self.encoders = [encoder() for encoder in _limit_one_hot(self.encoding, columns, target.shape[1])]
        x = _as_float32([encoder.fit_transform(columns, target) for encoder in self.encoders], columns)
        self.varies = ~((x == x[0]).all(axis=0) | np.isnan(x).all(axis=0))
        codes = sum(len(encoder.numbers) for encoder in self.encoders if isinstance(encoder, encoders.LevelNumbers))
        self.n_codes = int(self.varies[len(self.varies) - codes :].sum())
        return self._keep_varying(x)

    @property
    def incremental_encoders(self) -> list[encoders.CrossFittedMeans]:
        """The encoders that gain from more rows than one part has: those for categories of many levels."""
        return [each for each in self.encoders if isinstance(each, encoders.CrossFittedMeans) and each.totals]

    def partial_fit(self, columns: FeatureArrays, y: Array) -> None:
        for encoder in self.incremental_encoders:
            encoder.partial_fit(columns, _as_columns(y, self.classes))

    def transform_train(self, columns: FeatureArrays) -> Array:
        return self._keep_varying(_as_float32([encoder.transform_train(columns) for encoder in self.encoders], columns))

    def transform(self, columns: FeatureArrays) -> Array:
        return self._keep_varying(_as_float32([encoder.transform(columns) for encoder in self.encoders], columns))

    def _keep_varying(self, x: Array) -> Array:
        return x.compress(self.varies, axis=1) if self.varies.any() else np.zeros((len(x), 1), dtype=np.float32)


def target_columns(y: Array, n_classes: int) -> Array:
    """Return a number or a binary target as one column, and any other as 0/1 columns for its commonest classes."""
    return _as_columns(y, _commonest(y, n_classes))


def _limit_one_hot(encoding: Encoding, columns: FeatureArrays, outputs: int) -> Encoding:
    """Replace one-hot columns by mean targets, where there are so many categories that they would swamp a model."""
    one_hot = sum(min(int(np.count_nonzero(np.bincount(codes))), MAX_LEVELS) for codes in columns.codes.T)
    if encoders.OneHot not in encoding or one_hot <= max(MAX_ONE_HOT, outputs * columns.codes.shape[1]):
        return encoding
    others = (encoder for encoder in encoding if encoder not in (encoders.OneHot, encoders.CrossFittedMeans))
    return (*others, encoders.AllCrossFittedMeans)


def _as_float32(parts: list[Array], columns: FeatureArrays) -> Array:
    return np.hstack([np.empty((len(columns), 0)), *parts], dtype=np.float32)


def _commonest(y: Array, n_classes: int) -> Array | None:
    return np.argsort(-np.bincount(y), kind="stable")[:MAX_TARGET_COLUMNS] if n_classes > 2 else None


def _as_columns(y: Array, classes: Array | None) -> Array:
    return (y[:, None] if classes is None else y[:, None] == classes).astype(float)
