"""One job, from its rows to its result. A later refit shares this code, and so gets the same model."""

import errno
import json
import random
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tierbench.algorithms import warmup
from tierbench.algorithms.base import Params
from tierbench.algorithms.builtin import AlgorithmEntry
from tierbench.algorithms.errors import InstallationError, Skip, checking_imports
from tierbench.algorithms.scale import DataScale, width_of
from tierbench.algorithms.training.train import TrainingResult, calibrate, hold_out, train, train_on_dummy_rows
from tierbench.algorithms.training.validation import CrossValidation
from tierbench.analysis.inputs.context import INCUMBENT
from tierbench.analysis.metrics import metric_for
from tierbench.datasets.sampling.draws import VariantData, draw
from tierbench.datasets.sampling.splits import TimeSplitter
from tierbench.datasets.sampling.variants import Axis, derive_seed
from tierbench.datasets.sampling.view import DataView
from tierbench.execution.clock import Clock, ClockReading
from tierbench.study.jobs import InterimResult, Job, JobRecord, JobResult, JobStatus, Predictions
from tierbench.study.predictions import score_fields
from tierbench.utils.arrays import Array, at_rows

MAX_ERROR_LENGTH = 500


@dataclass(frozen=True)
class JobData(VariantData):
    """A draw with the samples that all algorithms share: `tuning`, and `test` if there were too many to score."""

    tuning: DataView
    scale: DataScale


def load_data(job: Job, all_rows: bool = False) -> JobData:
    """Draw the job's training, tuning and test rows. With `all_rows`, the test rows are training rows too."""
    seed = _split_seed(job)
    drawn = draw(job.content_hash, job.variant, seed, job.split, all_rows)
    if len(drawn.test) > job.method.scored_rows:
        drawn = replace(drawn, test=drawn.test.sample(job.method.scored_rows, derive_seed(seed, "scoring")))
    if job.algorithm == INCUMBENT:
        scores = _incumbent_column(drawn.table.incumbent)
        drawn = replace(drawn, train=replace(drawn.train, features=scores), test=replace(drawn.test, features=scores))
    scale = DataScale.of(drawn.full_rows, width_of(drawn.table.features), job.method)
    tuning = drawn.train
    if (size := scale.bounded(len(tuning), scale.tuning_rows)) < len(tuning):
        tuning = tuning.sample(size, derive_seed(seed, "tuning", str(job.variant)))
    return JobData(**vars(drawn), tuning=tuning, scale=scale)


def validation_for(job: Job, entry: AlgorithmEntry, data: JobData) -> CrossValidation:
    """Load the algorithm, and return it with the job's folds, metric and seed."""
    algorithm, seed = entry.load(), derive_seed(_split_seed(job), str(job.variant), job.algorithm)
    if algorithm.rehearses:
        train_on_dummy_rows(type(algorithm), min(data.train.n_classes, 3))
    # For plugins that take their randomness from a global generator.
    random.seed(seed)
    np.random.seed(seed)
    metric = metric_for(data.train.n_classes, job.metric, entry.metrics)
    return CrossValidation(algorithm, data.tuning, data.folds, job.method, seed, metric)


def gives_probabilities(validation: CrossValidation) -> bool:
    """Return whether the predictions are probabilities, as the algorithm's own or after calibration."""
    is_calibrated = validation.metric.rewards == "probability"
    return validation.data.n_classes > 0 and (validation.algorithm.gives_probabilities or is_calibrated)


def params_json(params: Params) -> str:
    return json.dumps(dict(params), default=_json_value)


def run_job(
    job: Job, load: Callable[[], AlgorithmEntry], clock: Clock, announce: Callable[[JobRecord | InterimResult], None]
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
            validation = validation_for(job, load(), data)
            result, trained = _fit_and_score(job, validation, data, clock, announced)
            if not job.holds_out or result.record.cv_score is None:
                return result
            announce(InterimResult(result))
            started = clock.read().seconds
            held_out = hold_out(trained, validation)
            record = replace(announced, held_out_seconds=clock.read().seconds - started)
            if job.calibrates:
                calibration = calibrate(trained.model.predict, held_out, gives_probabilities(validation))
                record = replace(record, calibration=calibration.to_json())
            return JobResult(record, held_out=_predictions(data, held_out.rows, held_out.predicted))
    except BaseException as error:
        is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if is_disk_full or isinstance(error, InstallationError):
            raise
        return JobResult(_with_times(_error_record(job, announced, error), clock.read(), clock))


def _fit_and_score(
    job: Job, validation: CrossValidation, data: JobData, clock: Clock, record: JobRecord
) -> tuple[JobResult, TrainingResult]:
    algorithm, metric, is_full = validation.algorithm, validation.metric, job.variant.axis is Axis.FULL
    clock.start()
    trained = train(data.train, validation, data.scale)
    fitted = clock.read()
    predicted = trained.model.predict(data.test)
    predict_seconds, predictions = clock.read().seconds - fitted.seconds, _predictions(data, data.test, predicted)
    record = replace(
        record,
        **score_fields(predictions, metric, data.test.n_classes, with_replicates=is_full),
        predict_seconds=predict_seconds,
        cv_chance=None if metric.has_fixed_scale else trained.cv_chance,
        cv_score=trained.cv_score,
        rows_used=trained.rows_used,
        params=params_json(trained.params),
        pipeline=algorithm.describe(),
        settings=trained.settings,
        candidates=trained.candidates,
        edges=trained.edges,
        tuned_on=len(data.tuning),
        kept=list(trained.model.preprocessor.kept),
        probabilities=gives_probabilities(validation),
        ignores_weights=data.train.weights is not None and not algorithm.takes_weights,
    )
    return JobResult(_with_times(record, fitted, clock), predictions if is_full else None), trained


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
        groups=at_rows(groups, rows.rows),
        periods=None if table.times is None else TimeSplitter(table.times).periods(rows.rows),
        weights=rows.weights,
        benefits=at_rows(table.benefits, rows.rows),
        costs=at_rows(table.costs, rows.rows),
    )


def _incumbent_column(scores: Array | None) -> pa.Table:
    if scores is None:
        return pa.table({})
    column = pa.array(scores)
    return pa.table({INCUMBENT: column.dictionary_encode() if scores.dtype.kind == "i" else column})


def _error_record(job: Job, record: JobRecord, error: BaseException) -> JobRecord:
    message = " ".join(str(error).split())[:MAX_ERROR_LENGTH]
    if isinstance(error, Skip):
        return replace(record, status=JobStatus.SKIPPED, error=message)
    print(f"{job} failed:", *traceback.format_exception(error), sep="\n", flush=True)
    status = JobStatus.OUT_OF_MEMORY if isinstance(error, MemoryError) else JobStatus.FAILED
    return replace(record, status=status, error=f"{type(error).__name__}: {message}")


def _split_seed(job: Job) -> int:
    # The first split is the one that was checked for leaks when the data were prepared.
    return derive_seed(job.seed, "fresh split", job.split) if job.split else job.seed


def _json_value(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else getattr(value, "__name__", None) or repr(value)
