"""Turning a model into JSON and arrays, and back. Only the classes that are listed here can be written or read."""

from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from tierbench.errors import TierbenchError

# A model file names these classes and their attributes. They may move, but renaming one makes a new format.
_CLASSES_BY_MODULE = {
    "algorithms.calibration": "Calibration",
    "algorithms.data": "TargetCoding",
    "algorithms.fitted.bayes": "BayesPath",
    "algorithms.fitted.combiner": "Combiner",
    "algorithms.fitted.estimator": "StoredEstimator",
    "algorithms.fitted.kernel": "KernelPath NystroemMap",
    "algorithms.fitted.linear": "Constant LinearPath OnlyCandidate Trend",
    "algorithms.fitted.model": "FittedModel Offset",
    "algorithms.fitted.neighbours": "ExactSearch NeighbourPath StoredSearch",
    "algorithms.fitted.nets": "DenseNet EmbeddingNet RecurrentNet",
    "algorithms.fitted.trees": "TreeModel TreeSum",
    "algorithms.preprocessing.columns": "ColumnKinds",
    "algorithms.preprocessing.encoders": "AllCrossFittedMeans CrossFittedMeans LevelMeans LevelNumbers LinearNumbers "
    "OneHot Ramps RawNumbers ScaledNumbers Words",
    "algorithms.preprocessing.encoding": "Encoder",
    "algorithms.preprocessing.pipeline": "Preprocessor",
    "analysis.scores.money": "Policy",
    "datasets.columns.profile": "ColumnProfile",
    "datasets.columns.schema": "ColumnSchema",
    "model.facts": "ModelFacts",
    "model.scorer": "Scorer",
}
MODULES = {name: f"tierbench.{module}" for module, names in _CLASSES_BY_MODULE.items() for name in names.split()}
# Only fitting needs these.
LEFT_OUT = ("encoding", "totals")
ALIGNMENT = 8


class Writer:
    """An encoder, which gathers the bytes of all the arrays that it meets, and notes if any are training rows."""

    def __init__(self) -> None:
        self.arrays, self.holds_rows = bytearray(), False

    def encode(self, value: Any) -> Any:
        """Return the value as JSON. Anything but a list or a scalar is an object whose first key says what it is."""
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case list():
                return list(map(self.encode, value))
            case tuple():
                return {"tuple": self.encode(list(value))}
            case dict():
                return {"dict": [self.encode(list(pair)) for pair in value.items()]}
            case pd.Index():
                return {"index": value.tolist()}
            case np.ndarray():
                start = len(self.arrays)
                self.arrays += value.tobytes() + bytes(-value.nbytes % ALIGNMENT)
                return {"array": value.dtype.str, "shape": value.shape, "start": start}
        return self._encode_object(value.as_data() if hasattr(value, "as_data") else value)

    def _encode_object(self, value: Any) -> Any:
        if MODULES.get(name := type(value).__name__) != type(value).__module__:
            raise TierbenchError(
                "The model cannot be saved, since it is made of a plugin's own code, and a model file holds none. "
                "Choose another --algorithm, or give `bench predict` the study's folder."
            )
        self.holds_rows |= getattr(value, "holds_rows", False)
        names = [each.name for each in fields(value)] if is_dataclass(value) else vars(value)
        return {
            "class": name,
            "fields": {each: self.encode(getattr(value, each)) for each in names if each not in LEFT_OUT},
        }


def decode(value: Any, arrays: bytes) -> Any:
    """Undo `Writer.encode`. Nothing is called but the constructors of plain containers."""
    match value:
        case list():
            return [decode(each, arrays) for each in value]
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"dict": pairs}:
            return dict(decode(pairs, arrays))
        case {"index": labels}:
            return pd.Index(labels, dtype="str")
        case {"array": kind, "shape": shape, "start": start}:
            return np.frombuffer(arrays, kind, int(np.prod(shape)), start).reshape(shape)
        case {"class": name, "fields": attributes}:
            made = object.__new__(resolve_name(f"{MODULES[name]}:{name}"))
            vars(made).update({each: decode(attributes[each], arrays) for each in attributes})
            return made
    return value
