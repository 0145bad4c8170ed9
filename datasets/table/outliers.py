"""Finding cells of a numeric target that are so far out that they alone would decide every score."""

import numpy as np

from tierbench.utils.arrays import Floats, Rows

# This many cells may be wild, or this share of all if they are equal or this many times as far out as the rest.
MAX_CELLS, MAX_SHARE, MIN_RATIO_OF_MANY = 5, 0.02, 30
# They are this many times as far from the median as any other, and hold this share of the variance.
MIN_RATIO, MIN_VARIANCE_SHARE = 4, 0.4
# The cells next to them show how long the tail is. Such a gap must be this unlikely in it.
TAIL_CELLS, MIN_TAIL_CELLS, MIN_TAIL_INDEX, MAX_P = 40, 8, 0.1, 2e-4
NINES = 10.0 ** np.arange(3, 16) - 1


def find_wild_cells(target: Floats) -> Rows:
    """Return the positions of the wild cells. An ordinary long tail has none."""
    if len(codes := _find_codes(target)):
        return codes
    distances = np.abs(target / 2 - np.median(target) / 2)  # halved, so that no difference overflows
    most = max(MAX_CELLS, int(MAX_SHARE * len(target)))
    wanted = min(most + TAIL_CELLS + 1, int(np.count_nonzero(distances)), len(target) // 2)
    furthest = np.argpartition(-distances, wanted)[:wanted]
    furthest = furthest[np.argsort(-distances[furthest], kind="stable")]
    logs = np.log(distances[furthest])
    squares = (distances / distances.max()) ** 2
    for count in np.flatnonzero(-np.diff(logs[: most + 1]) >= np.log(MIN_RATIO))[::-1] + 1:
        cells, tail = furthest[:count], logs[count : count + TAIL_CELLS + 1]
        if len(tail) <= MIN_TAIL_CELLS:
            continue
        gap = logs[count - 1] - tail[0]
        if count > MAX_CELLS and np.ptp(target[cells]) and gap < np.log(MIN_RATIO_OF_MANY):
            continue
        # In a Pareto tail the gaps between logarithms are exponential, and Hill's estimate gives their mean.
        index, known = max(float(np.mean(tail[:-1] - tail[-1])), MIN_TAIL_INDEX), len(tail) - 1
        p = (1 + count * gap / (known * index)) ** -known
        if p < MAX_P and squares[cells].sum() >= MIN_VARIANCE_SHARE * squares.sum():
            return np.sort(cells)
    return furthest[:0]


def _find_codes(target: Floats) -> Rows:
    """Return the positions of cells such as 9999 or -999 that lie far outside all the others, however many they are."""
    is_code = np.isin(np.abs(target), NINES)
    if not is_code.any() or len(np.unique(others := target[~is_code])) <= MIN_TAIL_CELLS:
        return np.flatnonzero(is_code)[:0]
    distances = np.abs(target / 2 - np.median(others) / 2)
    is_far = is_code & (distances >= MIN_RATIO * distances[~is_code].max())
    squares = (distances / distances.max()) ** 2
    return np.flatnonzero(is_far & (squares[is_far].sum() >= MIN_VARIANCE_SHARE * squares.sum()))
