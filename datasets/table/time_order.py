"""Finding a date column along which rows are events, and neighbours in time have like targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tierbench.datasets.storage.chunks import cells_at
from tierbench.datasets.table.probe import Probe, midranks, value_ranks
from tierbench.utils.arrays import Array, Floats, Rows

MIN_TIMES = 5
MAX_MISSING = 0.1
# The least share of the target's variance that the period must tell, and by how many standard errors: p < 0.0001.
MIN_SHARED, MIN_Z = 0.01, 3.72
# A table may hold several series, such as one for each shop. Each has this many rows, and its course must tell more.
MIN_SERIES_ROWS, MIN_SHARED_IN_SERIES = 10, 0.1
# Rows are cut into this many periods, then four times as many, and so on. A trend shows first, and single days last.
FIRST_PERIODS, MIN_ROWS_PER_PERIOD = 4, 2
# Births are whole days, spread over more years than this, or over more than the second span and all long ago.
LIFE_YEARS, COHORT_YEARS, LAST_BIRTHS = 25, 8, np.datetime64("2012")
YEAR = np.timedelta64(365, "D")


@dataclass(frozen=True)
class TimeOrder:
    """A column of times. `shared` is the share of the target's variance that rows of the same period tell."""

    column: str
    shared: float


def find_time_order(probe: Probe, dates: Mapping[str, pa.ChunkedArray], keys: Sequence[Rows] = ()) -> TimeOrder | None:
    """Return the date column that says most about the target, unless none does or it holds dates of birth.

    With `keys`, the one that says most about the target divides the rows into series, each with a course of its own.
    """
    series, least = np.zeros(len(probe.rows), dtype=np.intp), MIN_SHARED
    if dates and (keys := [key for key in keys if MIN_SERIES_ROWS * key.max() <= len(key)]):
        series = max(keys, key=lambda key: _shared_in_cells(key, np.zeros_like(key), probe.outcomes))
        least = MIN_SHARED_IN_SERIES
    found = []
    for name, column in dates.items():
        order = value_ranks(cells := cells_at(column, probe.rows))
        if order.max() >= MIN_TIMES and column.null_count <= MAX_MISSING * len(column):
            shared = _shared_in_periods(order[order > 0], series[order > 0], probe.outcomes[order > 0])
            if shared >= least and not _are_births(cells.drop_null().to_numpy()):
                found.append(TimeOrder(name, shared))
    return max(found, key=lambda each: each.shared, default=None)


def _shared_in_periods(order: Rows, series: Rows, outcomes: Floats) -> float:
    """Return how much better the mean of a row's own period predicts it than the mean of its whole series."""
    places, count, shares = midranks(order) / len(order), FIRST_PERIODS, [0.0]
    while count * (series.max() + 1) * MIN_ROWS_PER_PERIOD <= len(order):
        shares.append(_shared_in_cells(series * count + (places * count).astype(np.intp), series, outcomes))
        count *= 4
    return max(shares)


def _shared_in_cells(cells: Rows, series: Rows, outcomes: Floats) -> float:
    """Return the share of the variance within series that their cells tell, or 0 if it may be chance."""
    cells, series = (np.unique(each, return_inverse=True)[1] for each in (cells, series))
    sizes, lengths, shares = np.bincount(cells), np.bincount(series), [0.0]
    between_df, within_df = len(sizes) - len(lengths), len(cells) - len(sizes)
    for outcome in outcomes.T:
        centred = outcome - (np.bincount(series, outcome) / lengths)[series]
        total, between = float(centred @ centred), float(np.bincount(cells, centred) ** 2 @ (1 / sizes))
        within = max(total - between, 1e-12) / within_df
        if between_df and _z_score(between / between_df / within, between_df, within_df) > MIN_Z:
            shares.append(1 - within * (len(cells) - len(lengths)) / total)
    return max(shares)


def _z_score(f: float, between_df: int, within_df: int) -> float:
    """Return Paulson's normal approximation to an F statistic. SciPy's import would take longer than all the checks."""
    a, b, root = 2 / (9 * between_df), 2 / (9 * within_df), f ** (1 / 3)
    return float(((1 - b) * root - (1 - a)) / (b * root**2 + a) ** 0.5)


def _are_births(times: Array) -> bool:
    """Return whether times look like dates of birth, and not like a series that is recorded at regular steps."""
    distinct, counts = np.unique(times, return_counts=True)
    gaps = np.diff(distinct)
    # The sample lacks three rows in ten, so a series' gaps and counts vary a little. Births vary as chance does.
    is_regular = np.mean(gaps <= 1.2 * gaps.min()) > 0.6 and counts.var() < 0.5 * counts.mean()
    has_clock = (distinct != distinct.astype("datetime64[D]")).mean() > 0.5
    first, last = np.sort(times)[[len(times) // 20, -1 - len(times) // 20]]
    is_lifelong = last - first > (COHORT_YEARS if last < LAST_BIRTHS else LIFE_YEARS) * YEAR
    return bool(is_lifelong and not is_regular and not has_clock)
