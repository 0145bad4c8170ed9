"""What a model's worker is asked to fit."""

from dataclasses import dataclass

from tierbench.analysis.inputs.context import Prices
from tierbench.study.jobs import Job
from tierbench.utils.arrays import Array


@dataclass(frozen=True)
class SavedFit:
    """A study's tuned settings as JSON, its predictions for some rows, and the error to raise if a refit's differ."""

    params: str
    rows: Array
    predicted: Array
    mismatch: str


@dataclass(frozen=True)
class Member:
    """A job and its algorithm's pickled entry. Without a `saved` fit, it is tuned afresh."""

    job: Job
    entry: bytes
    saved: SavedFit | None


@dataclass(frozen=True)
class Refit:
    """One member, or several and the kind of their `ensemble`. With `all_rows`, the test rows are learned from too."""

    members: list[Member]
    ensemble: str | None
    prices: Prices | None
    all_rows: bool
    checks_reliability: bool
