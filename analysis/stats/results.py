"""The results of the tests. A record's fields are its table's columns, and None means "does not apply"."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

ALPHA = 0.05
FEWEST_FOR_TESTS = 6
FEWEST_FOR_RANKS = 7
FEWEST_FOR_MARDIA = 20
GRAND_MEAN = "(Intercept)"


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, which is unbounded where the data give none."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def has_interval(self) -> bool:
        return math.isfinite(self.high)

    def scaled(self, factor: float) -> Estimate:
        low, high = sorted((self.low * factor, self.high * factor))
        return Estimate(self.value * factor, low, high)


@dataclass(frozen=True)
class MultivariateTest:
    effect: str
    test: str
    statistic: float
    approx_f: float
    num_df: float
    den_df: float
    p: float


@dataclass(frozen=True)
class EffectTest:
    """The decision on one effect: `p` is the one that counts, and comes from the test in `decided_by`."""

    effect: str
    effect_size: float | None
    p_pillai: float | None
    p_sign_flip: float
    decided_by: str
    p: float
    p_holm: float | None = None

    @property
    def significant(self) -> bool:
        return (self.p if self.p_holm is None else self.p_holm) < ALPHA


@dataclass(frozen=True)
class UnivariateTest:
    response: str
    effect: str
    ss: float
    num_df: int
    error_ss: float
    den_df: int
    f: float
    p: float
    partial_eta2: float
    gg_eps: float | None = None
    p_gg: float | None = None
    hf_eps: float | None = None
    p_hf: float | None = None
    mauchly_w: float | None = None
    mauchly_p: float | None = None

    @property
    def corrected_p(self) -> float:
        return self.p if self.p_gg is None else self.p_gg


@dataclass(frozen=True)
class Contrast:
    response: str
    contrast: str
    estimate: float
    se: float
    t: float | None
    df: int
    p: float | None
    p_holm: float | None
    ci_low: float
    ci_high: float
    dz: float | None

    @property
    def significant(self) -> bool:
        return self.estimate != 0 if self.p_holm is None else self.p_holm < ALPHA

    def as_estimate(self) -> Estimate:
        return Estimate(self.estimate, self.ci_low, self.ci_high)


@dataclass(frozen=True)
class RankTest:
    response: str
    test: str
    contrast: str | None
    statistic: float
    p: float
    p_holm: float | None


@dataclass(frozen=True)
class AssumptionCheck:
    check: str
    statistic: float
    df: float | None
    p: float

    @property
    def failed(self) -> bool:
        return self.p < (0.001 if self.check == "box_m" else 0.01)


@dataclass(frozen=True)
class Manova:
    """One repeated-measures MANOVA.

    `checks` are all that could be computed, and `deciding_checks` those that count. `dropped` names the effects in
    which each response is constant, and `singular` those that have only the sign-flip test.
    """

    datasets: int
    model: str
    model_reason: str
    pillai_doubt: str | None
    statistics: tuple[MultivariateTest, ...]
    effects: tuple[EffectTest, ...]
    univariate: tuple[UnivariateTest, ...]
    checks: tuple[AssumptionCheck, ...]
    deciding_checks: tuple[AssumptionCheck, ...]
    dropped: Mapping[str, tuple[str, ...]]
    singular: tuple[str, ...]

    def effect(self, name: str) -> EffectTest | None:
        return next((effect for effect in self.effects if effect.effect == name), None)

    def pillai(self, name: str) -> MultivariateTest | None:
        return next((row for row in self.statistics if (row.effect, row.test) == (name, "Pillai")), None)

    def follow_up(self, name: str, response: str) -> UnivariateTest | None:
        return next((row for row in self.univariate if (row.effect, row.response) == (name, response)), None)

    def is_significant(self, name: str, response: str) -> bool:
        """Return whether the effect is significant, both in the omnibus test and for this response alone."""
        omnibus, row = self.effect(name), self.follow_up(name, response)
        return bool(omnibus and omnibus.significant and row and row.corrected_p < ALPHA)


@dataclass(frozen=True)
class AlgorithmRanking:
    """Algorithms by mean rank, best first. `groups` are the runs in that order with no significant pair."""

    datasets: int
    mean_ranks: dict[str, float]
    friedman_p: float | None
    groups: tuple[tuple[str, ...], ...]
