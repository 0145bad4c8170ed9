"""An algorithm's whole pipeline: encode, tune on the folds, and refit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa

from tierbench.algorithms.base import Algorithm, FitContext, Params, centre, edges
from tierbench.algorithms.calibration import Calibration
from tierbench.algorithms.data import LaterParts, TrainingData
from tierbench.algorithms.errors import Skip
from tierbench.algorithms.fitted.model import FittedModel, Offset
from tierbench.algorithms.method import TrainingMethod
from tierbench.algorithms.preprocessing.columns import FeatureArrays
from tierbench.algorithms.preprocessing.pipeline import Preprocessor
from tierbench.algorithms.scale import DataScale
from tierbench.algorithms.training.validation import CrossValidation, with_weights
from tierbench.analysis.measuring import varies
from tierbench.analysis.metrics import metric_for
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array, Rows, quantile

CELLS_PER_PREDICTION = 10**7
MAX_ROWS_PER_PREDICTION = 50_000
RUNS_PER_PART = 64
DUMMY_ROWS = 40
MAX_ROWS_CALIBRATED = 100_000


@dataclass(frozen=True)
class HeldOut:
    """Training rows, and for each the prediction of a model that was fitted without it."""

    rows: DataView
    predicted: Array


@dataclass(frozen=True)
class TrainingResult:
    """A model and how it was chosen.

    `cv_score` is None if no fold could be scored, and `cv_chance` is a guess's score on the same rows. There are
    `held_out` predictions if the metric needed them.
    """

    model: FittedModel
    params: Params
    cv_score: float | None
    cv_chance: float | None
    rows_used: int
    settings: int
    candidates: int
    edges: list[str]
    held_out: HeldOut | None = None


def train(
    data: DataView, validation: CrossValidation, scale: DataScale, params: Params | None = None
) -> TrainingResult:
    """Tune and refit on `data`. Tuning uses the rows of `validation`, and is skipped if `params` are given."""
    if not varies(data.target):
        raise Skip("The target has one value in these training rows.")
    algorithm = validation.algorithm
    space = algorithm.space(data)
    cv_score, cv_chance, candidates, at_edge = None, None, 0, []
    if params is None and (tuned := validation.tune(space)):
        scores = validation.metric.scale_on(validation.data.target, data.n_classes, validation.data.weights)
        cv_score, cv_chance = scores.score_at(tuned.best.skill), scores.chance
        params, candidates, at_edge = tuned.best.params, tuned.candidates, edges(space, tuned.best.params)
    params = centre(space) if params is None else params

    bound = algorithm.most_rows(scale)
    if (rows_used := scale.bounded(len(data), bound)) < len(data):
        data = data.sample(rows_used, validation.seed)
    preprocessor, encoded = _encode(data, validation, min(scale.parts(bound), len(data)))
    batch = min(CELLS_PER_PREDICTION // encoded.x.shape[1], MAX_ROWS_PER_PREDICTION)
    model = FittedModel(preprocessor, algorithm.fit(encoded, params, FitContext(validation.seed)), batch)
    settings = sum(name not in space or len(list(space[name])) > 1 for name in params)
    return _adjusted(
        TrainingResult(model, params, cv_score, cv_chance, len(data), settings, candidates, at_edge), validation
    )


def hold_out(trained: TrainingResult, validation: CrossValidation) -> HeldOut:
    """Return the out-of-fold predictions of a model's settings. There are none if no fold can be scored."""
    if trained.held_out:
        return trained.held_out
    positions, predicted = validation.held_out_predictions(trained.params)
    return HeldOut(validation.data.take(positions), predicted)


def calibrate(predict: Callable[[DataView], Array], held_out: HeldOut, gives_probabilities: bool) -> Calibration:
    """Return the calibration of a classifier, from its final model's `predict` and its out-of-fold scores."""
    if not len(held_out.rows):
        raise Skip("There are too few rows of the rarer class to calibrate probabilities on.")
    kept = np.random.default_rng(0).permutation(len(held_out.rows))[:MAX_ROWS_CALIBRATED]
    rows = held_out.rows.take(kept)
    return Calibration.fit(held_out.predicted[kept], rows.target, predict(rows), rows.weights, gives_probabilities)


def _adjusted(trained: TrainingResult, validation: CrossValidation) -> TrainingResult:
    """Give a model the calibration or the offset that its metric rewards."""
    rewards, algorithm = validation.metric.rewards, validation.algorithm
    adjustment: Callable[[Array], Array]
    if rewards == "probability":
        held_out = hold_out(trained, validation)
        adjustment = calibration = calibrate(trained.model.predict, held_out, algorithm.gives_probabilities)
        predicted = calibration.for_folds()(held_out.predicted)
    elif rewards == "median" and not algorithm.is_given and len((held_out := hold_out(trained, validation)).rows):
        adjustment = Offset(quantile(held_out.rows.target - held_out.predicted, 0.5, held_out.rows.weights))
        predicted = adjustment(held_out.predicted)
    else:
        return trained
    model = replace(trained.model, adjustment=adjustment)
    return replace(trained, model=model, held_out=replace(held_out, predicted=predicted))


@cache
def train_on_dummy_rows(kind: type[Algorithm], n_classes: int) -> None:
    """Train an algorithm once on made-up rows, so that no job's time includes the costs of a first call."""
    rows = np.arange(DUMMY_ROWS)
    levels = pa.array(np.array(["a", "b", "c"])[rows % 3]).dictionary_encode()
    features = pa.table({"number": np.exp(rows / 5), "category": levels})
    data = DataView(features, rows, rows % (n_classes or 7), n_classes)
    halves = [(rows[: DUMMY_ROWS // 2], rows[DUMMY_ROWS // 2 :])]
    validation = CrossValidation(kind(), data, lambda *_: halves, TrainingMethod(), 0, metric_for(n_classes))
    train(data, validation, DataScale(DUMMY_ROWS, 1, DUMMY_ROWS)).model.predict(data)


def _encode(data: DataView, validation: CrossValidation, parts: int) -> tuple[Preprocessor, TrainingData]:
    # Rows that come in parts are never read whole.
    unfitted, columns = validation.tuning_arrays if data is validation.data or parts > 1 else validation.read(data)
    preprocessor = unfitted.for_target(data.target, data.n_classes, validation.logs_target)
    if parts == 1:
        return preprocessor, with_weights(preprocessor.fit(columns, data.target, validation.seed), data)
    preprocessor.kinds = preprocessor.kinds.with_all_levels(data)
    return preprocessor, _encode_in_parts(data, parts, preprocessor, validation.seed)


def _encode_in_parts(data: DataView, count: int, preprocessor: Preprocessor, seed: int) -> TrainingData:
    """Fit the preprocessing, and return the first of `count` parts, which leads to the others."""
    parts = _split_into_parts(data, count)

    def read(part: Rows) -> tuple[FeatureArrays, Array]:
        view = data.take(part)
        return preprocessor.read(view), view.target

    def others() -> Iterator[TrainingData]:
        return (with_weights(preprocessor.transform_train(*read(part)), data.take(part)) for part in parts[1:])

    first = preprocessor.fit(*read(parts[0]), seed)
    if preprocessor.encoder.incremental_encoders:
        for part in parts[1:]:
            preprocessor.partial_fit(*read(part))
        first = preprocessor.transform_train(*read(parts[0]))
    return replace(
        with_weights(first, data.take(parts[0])), rest=LaterParts(count - 1, sum(map(len, parts[1:])), others)
    )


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
