"""The doubly multivariate MANOVA: goodness and log time, repeated over tiers, with task and size between datasets."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
from scipy import linalg, stats
from statsmodels.multivariate.multivariate_ols import multivariate_stats
from statsmodels.stats.multivariate import test_cov_oneway

from tierbench.analysis.stats.contrasts import holm
from tierbench.analysis.stats.design import (
    FEWEST_ERROR_DF,
    RESPONSES,
    Design,
    TierPanel,
    choose_design,
    spread_rank,
    within_contrasts,
)
from tierbench.analysis.stats.results import (
    FEWEST_FOR_MARDIA,
    GRAND_MEAN,
    AssumptionCheck,
    EffectTest,
    Manova,
    MultivariateTest,
    UnivariateTest,
)
from tierbench.utils.arrays import Array

PLANNED_RICHNESS = ("fraction", "tier:fraction", "tier:axis:fraction")
FLIPS = 9_999
_MOST_TO_ENUMERATE = 14
_SEED = 0
_MOST_IMBALANCE = 1.5
_FEWEST_FOR_BOX = 5
_FROM_STATSMODELS = ["Pillai's trace", "Wilks' lambda", "Roy's greatest root"]


@dataclass(frozen=True)
class Hypothesis:
    """The null hypothesis that a `between` term has no effect on the `within` contrasts, held in `responses`."""

    design: Design
    between: str
    within: str
    responses: Mapping[str, Array]

    @property
    def name(self) -> str:
        """Return the effect's name as in R, where tier itself is the intercept of the tier contrasts."""
        return ":".join(part for part in (self.between, self.within) if part not in ("", GRAND_MEAN)) or GRAND_MEAN

    @property
    def df(self) -> int:
        return len(self.design.terms[self.between])

    @property
    def stacked(self) -> Array:
        return np.hstack(list(self.responses.values()))

    @property
    def invertible(self) -> bool:
        """Return whether the error matrix supports the four statistics."""
        stacked = self.stacked
        return bool(self.design.residual_rank(stacked) == stacked.shape[1] < self.design.error_df)

    def sums_of_squares(self, contrasts: Array) -> tuple[Array, Array]:
        """Return the hypothesis and error matrices, H and E."""
        explained, residuals = self.design.term_basis(self.between).T @ contrasts, self.design.residuals(contrasts)
        return explained.T @ explained, residuals.T @ residuals


def run_manova(panel: TierPanel, only: Collection[str] | None = None) -> Manova:
    """Test every effect, or `only` those named. The panel needs two tiers and six datasets."""
    design = choose_design(panel.subjects)
    everything = list(_hypotheses(panel, design))
    tier = next(hypothesis for hypothesis in everything if hypothesis.name == "tier")
    checks = box_m(design, tier.stacked) + mardia(design, tier.stacked) if tier.responses and tier.invertible else []
    deciding_checks = [check for check in checks if check.check == "box_m" or len(panel) >= FEWEST_FOR_MARDIA]
    doubt = _pillai_doubt(design, deciding_checks)
    wanted = [hypothesis for hypothesis in everything if only is None or hypothesis.name in only]
    testable = [hypothesis for hypothesis in wanted if hypothesis.responses]
    statistics = {hypothesis.name: multivariate_tests(hypothesis) for hypothesis in testable if hypothesis.invertible}
    named = [hypothesis for hypothesis in wanted if hypothesis.name != GRAND_MEAN]
    effects = [_decide(each, statistics.get(each.name, []), trust_pillai=not doubt) for each in named if each.responses]
    planned = holm({effect.effect: effect.p for effect in effects if effect.effect in PLANNED_RICHNESS})
    return Manova(
        datasets=len(panel),
        model=design.model,
        model_reason=design.reason,
        pillai_doubt=doubt,
        statistics=tuple(row for rows in statistics.values() for row in rows),
        effects=tuple(replace(effect, p_holm=planned.get(effect.effect)) for effect in effects),
        univariate=tuple(
            univariate_test(each, response) for response in RESPONSES for each in testable if response in each.responses
        ),
        checks=tuple(checks),
        deciding_checks=tuple(deciding_checks),
        dropped={name: tuple(each.name for each in named if name not in each.responses) for name in RESPONSES},
        singular=tuple(each.name for each in named if each.responses and not each.invertible),
    )


def _hypotheses(panel: TierPanel, design: Design) -> Iterator[Hypothesis]:
    matrices = {response: panel.matrix(response) for response in RESPONSES}
    levels = {factor: panel.rows[factor].nunique() for factor in panel.within}
    for within, contrasts in within_contrasts(levels).items():
        projected = {response: matrix @ contrasts for response, matrix in matrices.items()}
        varying = {response: values for response, values in projected.items() if design.residual_rank(values)}
        yield from (Hypothesis(design, between, within, varying) for between in design.terms)


def _pillai_doubt(design: Design, checks: list[AssumptionCheck]) -> str | None:
    """Return why Pillai's p cannot be trusted, or None if it can."""
    cells = np.bincount(design.cells)
    if design.error_df < FEWEST_ERROR_DF:
        return f"there are only {design.error_df} error degrees of freedom"
    if cells.max() > _MOST_IMBALANCE * cells.min():
        return f"the cells are unbalanced, with {cells.min()} to {cells.max()} datasets"
    if any(check.failed for check in checks):
        return "a check of the assumptions failed"
    return None


def _decide(hypothesis: Hypothesis, statistics: list[MultivariateTest], *, trust_pillai: bool) -> EffectTest:
    flip_p = sign_flip_p(hypothesis)
    if not statistics:
        return EffectTest(hypothesis.name, None, None, flip_p, "sign-flip", flip_p)
    pillai = statistics[0]
    size = pillai.statistic / min(hypothesis.stacked.shape[1], hypothesis.df)
    test, p = ("Pillai", pillai.p) if trust_pillai else ("sign-flip", flip_p)
    return EffectTest(hypothesis.name, size, pillai.p, flip_p, test, p)


def multivariate_tests(hypothesis: Hypothesis) -> list[MultivariateTest]:
    """Return Pillai, Wilks, Hotelling-Lawley and Roy for an invertible hypothesis, with R's F approximations."""
    h, e = hypothesis.sums_of_squares(hypothesis.stacked)
    columns, error_df = len(e), hypothesis.design.error_df
    roots = linalg.eigvalsh(h, e)[-min(columns, hypothesis.df) :].clip(min=0)
    # The default tolerance makes a zero effect raise. McKeon's F, which is not used, divides by zero at some df.
    with np.errstate(divide="ignore", invalid="ignore"):
        table = multivariate_stats(roots / (1 + roots), columns, hypothesis.df, np.float64(error_df), tolerance=-1)
    rows = table.loc[_FROM_STATSMODELS, ["Value", "F Value", "Num DF", "Den DF", "Pr > F"]].to_numpy(float)
    pillai, wilks, roy = rows.tolist()
    # Hotelling-Lawley gets Pillai and Samson's F, as in R.
    trace, rank = float(roots.sum()), len(roots)
    num_df, den_df = columns * hypothesis.df, rank * (error_df - columns - 1) + 2
    f = trace * den_df / (rank * num_df)
    hotelling = [trace, f, num_df, den_df, float(stats.f.sf(f, num_df, den_df))]
    tests = {"Pillai": pillai, "Wilks": wilks, "Hotelling-Lawley": hotelling, "Roy": roy}
    return [MultivariateTest(hypothesis.name, name, *values) for name, values in tests.items()]


def univariate_test(hypothesis: Hypothesis, response: str) -> UnivariateTest:
    """Return one response's F test, corrected for sphericity if it has more than one contrast."""
    h, e = hypothesis.sums_of_squares(hypothesis.responses[response])
    k, v = len(e), hypothesis.design.error_df
    ss, error_ss, num_df, den_df = float(h.trace()), float(e.trace()), k * hypothesis.df, k * v
    f = (ss / num_df) / (error_ss / den_df)

    def p(epsilon: float) -> float:
        return float(stats.f.sf(f, num_df * epsilon, den_df * epsilon))

    row = UnivariateTest(response, hypothesis.name, ss, num_df, error_ss, den_df, f, p(1), ss / (ss + error_ss))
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


def sign_flip_p(hypothesis: Hypothesis) -> float:
    """Return how often flipping the sign of whole datasets gives as large a sum of partial η² as the data do.

    The test needs neither normal errors nor equal spread.
    """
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
    """Return partial η² for each row of signs. A flip keeps the total sum of squares, so two products suffice."""

    def explained_by(basis: Array) -> Array:
        projections = signs @ (basis[:, :, None] * contrasts[:, None, :]).reshape(len(basis), -1)
        return np.asarray(np.einsum("ij,ij->i", projections, projections))

    effect = explained_by(hypothesis.design.term_basis(hypothesis.between))
    total = effect + (contrasts**2).sum() - explained_by(np.linalg.qr(hypothesis.design.x).Q)
    return np.asarray(np.divide(effect, total, out=np.zeros_like(effect), where=total > 0))


@lru_cache(maxsize=2)
def _signs(datasets: int, exact: bool) -> Array:
    if exact:
        return np.array(list(product((1.0, -1.0), repeat=datasets)))
    return np.random.default_rng(_SEED).choice((1.0, -1.0), size=(FLIPS, datasets))


def box_m(design: Design, contrasts: Array) -> list[AssumptionCheck]:
    """Return Box's test of equal covariances, if there are cells to compare and each can estimate one."""
    cells = [contrasts[design.cells == cell] for cell in np.unique(design.cells)]
    if len(cells) < 2 or min(map(len, cells)) < _FEWEST_FOR_BOX:
        return []
    if any(spread_rank(cell - cell.mean(axis=0)) < cell.shape[1] for cell in cells):
        return []
    # statsmodels also computes an F version, not used here, which can divide by zero.
    with np.errstate(divide="ignore", invalid="ignore"):
        box = test_cov_oneway([np.atleast_2d(np.cov(cell.T)) for cell in cells], [len(cell) for cell in cells])
    return [AssumptionCheck("box_m", float(box.statistic_chi2), float(box.df_chi2), float(box.pvalue_chi2))]


def mardia(design: Design, contrasts: Array) -> list[AssumptionCheck]:
    """Return Mardia's tests of the residuals' skewness and kurtosis, with the covariance divided by N − 1."""
    residuals = design.residuals(contrasts)
    n, p = residuals.shape
    whitened = np.linalg.qr(residuals).Q
    distances = (n - 1) * whitened @ whitened.T
    skew, skew_df = float((distances**3).sum() / (6 * n)), p * (p + 1) * (p + 2) / 6
    kurtosis = float(((np.diag(distances) ** 2).mean() - p * (p + 2)) * np.sqrt(n / (8 * p * (p + 2))))
    return [
        AssumptionCheck("mardia_skew", skew, skew_df, float(stats.chi2.sf(skew, skew_df))),
        AssumptionCheck("mardia_kurtosis", kurtosis, None, float(2 * stats.norm.sf(abs(kurtosis)))),
    ]
