"""One effect's sums of squares, and the F tests that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, stats
from statsmodels.multivariate.multivariate_ols import multivariate_stats

from tierbench.analysis.stats.design import Design
from tierbench.analysis.stats.results import GRAND_MEAN, Statistic, Univariate
from tierbench.utils.arrays import Array

_FROM_STATSMODELS = {"Pillai": "Pillai's trace", "Wilks": "Wilks' lambda", "Roy": "Roy's greatest root"}


@dataclass(frozen=True)
class Hypothesis:
    """That a `between` term has no effect on the `within` contrasts. `responses` holds those, a row a dataset."""

    design: Design
    between: str
    within: str
    responses: Mapping[str, Array]

    @property
    def name(self) -> str:
        """As R names it. Tier itself is the intercept of the tier contrasts."""
        return ":".join(part for part in (self.between, self.within) if part not in ("", GRAND_MEAN)) or GRAND_MEAN

    @property
    def df(self) -> int:
        return len(self.design.terms[self.between])

    @property
    def stacked(self) -> Array:
        return np.hstack(list(self.responses.values()))

    @property
    def invertible(self) -> bool:
        """Whether the error matrix supports the four statistics."""
        stacked = self.stacked
        return bool(self.design.residual_rank(stacked) == stacked.shape[1] < self.design.error_df)

    def sums_of_squares(self, contrasts: Array) -> tuple[Array, Array]:
        """The hypothesis and error matrices, H and E."""
        explained, residuals = self.design.term_basis(self.between).T @ contrasts, self.design.residuals(contrasts)
        return explained.T @ explained, residuals.T @ residuals


def multivariate_tests(hypothesis: Hypothesis) -> list[Statistic]:
    """Pillai, Wilks, Hotelling-Lawley and Roy, with R's F approximations. The hypothesis must be invertible."""
    h, e = hypothesis.sums_of_squares(hypothesis.stacked)
    columns, error_df = len(e), hypothesis.design.error_df
    roots = linalg.eigvalsh(h, e)[-min(columns, hypothesis.df) :].clip(min=0)
    # The default tolerance makes a zero effect raise. McKeon's F, which is not used, divides by zero at some df.
    with np.errstate(divide="ignore", invalid="ignore"):
        table = multivariate_stats(roots / (1 + roots), columns, hypothesis.df, np.float64(error_df), tolerance=-1)
    pillai, wilks, roy = (
        Statistic(
            hypothesis.name, test, *map(float, table.loc[row, ["Value", "F Value", "Num DF", "Den DF", "Pr > F"]])
        )
        for test, row in _FROM_STATSMODELS.items()
    )
    return [pillai, wilks, _hotelling_lawley(hypothesis, roots, columns), roy]


def _hotelling_lawley(hypothesis: Hypothesis, roots: Array, columns: int) -> Statistic:
    """With Pillai and Samson's F, as in R."""
    trace, rank = float(roots.sum()), len(roots)
    num_df, den_df = columns * hypothesis.df, rank * (hypothesis.design.error_df - columns - 1) + 2
    f = trace * den_df / (rank * num_df)
    return Statistic(
        hypothesis.name, "Hotelling-Lawley", trace, f, num_df, den_df, float(stats.f.sf(f, num_df, den_df))
    )


def univariate_test(hypothesis: Hypothesis, response: str) -> Univariate:
    """One response's F test, corrected for sphericity wherever it has more than one contrast."""
    h, e = hypothesis.sums_of_squares(hypothesis.responses[response])
    k, v = len(e), hypothesis.design.error_df
    ss, error_ss, num_df, den_df = float(h.trace()), float(e.trace()), k * hypothesis.df, k * v
    f = (ss / num_df) / (error_ss / den_df)

    def p(epsilon: float) -> float:
        return float(stats.f.sf(f, num_df * epsilon, den_df * epsilon))

    row = Univariate(response, hypothesis.name, ss, num_df, error_ss, den_df, f, p(1), ss / (ss + error_ss))
    if k == 1:
        return row
    greenhouse = error_ss**2 / (k * float((e @ e).trace()))
    row = replace(row, gg_eps=greenhouse, p_gg=p(greenhouse))
    if hypothesis.design.residual_rank(hypothesis.responses[response]) < k or v <= k:
        return row
    huynh = ((v + 1) * k * greenhouse - 2) / (k * (v - k * greenhouse))
    mauchly = float(np.linalg.det(e * k / error_ss))
    chi_square = -(v - (2 * k * k + k + 2) / (6 * k)) * np.log(mauchly)
    mauchly_p = float(stats.chi2.sf(chi_square, k * (k + 1) / 2 - 1))
    return replace(row, hf_eps=huynh, p_hf=p(min(huynh, 1)), mauchly_w=mauchly, mauchly_p=mauchly_p)
