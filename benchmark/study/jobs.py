"""A job, its status and its result."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from hashlib import sha256
from typing import Any

from tierbench.algorithms.builtin import PIPELINE_REVISION
from tierbench.algorithms.method import TrainingMethod
from tierbench.datasets.sampling.variants import Variant


@dataclass(frozen=True)
class Job:
    """One algorithm on one variant. It names its data by content, so it can run on any machine that has them.

    `holds_out` asks for out-of-fold predictions too, for an ensemble or for prices, and `calibrates` for a calibration
    from them. Neither changes the score or the time. `metric` is empty for the usual one, and `metric_code` is the
    fingerprint of a plugin's.
    """

    dataset: str
    algorithm: str
    variant: Variant
    content_hash: str
    fingerprint: str
    seed: int
    split: int = 0
    method: TrainingMethod = field(default_factory=TrainingMethod)
    holds_out: bool = False
    pipeline_revision: int = PIPELINE_REVISION
    metric: str = ""
    metric_code: str = ""
    calibrates: bool = False

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the job's score, so equal keys give equal scores."""
        data = (self.pipeline_revision, self.content_hash, self.split, self.variant, self.seed)
        parts = (
            *data,
            *self.method.key_parts(),
            self.algorithm,
            self.fingerprint,
            *filter(None, (self.metric, self.metric_code)),
        )
        return sha256("/".join(map(str, parts)).encode()).hexdigest()[:32]

    def __str__(self) -> str:
        return f"{self.algorithm} on {self.dataset} ({self.variant}{f', split {self.split}' if self.split else ''})"


class JobStatus(StrEnum):
    OK = "ok"
    FAILED = "failed"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    SKIPPED = "skipped"

    @property
    def is_failure(self) -> bool:
        return self not in (JobStatus.OK, JobStatus.SKIPPED)


@dataclass(frozen=True)
class JobRecord:
    """How a job ended. What could not be measured is None."""

    status: JobStatus
    score: float | None = None
    cv_score: float | None = None
    seconds: float | None = None
    cpu_seconds: float | None = None
    warmup_seconds: float | None = None
    predict_seconds: float | None = None
    peak_mb: float | None = None
    n_train: int | None = None
    rows_used: int | None = None
    n_test: int | None = None
    n_features: int | None = None
    params: str | None = None
    machine: str | None = None
    error: str | None = None
    # For the report: what the pipeline was, how much of it was tuned, and which settings ended at an edge.
    pipeline: str = ""
    settings: int = 0
    candidates: int = 0
    edges: list[str] = field(default_factory=list)
    # The rows that tuning saw, the features that a selection kept, and whether the scores are probabilities.
    tuned_on: int | None = None
    kept: list[str] = field(default_factory=list)
    probabilities: bool = False
    # What out-of-fold predictions cost, or why they could not be made. Only an ensemble is charged for them.
    held_out_seconds: float | None = None
    held_out_error: str | None = None
    # For a metric without a fixed scale: a guess's scores, and the jackknife's replicates of the score and of goodness.
    chance: float | None = None
    cv_chance: float | None = None
    replicates: list[list[float]] | None = None
    ignores_weights: bool = False
    # What turns the scores into probabilities, where actions are priced.
    calibration: dict[str, Any] | None = None


@dataclass(frozen=True)
class Predictions:
    """A full variant's rows: their place in the source, their target, the model's output, and what else they have."""

    rows: Any
    actual: Any
    predicted: Any
    groups: Any = None
    periods: Any = None
    weights: Any = None
    benefits: Any = None
    costs: Any = None


@dataclass(frozen=True)
class JobResult:
    record: JobRecord
    predictions: Predictions | None = None
    held_out: Predictions | None = None

    def with_held_out(self, other: JobResult) -> JobResult:
        """Return this result with the out-of-fold predictions of another run of the job, or with why it has none."""
        seconds, error = other.record.held_out_seconds, other.record.held_out_error or other.record.error
        record = replace(
            self.record, held_out_seconds=seconds, held_out_error=error, calibration=other.record.calibration
        )
        return replace(self, record=record, held_out=other.held_out)


@dataclass(frozen=True)
class InterimResult:
    """The result of a job whose worker goes on to make out-of-fold predictions."""

    result: JobResult


@dataclass(frozen=True)
class PlannedJob:
    """A job of the study, with its result if it has one."""

    dataset: str
    algorithm: str
    variant: Variant
    split: int
    key: str
    record: JobRecord | None
