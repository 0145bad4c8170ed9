"""Differences between pairs of tiers, and the trend over them."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

import numpy as np
from scipy import stats

from tierbench.analysis.stats.design import NEGLIGIBLE, RESPONSES, Design, Panel, choose_design, polynomials
from tierbench.analysis.stats.results import ALPHA, Contrast, Estimate
from tierbench.utils.arrays import Array

Key = TypeVar("Key")


def differences(values: Array, names: tuple[str, ...]) -> dict[tuple[str, str], Array]:
    """Later column minus earlier column, for every pair, keyed by (later, earlier)."""
    return {(names[j], names[i]): values[:, j] - values[:, i] for i, j in combinations(range(len(names)), 2)}


def tier_contrasts(panel: Panel) -> list[Contrast]:
    """For each response, the trends and then the pairs."""
    design = choose_design(panel.subjects)
    trends = dict(zip(("linear", "quadratic"), polynomials(len(panel.tiers)).T[1:], strict=False))
    rows = []
    for response in RESPONSES:
        rows += [_t_test(design, response, name, panel.matrix(response) @ trend) for name, trend in trends.items()]
        rows += pairwise(panel, design, response).values()
    return rows


def pairwise(panel: Panel, design: Design, response: str) -> dict[tuple[str, str], Contrast]:
    pairs = differences(panel.matrix(response), panel.tiers)
    rows = {pair: _t_test(design, response, " - ".join(pair), values) for pair, values in pairs.items()}
    adjusted = holm({pair: row.p for pair, row in rows.items() if row.p is not None})
    return {pair: replace(row, p_holm=adjusted.get(pair)) for pair, row in rows.items()}


def as_estimate(row: Contrast) -> Estimate:
    significant = row.estimate != 0 if row.p_holm is None else row.p_holm < ALPHA
    return Estimate(row.estimate, row.ci_low, row.ci_high, significant)


def _t_test(design: Design, response: str, name: str, values: Array) -> Contrast:
    estimate, df = float(design.solver[0] @ values), design.error_df
    if not design.varies(values):
        estimate = estimate if abs(estimate) > NEGLIGIBLE else 0.0
        return Contrast(response, name, estimate, 0.0, None, df, None, None, estimate, estimate, None)
    spread = float(np.linalg.norm(design.residuals(values)) / np.sqrt(df))
    se = spread * float(np.linalg.norm(design.solver[0]))
    t, reach = estimate / se, se * float(stats.t.isf(ALPHA / 2, df))
    p = float(2 * stats.t.sf(abs(t), df))
    return Contrast(response, name, estimate, se, t, df, p, None, estimate - reach, estimate + reach, estimate / spread)


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    # statsmodels' version runs a full garbage collection on every call, which costs more than the analysis.
    adjusted, highest = {}, 0.0
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[key] = highest = max(highest, min(1.0, (len(p_values) - place) * p_values[key]))
    return adjusted
