"""Names for the NumPy array types that all steps pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


def at_rows(values: Array | None, rows: Rows | Mask | slice) -> Array | None:
    """Return these rows of values that a table may lack, such as weights."""
    return None if values is None else values[rows]


def weighted(values: Array, weights: Array | None) -> Array:
    """Return each row's values times its weight, if there are any weights."""
    return values if weights is None else np.asarray((values.T * weights).T)


def quantile(values: Array, shares: float | Array, weights: Array | None) -> Any:
    """Return the least of the values that has so much of the weight at or below it."""
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")
