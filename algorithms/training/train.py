"""An algorithm's whole pipeline: encode, tune on the folds, and refit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa

from tierbench.algorithms.base import Algorithm, FitContext, Params, centre, edges
from tierbench.algorithms.data import LaterParts, Predictor, TrainingData
from tierbench.algorithms.errors import Skip
from tierbench.algorithms.method import TrainingMethod
from tierbench.algorithms.preprocessing.columns import FeatureArrays
from tierbench.algorithms.preprocessing.pipeline import Preprocessor
from tierbench.algorithms.scale import DataScale
from tierbench.algorithms.training.validation import CrossValidation, varies
from tierbench.analysis.metrics import metric_for
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, Rows

CELLS_PER_PREDICTION = 10**7
MAX_ROWS_PER_PREDICTION = 50_000
RUNS_PER_PART = 64
DUMMY_ROWS = 40


@dataclass(frozen=True)
class FittedModel:
    """A refitted model, with all that was learned to encode rows for it."""

    preprocessor: Preprocessor
    predictor: Predictor
    batch: int

    def predict(self, data: DataView) -> Array:
        preprocessor = self.preprocessor
        encoded = (preprocessor.transform(preprocessor.read(batch.table())) for batch in data.batches(self.batch))
        return np.concatenate([preprocessor.coding.decode(self.predictor(x), len(x)) for x in encoded])


@dataclass(frozen=True)
class TrainingResult:
    """A model and how it was chosen. `cv_score` is AUC or NMSE, or None if no fold could be scored."""

    model: FittedModel
    params: Params
    cv_score: float | None
    rows_used: int
    settings: int
    candidates: int
    edges: list[str]


def train(
    data: DataView, validation: CrossValidation, scale: DataScale, params: Params | None = None
) -> TrainingResult:
    """Tune and refit on `data`. Tuning uses the rows of `validation`, and is skipped if `params` are given."""
    if not varies(data.target):
        raise Skip("The target has one value in these training rows.")
    algorithm = validation.algorithm
    space = algorithm.space(data)
    cv_score, candidates, at_edge = None, 0, []
    if params is None and (tuned := validation.tune(space)):
        cv_score = metric_for(data.n_classes).score_at(tuned.best.skill)
        params, candidates, at_edge = tuned.best.params, tuned.candidates, edges(space, tuned.best.params)
    params = centre(space) if params is None else params

    bound = algorithm.most_rows(scale)
    if (rows_used := scale.bounded(len(data), bound)) < len(data):
        data = data.sample(rows_used, validation.seed)
    preprocessor, encoded = _encode(data, validation, min(scale.parts(bound), len(data)))
    batch = min(CELLS_PER_PREDICTION // encoded.x.shape[1], MAX_ROWS_PER_PREDICTION)
    model = FittedModel(preprocessor, algorithm.fit(encoded, params, FitContext(validation.seed)), batch)
    settings = sum(name not in space or len(list(space[name])) > 1 for name in params)
    return TrainingResult(model, params, cv_score, len(data), settings, candidates, at_edge)


@cache
def train_on_dummy_rows(kind: type[Algorithm], n_classes: int) -> None:
    """Train an algorithm once on made-up rows, so that no job's time includes the costs of a first call."""
    rows = np.arange(DUMMY_ROWS)
    levels = pa.array(np.array(["a", "b", "c"])[rows % 3]).dictionary_encode()
    features = pa.table({"number": np.exp(rows / 5), "category": levels})
    data = DataView(features, rows, rows % (n_classes or 7), n_classes)
    halves = [(rows[: DUMMY_ROWS // 2], rows[DUMMY_ROWS // 2 :])]
    validation = CrossValidation(kind(), data, lambda *_: halves, TrainingMethod(), seed=0)
    train(data, validation, DataScale(DUMMY_ROWS, 1, DUMMY_ROWS)).model.predict(data)


def _encode(data: DataView, validation: CrossValidation, parts: int) -> tuple[Preprocessor, TrainingData]:
    # Rows that come in parts are never read whole.
    unfitted, columns = validation.tuning_arrays if data is validation.data or parts > 1 else validation.read(data)
    preprocessor = unfitted.for_target(data.target, data.n_classes)
    if parts == 1:
        return preprocessor, preprocessor.fit(columns, data.target, validation.seed)
    preprocessor.kinds = preprocessor.kinds.with_all_levels(data)
    return preprocessor, _encode_in_parts(data, parts, preprocessor, validation.seed)


def _encode_in_parts(data: DataView, count: int, preprocessor: Preprocessor, seed: int) -> TrainingData:
    """Fit the preprocessing, and return the first of `count` parts, which leads to the others."""
    parts = _split_into_parts(data, count)

    def read(part: Rows) -> tuple[FeatureArrays, Array]:
        view = data.take(part)
        return preprocessor.read(view.table()), view.target

    def others() -> Iterator[TrainingData]:
        return (preprocessor.transform_train(*read(part)) for part in parts[1:])

    first = preprocessor.fit(*read(parts[0]), seed)
    if preprocessor.encoder.incremental_encoders:
        for part in parts[1:]:
            preprocessor.partial_fit(*read(part))
        first = preprocessor.transform_train(*read(parts[0]))
    return replace(first, rest=LaterParts(count - 1, sum(map(len, parts[1:])), others))


def _split_into_parts(data: DataView, count: int) -> list[Rows]:
    """Return positions in `data`, in parts that each resemble the whole and hold every class.

    A part is made of runs of neighbouring rows, which are quick to read, from all over a file that may be sorted.
    """
    parts: list[list[Rows]] = [[] for _ in range(count)]
    classes = (np.flatnonzero(data.target == label) for label in range(data.n_classes))
    for rows in classes if data.n_classes else [np.arange(len(data))]:
        if len(rows):
            runs = np.array_split(np.resize(rows, count) if len(rows) < count else rows, count * RUNS_PER_PART)
            for number, part in enumerate(parts):
                part.append(np.concatenate(runs[number::count]))
    return [np.sort(np.concatenate(parts.pop(0))) for _ in range(count)]
