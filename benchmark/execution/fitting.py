"""From a job to its rows and its model. A study and any later refit share this, so they get the same model."""

import json
import random
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tierbench.algorithms.contract import Algorithm
from tierbench.algorithms.scale import Scale, width_of
from tierbench.algorithms.space import Params
from tierbench.algorithms.training import Trained, train
from tierbench.algorithms.validation import Validation
from tierbench.analysis.metrics import Array
from tierbench.datasets.draws import Draw, draw
from tierbench.datasets.seeds import derive_seed
from tierbench.datasets.view import DataView, Rows
from tierbench.records import Job


@dataclass(frozen=True)
class JobData(Draw):
    """A draw with the samples that all algorithms share: `tuning`, and `test` if there were too many to score."""

    tuning: DataView
    scale: Scale


def load_data(job: Job) -> JobData:
    seed = _split_seed(job)
    drawn = draw(job.content_hash, job.variant, seed)
    if len(drawn.test) > job.method.scored_rows:
        drawn = replace(drawn, test=drawn.test.sample(job.method.scored_rows, derive_seed(seed, "scoring")))
    scale = Scale.of(drawn.full_rows, width_of(drawn.table.features), job.method)
    tuning = drawn.train
    if (size := scale.bounded(len(tuning), scale.tuning_rows)) < len(tuning):
        tuning = tuning.sample(size, derive_seed(seed, "tuning", str(job.variant)))
    return JobData(**vars(drawn), tuning=tuning, scale=scale)


def fit_job(job: Job, algorithm: Algorithm, data: JobData, params: Params | None = None) -> Trained:
    """Tune and refit. With `params`, only refit."""
    return train(data.train, _validation(job, algorithm, data), data.scale, params)


def held_out_predictions(job: Job, algorithm: Algorithm, data: JobData, params: Params) -> tuple[Rows, Array]:
    """Positions in `data.train`, and for each the prediction of a model that was fitted without it."""
    positions, predicted = _validation(job, algorithm, data).held_out_predictions(params)
    return data.train.rows.searchsorted(data.tuning.rows[positions]), predicted


def params_json(params: Params) -> str:
    return json.dumps(dict(params), default=_plain)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else getattr(value, "__name__", None) or repr(value)


def _validation(job: Job, algorithm: Algorithm, data: JobData) -> Validation:
    seed = derive_seed(_split_seed(job), str(job.variant), job.algorithm)
    # For plugins that take their randomness from a global generator.
    random.seed(seed)
    np.random.seed(seed)
    return Validation(algorithm, data.tuning, data.folds, job.method, seed)


def _split_seed(job: Job) -> int:
    # The first split is the one that was checked for leaks when the data were prepared.
    return derive_seed(job.seed, "fresh split", job.split) if job.split else job.seed
