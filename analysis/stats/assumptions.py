"""Whether the MANOVA's assumptions hold: equal covariance in every cell, and normal residuals."""

import numpy as np
from scipy import stats
from statsmodels.stats.multivariate import test_cov_oneway

from tierbench.analysis.stats.design import Design, spread_rank
from tierbench.analysis.stats.results import Check
from tierbench.utils.arrays import Array

_FEWEST_FOR_BOX = 5


def box_m(design: Design, contrasts: Array) -> list[Check]:
    """Box's test, if there are cells to compare and each can estimate a covariance."""
    cells = [contrasts[design.cells == cell] for cell in np.unique(design.cells)]
    estimable = (
        len(cell) >= _FEWEST_FOR_BOX and spread_rank(cell - cell.mean(axis=0)) == cell.shape[1] for cell in cells
    )
    if len(cells) < 2 or not all(estimable):
        return []
    # statsmodels also computes an F version, not used here, which can divide by zero.
    with np.errstate(divide="ignore", invalid="ignore"):
        box = test_cov_oneway([np.atleast_2d(np.cov(cell.T)) for cell in cells], [len(cell) for cell in cells])
    return [Check("box_m", float(box.statistic_chi2), float(box.df_chi2), float(box.pvalue_chi2))]


def mardia(design: Design, contrasts: Array) -> list[Check]:
    """Mardia's skewness and kurtosis of the residuals, with the covariance divided by N − 1."""
    residuals = design.residuals(contrasts)
    n, p = residuals.shape
    whitened = np.linalg.qr(residuals).Q
    distances = (n - 1) * whitened @ whitened.T
    skew, skew_df = float((distances**3).sum() / (6 * n)), p * (p + 1) * (p + 2) / 6
    kurtosis = float(((np.diag(distances) ** 2).mean() - p * (p + 2)) * np.sqrt(n / (8 * p * (p + 2))))
    return [
        Check("mardia_skew", skew, skew_df, float(stats.chi2.sf(skew, skew_df))),
        Check("mardia_kurtosis", kurtosis, None, float(2 * stats.norm.sf(abs(kurtosis)))),
    ]
