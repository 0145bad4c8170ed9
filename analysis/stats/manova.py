"""The doubly multivariate MANOVA: goodness and log time, repeated over tiers, with task and size between datasets."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from tierbench.analysis.scores.tiers import RESPONSES, Panel
from tierbench.analysis.stats.assumptions import box_m, mardia
from tierbench.analysis.stats.design import FEWEST_ERROR_DF, Design, choose_design, within_contrasts
from tierbench.analysis.stats.holm import holm
from tierbench.analysis.stats.hypothesis import Hypothesis, multivariate_tests, univariate_test
from tierbench.analysis.stats.results import FEWEST_FOR_MARDIA, GRAND_MEAN, Check, Effect, Manova, Statistic
from tierbench.analysis.stats.signflip import sign_flip_p
from tierbench.analysis.text.formatting import RESPONSE_NAMES
from tierbench.utils.formatting import listing

PLANNED_RICHNESS = ("fraction", "tier:fraction", "tier:axis:fraction")
_MOST_IMBALANCE = 1.5


def run_manova(panel: Panel, only: Collection[str] | None = None) -> Manova:
    """Test every effect, or `only` those named. The panel needs two tiers and six datasets."""
    design = choose_design(panel.subjects)
    everything = list(_hypotheses(panel, design))
    checks = _checks(next(hypothesis for hypothesis in everything if hypothesis.name == "tier"))
    binding = [check for check in checks if check.check == "box_m" or len(panel) >= FEWEST_FOR_MARDIA]
    doubt = _doubt(design, binding)
    wanted = [hypothesis for hypothesis in everything if only is None or hypothesis.name in only]
    testable = [hypothesis for hypothesis in wanted if hypothesis.responses]
    statistics = {hypothesis.name: multivariate_tests(hypothesis) for hypothesis in testable if hypothesis.invertible}
    effects = [
        _decide(hypothesis, statistics.get(hypothesis.name, []), trust_pillai=doubt is None)
        for hypothesis in testable
        if hypothesis.name != GRAND_MEAN
    ]
    planned = holm({effect.effect: effect.p for effect in effects if effect.effect in PLANNED_RICHNESS})
    return Manova(
        datasets=len(panel),
        model=design.model,
        model_reason=design.reason,
        decision_reason=f"The sign-flip test decides, because {doubt}." if doubt else "Pillai's trace decides.",
        statistics=tuple(row for rows in statistics.values() for row in rows),
        effects=tuple(replace(effect, p_holm=planned.get(effect.effect)) for effect in effects),
        univariate=tuple(
            univariate_test(each, response) for response in RESPONSES for each in testable if response in each.responses
        ),
        checks=tuple(checks),
        binding=tuple(binding),
        notes=tuple(_notes(wanted)),
    )


def _hypotheses(panel: Panel, design: Design) -> Iterator[Hypothesis]:
    matrices = {response: panel.matrix(response) for response in RESPONSES}
    levels = {factor: panel.rows[factor].nunique() for factor in panel.within}
    for within, contrasts in within_contrasts(levels).items():
        projected = {response: matrix @ contrasts for response, matrix in matrices.items()}
        varying = {response: values for response, values in projected.items() if design.varies(values)}
        yield from (Hypothesis(design, between, within, varying) for between in design.terms)


def _checks(tier: Hypothesis) -> list[Check]:
    if not tier.responses or not tier.invertible:
        return []
    return box_m(tier.design, tier.stacked) + mardia(tier.design, tier.stacked)


def _doubt(design: Design, checks: list[Check]) -> str | None:
    """Why Pillai's p cannot be trusted, if it cannot."""
    cells = np.bincount(design.cells)
    if design.error_df < FEWEST_ERROR_DF:
        return f"there are only {design.error_df} error degrees of freedom"
    if cells.max() > _MOST_IMBALANCE * cells.min():
        return f"the cells are unbalanced, with {cells.min()} to {cells.max()} datasets"
    if any(check.failed for check in checks):
        return "a check of the assumptions failed"
    return None


def _decide(hypothesis: Hypothesis, statistics: list[Statistic], *, trust_pillai: bool) -> Effect:
    flip_p = sign_flip_p(hypothesis)
    if not statistics:
        return Effect(hypothesis.name, None, None, flip_p, "sign-flip", flip_p)
    pillai = statistics[0]
    size = pillai.statistic / min(hypothesis.stacked.shape[1], hypothesis.df)
    test, p = ("Pillai", pillai.p) if trust_pillai else ("sign-flip", flip_p)
    return Effect(hypothesis.name, size, pillai.p, flip_p, test, p)


def _notes(hypotheses: list[Hypothesis]) -> Iterator[str]:
    named = [hypothesis for hypothesis in hypotheses if hypothesis.name != GRAND_MEAN]
    for response in RESPONSES:
        if constant := [hypothesis.name for hypothesis in named if response not in hypothesis.responses]:
            where = "every test" if len(constant) == len(named) else f"the tests of {listing(constant)}"
            yield f"{RESPONSE_NAMES[response].capitalize()} is dropped from {where}: it is constant across datasets."
    if singular := [hypothesis.name for hypothesis in named if hypothesis.responses and not hypothesis.invertible]:
        yield f"The error matrix is singular or nearly so, leaving only the sign-flip test for {listing(singular)}."
