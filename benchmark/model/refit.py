"""Fitting a study's model again, in its worker, and checking that it is the same model."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tierbench.algorithms.base import Algorithm, Params, Space
from tierbench.algorithms.errors import checking_imports
from tierbench.algorithms.training.train import FittedModel, TrainingResult
from tierbench.datasets.sampling.view import DataView
from tierbench.datasets.storage.chunks import gather
from tierbench.errors import TierbenchError
from tierbench.execution.job import JobData, fit_job, held_out_predictions, load_data, params_json
from tierbench.execution.worker import load_algorithm
from tierbench.model.calibration import Calibration
from tierbench.study.jobs import Job
from tierbench.utils.arrays import Array

# As a share of the predictions' spread. It allows for float32 sums in another order, and for nothing else.
TOLERANCE = 1e-3
MAX_ROWS_CALIBRATED = 100_000


@dataclass(frozen=True)
class RefittedModel:
    data: JobData
    model: FittedModel
    calibration: Calibration | None


def refit(job: Job, entry: bytes, saved: tuple[str, tuple[Array, Array], str] | None) -> RefittedModel:
    """Fit the job's model. Without `saved`, tune it afresh.

    `saved` holds the study's settings as JSON, rows of the table with its predictions for them, and the error to raise
    if the model's differ.
    """
    data = load_data(job)
    with checking_imports(job.algorithm):
        restored = _restore_params(json.loads(saved[0]), load_algorithm(entry).space(data.train)) if saved else None
        # A plugin that draws on a global generator gives the same model only after the same tuning.
        for params in (None,) if restored is None else (restored, None):
            trained = fit_job(job, algorithm := load_algorithm(entry), data, params)
            if saved is None or _reproduces(trained.model, data, *saved[1]):
                calibration = _calibrate(job, algorithm, data, trained) if data.train.n_classes else None
                return RefittedModel(data, trained.model, calibration)
    raise TierbenchError(saved and saved[2])


def predict(refitted: RefittedModel, features: pa.Table) -> Array:
    """Return numbers, or calibrated probabilities. The features that a selection left out may be absent."""
    rows, schema = np.arange(len(features)), refitted.data.train.features.schema
    if features.num_columns < len(schema):
        features = pa.concat_tables([schema.empty_table(), features], promote_options="permissive")
    scores = refitted.model.predict(DataView(features, rows, np.zeros_like(rows), refitted.data.train.n_classes))
    return refitted.calibration(scores) if refitted.calibration else scores


def training_sample(refitted: RefittedModel, size: int) -> pa.Table:
    sample = refitted.data.train.sample(size, seed=0)
    return gather(sample.features, sample.rows)


def _reproduces(model: FittedModel, data: JobData, rows: Array, expected: Array) -> bool:
    predicted = model.predict(replace(data.test, rows=rows, target=np.zeros_like(rows)))
    return np.allclose(predicted, expected, rtol=1e-12, atol=TOLERANCE * expected.std())


def _restore_params(stored: Params, space: Space) -> Params | None:
    """Return the parameters that the record's JSON stands for, or None if they must be tuned again.

    Only numbers and the algorithm's own choices get through: text from an untrusted store could name a file to load.
    """
    params = {}
    for name, value in stored.items():
        choices = [each for each in space.get(name, ()) if json.loads(params_json({name: each}))[name] == value]
        choices = [each for each in choices if type(each) is type(value)] or choices
        if len(choices) == 1:
            params[name] = choices[0]
        elif isinstance(value, int | float):
            params[name] = value
        else:
            return None
    return params


def _calibrate(job: Job, algorithm: Algorithm, data: JobData, trained: TrainingResult) -> Calibration:
    positions, scores = held_out_predictions(job, algorithm, data, trained.params)
    if not len(positions):
        raise TierbenchError(f"{job.dataset} has too few rows of its rarer class to calibrate probabilities on.")
    kept = np.random.default_rng(0).permutation(len(positions))[:MAX_ROWS_CALIBRATED]
    rows = data.train.take(positions[kept])
    return Calibration.fit(scores[kept], rows.target, trained.model.predict(rows))
