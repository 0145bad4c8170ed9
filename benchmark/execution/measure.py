"""One job, from its data to its outcome. This is the timing boundary."""

import errno
import traceback
from collections.abc import Callable
from dataclasses import replace

from tierbench.algorithms import warmup
from tierbench.algorithms.contract import Algorithm
from tierbench.algorithms.errors import Skip
from tierbench.algorithms.libraries import InstallationError, checking_imports
from tierbench.algorithms.rehearsal import rehearse
from tierbench.algorithms.samples import metric_for
from tierbench.algorithms.space import Params
from tierbench.analysis.metrics import Array
from tierbench.datasets.variants import Axis
from tierbench.datasets.view import DataView
from tierbench.execution.clock import Clock, Reading
from tierbench.execution.fitting import JobData, fit_job, held_out_predictions, load_data, params_json
from tierbench.records import Job, Outcome, Predictions, Record, Scored, Status

LONGEST_ERROR = 500


def run_job(
    job: Job, load: Callable[[], Algorithm], clock: Clock, announce: Callable[[Record | Scored], None]
) -> Outcome:
    """Whatever the algorithm raises becomes its record. Trouble with the machine is raised, and stops the study.

    `announce` gets what is known before the algorithm runs, which is all that a crash will leave. If out-of-fold
    predictions follow, it also gets the job's result first, and what is returned is the outcome of those.
    """
    data = load_data(job)
    announced = Record(
        Status.OK, n_train=len(data.train), n_test=len(data.test), n_features=data.train.features.num_columns
    )
    announce(announced)
    warmup.pause.set(clock.paused)
    try:
        with checking_imports(job.algorithm):
            algorithm = load()
            if algorithm.rehearses:
                rehearse(type(algorithm), min(data.train.n_classes, 3))
            outcome, params = _fit_and_score(job, algorithm, data, clock, announced)
            if not job.holds_out or outcome.record.cv_score is None:
                return outcome
            announce(Scored(outcome))
            started = clock.read().seconds
            positions, predicted = held_out_predictions(job, algorithm, data, params)
            record = replace(announced, held_out_seconds=clock.read().seconds - started)
            return Outcome(record, held_out=_predictions(data, data.train.take(positions), predicted))
    except BaseException as error:
        is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if is_disk_full or isinstance(error, InstallationError):
            raise
        return Outcome(_timed(_after_error(job, announced, error), clock.read(), clock))


def _fit_and_score(
    job: Job, algorithm: Algorithm, data: JobData, clock: Clock, record: Record
) -> tuple[Outcome, Params]:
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
        kept=list(trained.model.preprocessing.kept),
        probabilities=algorithm.gives_probabilities and data.test.n_classes > 0,
    )
    predictions = _predictions(data, data.test, predicted) if job.variant.axis is Axis.FULL else None
    return Outcome(_timed(record, fitted, clock), predictions), trained.params


def _timed(record: Record, fitted: Reading, clock: Clock) -> Record:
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
        table.source_rows[rows.rows], rows.target, predicted, None if groups is None else groups[rows.rows]
    )


def _after_error(job: Job, record: Record, error: BaseException) -> Record:
    message = " ".join(str(error).split())[:LONGEST_ERROR]
    if isinstance(error, Skip):
        return replace(record, status=Status.SKIPPED, error=message)
    print(f"{job} failed:", *traceback.format_exception(error), sep="\n", flush=True)
    status = Status.OUT_OF_MEMORY if isinstance(error, MemoryError) else Status.FAILED
    return replace(record, status=status, error=f"{type(error).__name__}: {message}")
