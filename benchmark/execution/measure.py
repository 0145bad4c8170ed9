"""One job, from its data to its outcome. This is the timing boundary."""

import errno
import json
import random
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tierbench.algorithms import warmup
from tierbench.algorithms.contract import Algorithm
from tierbench.algorithms.errors import Skip
from tierbench.algorithms.rehearsal import rehearse
from tierbench.algorithms.samples import metric_for
from tierbench.algorithms.training import train
from tierbench.datasets.draws import draw
from tierbench.datasets.seeds import derive_seed
from tierbench.datasets.variants import Axis
from tierbench.execution.clock import Clock
from tierbench.records import Job, Outcome, Predictions, Record, Status

LONGEST_ERROR = 500


def run_job(job: Job, load: Callable[[], Algorithm], clock: Clock, announce: Callable[[Record], None]) -> Outcome:
    """Whatever the algorithm raises becomes its record. Trouble with the machine is raised, and stops the study.

    `announce` gets what is known before the algorithm runs, which is all that a crash will leave.
    """
    data = draw(job.content_hash, job.variant, job.seed)
    record = Record(
        Status.OK, n_train=len(data.train), n_test=len(data.test), n_features=data.train.features.num_columns
    )
    announce(record)
    seed = derive_seed(job.seed, str(job.variant), job.algorithm)
    warmup.pause.set(clock.paused)
    try:
        algorithm = load()
        if algorithm.rehearses:
            rehearse(type(algorithm), min(data.train.n_classes, 3))
        random.seed(seed)
        np.random.seed(seed)

        clock.start()
        trained = train(algorithm, data.train, data.folds, seed)
        fitted = clock.read()

        predicted = trained.model.predict(data.test)
        finished = clock.read()
        record = replace(
            record,
            score=metric_for(data.test.n_classes).measure(data.test.target, predicted),
            cv_score=trained.cv_score,
            predict_seconds=finished.seconds - fitted.seconds,
            rows_used=len(data.train),
            params=json.dumps(dict(trained.params), default=_plain),
            pipeline=algorithm.describe(),
            settings=trained.settings,
            candidates=trained.candidates,
            edges=trained.edges,
        )
        predictions = Predictions(data.source_rows, data.test.target, predicted)
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        fitted = finished = clock.read()
        record, predictions = _after_error(job, record, error), None
    record = replace(
        record,
        seconds=fitted.seconds,
        cpu_seconds=fitted.cpu_seconds,
        warmup_seconds=finished.warmup_seconds,
        peak_mb=clock.growth() / 1e6,
    )
    return Outcome(record, predictions if job.variant.axis is Axis.FULL else None)


def _after_error(job: Job, record: Record, error: BaseException) -> Record:
    message = " ".join(str(error).split())[:LONGEST_ERROR]
    if isinstance(error, Skip):
        return replace(record, status=Status.SKIPPED, error=message)
    print(f"{job} failed:", *traceback.format_exception(error), sep="\n", flush=True)
    status = Status.OUT_OF_MEMORY if isinstance(error, MemoryError) else Status.FAILED
    return replace(record, status=status, error=f"{type(error).__name__}: {message}")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else getattr(value, "__name__", None) or repr(value)
