"""Pairs of columns that say the same thing, between which a model divides its credit arbitrarily."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from tierbench.utils.arrays import Array

MIN_STRENGTH = 0.9
MAX_LEVELS = 30
MIN_ROWS_PER_LEVEL = 5


def redundant_pairs(sample: pa.Table, leading: Sequence[str]) -> pd.DataFrame:
    """Pair each of the `leading` columns with any column that nearly follows from it, or from which it does.

    The strength is Spearman's correlation for two numbers, Cramér's V for two categories and the correlation ratio for
    one of each. All are the overlap of the spaces that the two columns span, here less what chance would give.
    """
    bases = {name: basis for name in sample.column_names if (basis := _basis(sample[name].to_pandas())).size}
    names, sizes = np.array(list(bases), dtype=object), np.array([basis.shape[1] for basis in bases.values()])
    pairs, done = [], set()
    everything = np.hstack(list(bases.values())) if bases else np.empty(0)
    for name in filter(bases.__contains__, leading):
        overlap = np.add.reduceat(((bases[name].T @ everything) ** 2).sum(axis=0), sizes.cumsum() - sizes)
        own = bases[name].shape[1]
        chance = np.maximum(sizes, own) / (len(sample) - 1)
        strength = np.sqrt(((overlap / np.minimum(sizes, own) - chance) / (1 - chance)).clip(0, 1))
        done.add(name)
        close = np.flatnonzero(strength >= MIN_STRENGTH)
        pairs += [(name, names[other], round(float(strength[other]), 4)) for other in close if names[other] not in done]
    return pd.DataFrame(pairs, columns=["column", "other", "strength"])


def _basis(column: pd.Series) -> Array:
    """Return orthonormal, centred vectors for a column: a number's ranks, or a label's commonest levels."""
    if column.dtype.kind in "fM":
        ranks = column.rank()
        vectors = ranks.fillna(ranks.mean()).fillna(0).to_numpy()[:, None]
    else:
        codes = column.factorize(use_na_sentinel=False)[0]
        counts = np.bincount(codes)
        commonest = np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, len(counts) - 1)]
        vectors = codes[:, None] == commonest[counts[commonest] >= MIN_ROWS_PER_LEVEL]
    centred = vectors - vectors.mean(axis=0)
    basis: Array = np.linalg.qr(centred[:, centred.any(axis=0)]).Q.astype(np.float32)
    return basis
