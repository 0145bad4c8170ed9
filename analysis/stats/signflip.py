"""A test that needs neither normal errors nor equal spread: flip the sign of whole datasets."""

from functools import lru_cache
from itertools import product

import numpy as np

from tierbench.analysis.stats.hypothesis import Hypothesis
from tierbench.utils.arrays import Array

FLIPS = 9_999
_MOST_TO_ENUMERATE = 14
_SEED = 0


def sign_flip_p(hypothesis: Hypothesis) -> float:
    """How often flipping gives as large a sum of the responses' partial η² as the data do."""
    x = hypothesis.design.x
    others = np.linalg.qr(np.delete(x, hypothesis.design.terms[hypothesis.between], axis=1)).Q
    leverage = (others**2).sum(axis=1, keepdims=True)
    exact = x.shape[1] == 1 and len(x) <= _MOST_TO_ENUMERATE
    signs = _signs(len(x), exact)
    observed, flipped = 0.0, np.zeros(len(signs))
    for contrasts in hypothesis.responses.values():
        residuals = (contrasts - others @ (others.T @ contrasts)) / (1 - leverage)
        observed += _partial_eta2(hypothesis, contrasts, np.ones((1, len(x))))[0]
        flipped += _partial_eta2(hypothesis, residuals, signs)
    # The allowance keeps rounding from hiding a flip that ties with the data.
    as_large = int((flipped >= observed - 1e-10).sum())
    return as_large / len(signs) if exact else (1 + as_large) / (1 + len(signs))


def _partial_eta2(hypothesis: Hypothesis, contrasts: Array, signs: Array) -> Array:
    """For each row of signs. A flip keeps the total sum of squares, so two matrix products give them all."""

    def explained_by(basis: Array) -> Array:
        projections = signs @ (basis[:, :, None] * contrasts[:, None, :]).reshape(len(basis), -1)
        squares: Array = np.einsum("ij,ij->i", projections, projections)
        return squares

    effect = explained_by(hypothesis.design.term_basis(hypothesis.between))
    total = effect + (contrasts**2).sum() - explained_by(np.linalg.qr(hypothesis.design.x).Q)
    shares: Array = np.divide(effect, total, out=np.zeros_like(effect), where=total > 0)
    return shares


@lru_cache(maxsize=2)
def _signs(datasets: int, exact: bool) -> Array:
    if exact:
        return np.array(list(product((1.0, -1.0), repeat=datasets)))
    return np.random.default_rng(_SEED).choice((1.0, -1.0), size=(FLIPS, datasets))
