"""The repeated-measures design: its data, the model between datasets, and the contrasts within them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations

import numpy as np
import pandas as pd

from tierbench.analysis.metrics import ScoreScale, shared_scale
from tierbench.analysis.stats.results import GRAND_MEAN
from tierbench.utils.arrays import Array

RESPONSES = ("goodness", "log_seconds")
FEWEST_ERROR_DF = 10
FEWEST_IN_CELL = 3
# Goodness and log time are of order one, so residuals below this are rounding and not variation.
NEGLIGIBLE = 1e-6
_MODELS = {
    "task * size": ("task", "size", "task:size"),
    "task + size": ("task", "size"),
    "task": ("task",),
    "size": ("size",),
}


@dataclass(frozen=True)
class TierPanel:
    """Goodness and log time for every dataset in every cell of the `within` factors, of which tier is the first."""

    rows: pd.DataFrame
    tiers: tuple[str, ...]
    within: tuple[str, ...] = ("tier",)

    def __len__(self) -> int:
        return len(self.subjects)

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """Return each dataset's task and size, in the order of `matrix`."""
        return self.rows[["dataset", "task", "size"]].drop_duplicates().set_index("dataset").sort_index()

    @property
    def scale(self) -> ScoreScale:
        return shared_scale(self.rows["metric"])

    def matrix(self, response: str) -> Array:
        """Return a row for each dataset and a column for each cell, with the last within factor changing fastest."""
        ordered = self.rows.sort_values(["dataset", "tier_rank", *self.within[1:]])
        return np.asarray(ordered[response].to_numpy(float).reshape(len(self), -1))

    def where(self, column: str, *values: object) -> TierPanel:
        return TierPanel(self.rows[self.rows[column].isin(values)], self.tiers, self.within)


@dataclass(frozen=True)
class Design:
    """A sum-coded model. `terms` gives each term's columns of `x`, and `cells` each dataset's cell number."""

    model: str
    reason: str
    x: Array
    terms: Mapping[str, Array]
    cells: Array

    @property
    def error_df(self) -> int:
        return int(self.x.shape[0] - self.x.shape[1])

    @cached_property
    def solver(self) -> Array:
        """Return the matrix that turns responses into coefficients. The first is the unweighted mean over cells."""
        return np.linalg.pinv(self.x)

    def residuals(self, y: Array) -> Array:
        return np.asarray(y - self.x @ (self.solver @ y))

    def term_basis(self, term: str) -> Array:
        """Return the orthonormal directions that the term adds to all the others, which makes its test Type III."""
        return np.linalg.qr(self.solver[self.terms[term]].T).Q

    def residual_rank(self, y: Array) -> int:
        return spread_rank(self.residuals(y))


def spread_rank(residuals: Array) -> int:
    """Return the number of directions in which the rows vary by more than rounding."""
    return int(np.linalg.matrix_rank(residuals.reshape(len(residuals), -1), tol=NEGLIGIBLE * len(residuals) ** 0.5))


def choose_design(subjects: pd.DataFrame) -> Design:
    """Return the richest model in task and size that the datasets can support."""
    constant = [factor for factor in ("task", "size") if subjects[factor].nunique() == 1]
    reasons = [f"all datasets have the same {' and '.join(constant)}"] if constant else []
    for model, terms in _MODELS.items():
        if set(constant) & set(terms):
            continue
        design = _design(subjects, model, terms, "; ".join(reasons) or "every cell has enough datasets")
        if (problem := _why_unusable(design)) is None:
            return design
        reasons.append(f"{model} {problem}")
    return _design(subjects, "1", (), "; ".join(reasons))


def _why_unusable(design: Design) -> str | None:
    if np.linalg.matrix_rank(design.x) < design.x.shape[1]:
        return "cannot be fitted with a cell empty"
    if np.bincount(design.cells).min() < FEWEST_IN_CELL:
        return f"has a cell with fewer than {FEWEST_IN_CELL} datasets"
    if design.error_df < FEWEST_ERROR_DF:
        return f"leaves fewer than {FEWEST_ERROR_DF} error degrees of freedom"
    return None


def _design(subjects: pd.DataFrame, model: str, terms: tuple[str, ...], reason: str) -> Design:
    ones = np.ones((len(subjects), 1))
    blocks = {GRAND_MEAN: ones}
    for term in terms:
        blocks[term] = reduce(_interaction, (_sum_coded(subjects[factor]) for factor in term.split(":")))
    x = np.hstack(list(blocks.values()))
    owners = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    cells = np.unique(x, axis=0, return_inverse=True)[1].ravel()
    return Design(model, reason, x, {term: np.flatnonzero(owners == term) for term in blocks}, cells)


def _sum_coded(factor: pd.Series) -> Array:
    indicators: Array = pd.get_dummies(factor).to_numpy(float)
    return np.subtract(indicators[:, :-1], indicators[:, -1:], dtype=float)


def _interaction(first: Array, second: Array) -> Array:
    return np.multiply(first[:, :, None], second[:, None, :], dtype=float).reshape(len(first), -1)


def polynomials(levels: int) -> Array:
    """Return orthonormal columns: the mean, then the linear trend, the quadratic, and so on."""
    basis, triangle = np.linalg.qr(np.vander(np.linspace(-1, 1, levels), increasing=True))
    return np.asarray(basis * np.sign(np.diag(triangle)))


def within_contrasts(levels: Mapping[str, int]) -> dict[str, Array]:
    """Return orthonormal contrasts over the cells for each within effect. The empty name is the overall mean."""
    bases = {factor: polynomials(count) for factor, count in levels.items()}
    return {
        ":".join(effect): reduce(
            np.kron, (basis[:, 1:] if factor in effect else basis[:, :1] for factor, basis in bases.items())
        )
        for order in range(len(levels) + 1)
        for effect in combinations(levels, order)
    }
