"""One job, from its rows to its result. A later refit shares this code, and so gets the same model."""

import errno
import json
import random
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tierbench.algorithms import warmup
from tierbench.algorithms.base import Algorithm, Params
from tierbench.algorithms.errors import InstallationError, Skip, checking_imports
from tierbench.algorithms.scale import DataScale, width_of
from tierbench.algorithms.training.train import TrainingResult, train, train_on_dummy_rows
from tierbench.algorithms.training.validation import CrossValidation
from tierbench.analysis.metrics import metric_for
from tierbench.datasets.sampling.draws import VariantData, draw
from tierbench.datasets.sampling.splits import TimeSplitter
from tierbench.datasets.sampling.variants import Axis, derive_seed
from tierbench.datasets.sampling.view import DataView
from tierbench.execution.clock import Clock, ClockReading
from tierbench.study.jobs import InterimResult, Job, JobRecord, JobResult, JobStatus, Predictions
from tierbench.utils.arrays import Array, Rows

MAX_ERROR_LENGTH = 500


@dataclass(frozen=True)
class JobData(VariantData):
    """A draw with the samples that all algorithms share: `tuning`, and `test` if there were too many to score."""

    tuning: DataView
    scale: DataScale


def load_data(job: Job) -> JobData:
    """Draw the job's training, tuning and test rows."""
    seed = _split_seed(job)
    drawn = draw(job.content_hash, job.variant, seed, job.split)
    if len(drawn.test) > job.method.scored_rows:
        drawn = replace(drawn, test=drawn.test.sample(job.method.scored_rows, derive_seed(seed, "scoring")))
    scale = DataScale.of(drawn.full_rows, width_of(drawn.table.features), job.method)
    tuning = drawn.train
    if (size := scale.bounded(len(tuning), scale.tuning_rows)) < len(tuning):
        tuning = tuning.sample(size, derive_seed(seed, "tuning", str(job.variant)))
    return JobData(**vars(drawn), tuning=tuning, scale=scale)


def fit_job(job: Job, algorithm: Algorithm, data: JobData, params: Params | None = None) -> TrainingResult:
    """Tune the algorithm and refit it. With `params`, only refit it."""
    return train(data.train, _validation(job, algorithm, data), data.scale, params)


def held_out_predictions(job: Job, algorithm: Algorithm, data: JobData, params: Params) -> tuple[Rows, Array]:
    """Return positions in `data.train`, and for each the prediction of a model that was fitted without it."""
    positions, predicted = _validation(job, algorithm, data).held_out_predictions(params)
    return data.train.rows.searchsorted(data.tuning.rows[positions]), predicted


def params_json(params: Params) -> str:
    return json.dumps(dict(params), default=_json_value)


def run_job(
    job: Job, load: Callable[[], Algorithm], clock: Clock, announce: Callable[[JobRecord | InterimResult], None]
) -> JobResult:
    """Fit and score a job, and return its result.

    Whatever the algorithm raises becomes its record. Trouble with the machine is raised, and stops the study.
    `announce` gets what is known before the algorithm runs, which is all that a crash will leave. If out-of-fold
    predictions follow, it also gets the job's result first, and what is returned is the result of those.
    """
    data = load_data(job)
    announced = JobRecord(
        JobStatus.OK, n_train=len(data.train), n_test=len(data.test), n_features=data.train.features.num_columns
    )
    announce(announced)
    warmup.pause.set(clock.paused)
    try:
        with checking_imports(job.algorithm):
            algorithm = load()
            if algorithm.rehearses:
                train_on_dummy_rows(type(algorithm), min(data.train.n_classes, 3))
            result, params = _fit_and_score(job, algorithm, data, clock, announced)
            if not job.holds_out or result.record.cv_score is None:
                return result
            announce(InterimResult(result))
            started = clock.read().seconds
            positions, predicted = held_out_predictions(job, algorithm, data, params)
            record = replace(announced, held_out_seconds=clock.read().seconds - started)
            return JobResult(record, held_out=_predictions(data, data.train.take(positions), predicted))
    except BaseException as error:
        is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if is_disk_full or isinstance(error, InstallationError):
            raise
        return JobResult(_with_times(_error_record(job, announced, error), clock.read(), clock))


def _fit_and_score(
    job: Job, algorithm: Algorithm, data: JobData, clock: Clock, record: JobRecord
) -> tuple[JobResult, Params]:
    clock.start()
    trained = fit_job(job, algorithm, data)
    fitted = clock.read()
    predicted = trained.model.predict(data.test)
    record = replace(
        record,
        predict_seconds=clock.read().seconds - fitted.seconds,
        score=metric_for(data.test.n_classes).measure(data.test.target, predicted),
        cv_score=trained.cv_score,
        rows_used=trained.rows_used,
        params=params_json(trained.params),
        pipeline=algorithm.describe(),
        settings=trained.settings,
        candidates=trained.candidates,
        edges=trained.edges,
        tuned_on=len(data.tuning),
        kept=list(trained.model.preprocessor.kept),
        probabilities=algorithm.gives_probabilities and data.test.n_classes > 0,
    )
    predictions = _predictions(data, data.test, predicted) if job.variant.axis is Axis.FULL else None
    return JobResult(_with_times(record, fitted, clock), predictions), trained.params


def _with_times(record: JobRecord, fitted: ClockReading, clock: Clock) -> JobRecord:
    return replace(
        record,
        seconds=fitted.seconds,
        cpu_seconds=fitted.cpu_seconds,
        warmup_seconds=clock.read().warmup_seconds,
        peak_mb=clock.growth() / 1e6,
    )


def _predictions(data: JobData, rows: DataView, predicted: Array) -> Predictions:
    table = data.table
    groups = table.copies if table.groups is None else table.groups
    return Predictions(
        table.source_rows[rows.rows],
        rows.target,
        predicted,
        groups=None if groups is None else groups[rows.rows],
        periods=None if table.times is None else TimeSplitter(table.times).periods(rows.rows),
    )


def _error_record(job: Job, record: JobRecord, error: BaseException) -> JobRecord:
    message = " ".join(str(error).split())[:MAX_ERROR_LENGTH]
    if isinstance(error, Skip):
        return replace(record, status=JobStatus.SKIPPED, error=message)
    print(f"{job} failed:", *traceback.format_exception(error), sep="\n", flush=True)
    status = JobStatus.OUT_OF_MEMORY if isinstance(error, MemoryError) else JobStatus.FAILED
    return replace(record, status=status, error=f"{type(error).__name__}: {message}")


def _validation(job: Job, algorithm: Algorithm, data: JobData) -> CrossValidation:
    seed = derive_seed(_split_seed(job), str(job.variant), job.algorithm)
    # For plugins that take their randomness from a global generator.
    random.seed(seed)
    np.random.seed(seed)
    return CrossValidation(algorithm, data.tuning, data.folds, job.method, seed)


def _split_seed(job: Job) -> int:
    # The first split is the one that was checked for leaks when the data were prepared.
    return derive_seed(job.seed, "fresh split", job.split) if job.split else job.seed


def _json_value(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else getattr(value, "__name__", None) or repr(value)
