"""Finding numbers such as 99999999 that stand for "missing" in a column of measurements."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.storage.chunks import cells_at, iter_chunks
from tierbench.utils.arrays import Floats

SAMPLE_ROWS, MAX_CODES, MIN_MEASUREMENTS = 5000, 4, 9
# A code is this many times as far out as any measurement, and in this many rows. One that is all nines needs less.
MIN_RATIO, MIN_ROWS = 20, 3
MIN_RATIO_OF_NINES, MIN_ROWS_OF_NINES, MIN_MEASUREMENTS_BESIDE_NINES = 4, 2, 3
NINES = re.compile(r"-?9{2,}[6-9](\.9+)?|-?99(\.9+)?")


def is_all_nines(number: float) -> bool:
    return bool(NINES.fullmatch(f"{number:.15g}"))


def find_codes(values: pa.ChunkedArray) -> Floats:
    """Return the values other than 0 that repeat and lie far outside all the others."""
    ends = [end.as_py() for chunk in iter_chunks(values) for end in pc.min_max(chunk).values() if end.is_valid]
    sample = cells_at(values, np.arange(0, len(values), len(values) // SAMPLE_ROWS + 1)).drop_null().to_numpy()
    distinct = np.union1d(sample, ends)
    if len(distinct) <= MIN_MEASUREMENTS_BESIDE_NINES:
        return distinct[:0]
    distances = np.abs(distinct / 2 - (centre := distinct[len(distinct) // 2] / 2))  # halved, so that none overflows
    order = np.argsort(-distances)[: MAX_CODES + 1]
    for count in range(min(MAX_CODES, len(distinct) - MIN_MEASUREMENTS_BESIDE_NINES), 0, -1):
        if distances[order[count - 1]] / MIN_RATIO_OF_NINES < distances[order[count]]:
            continue
        codes = np.sort(distinct[order[:count]])
        are_nines = all(map(is_all_nines, codes))
        if not are_nines and len(distinct) - count < MIN_MEASUREMENTS:
            continue
        ratio, fewest = (MIN_RATIO_OF_NINES, MIN_ROWS_OF_NINES) if are_nines else (MIN_RATIO, MIN_ROWS)
        if 0 not in codes and (reach := distances[order[count - 1]] / ratio) >= distances[order[count]]:
            numbers = (chunk.to_numpy(zero_copy_only=False) for chunk in iter_chunks(values))
            far = np.concatenate([each[np.abs(each / 2 - centre) > reach] for each in numbers])
            found, rows = np.unique(far, return_counts=True)
            if np.array_equal(found, codes) and rows.min() >= fewest:
                return codes
    return distinct[:0]
