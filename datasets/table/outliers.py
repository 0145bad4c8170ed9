"""Finding cells of a numeric target that are so far out that they alone would decide every score."""

import re

import numpy as np

from tierbench.utils.arrays import Floats, Rows

# This many cells may be wild, or this share of all if they hold one value, as a code for "missing" does.
MAX_CELLS, MAX_SHARE = 5, 0.02
# They are this many times as far from the median as any other, and hold this share of the variance.
MIN_RATIO, MIN_VARIANCE_SHARE = 4, 0.4
# The cells next to them show how long the tail is. Such a gap must be this unlikely in it.
TAIL_CELLS, MIN_TAIL_CELLS, MIN_TAIL_INDEX, MAX_P = 40, 8, 0.1, 2e-4


def find_wild_cells(target: Floats) -> Rows:
    """Return the positions of the wild cells. An ordinary long tail has none."""
    distances = np.abs(target / 2 - np.median(target) / 2)  # halved, so that no difference overflows
    most = max(MAX_CELLS, int(MAX_SHARE * len(target)))
    wanted = min(most + TAIL_CELLS + 1, int(np.count_nonzero(distances)), len(target) // 2)
    furthest = np.argpartition(-distances, wanted)[:wanted]
    furthest = furthest[np.argsort(-distances[furthest], kind="stable")]
    logs = np.log(distances[furthest])
    squares = (distances / distances.max()) ** 2
    for count in np.flatnonzero(-np.diff(logs[: most + 1]) >= np.log(MIN_RATIO))[::-1] + 1:
        cells, tail = furthest[:count], logs[count : count + TAIL_CELLS + 1]
        is_one_value = np.ptp(target[cells]) == 0
        if len(tail) <= MIN_TAIL_CELLS or (count > MAX_CELLS and not is_one_value):
            continue
        # In a Pareto tail the gaps between logarithms are exponential, and Hill's estimate gives their mean.
        index, known = max(float(np.mean(tail[:-1] - tail[-1])), MIN_TAIL_INDEX), len(tail) - 1
        p = (1 + count * (logs[count - 1] - tail[0]) / (known * index)) ** -known
        is_code = is_one_value and re.fullmatch(r"-?9{3,}", f"{target[cells[0]]:.15g}")
        if (p < MAX_P or is_code) and squares[cells].sum() >= MIN_VARIANCE_SHARE * squares.sum():
            return np.sort(cells)
    return furthest[:0]
