"""Compare pairs of tiers or algorithms by t tests and by rank tests, with Holm's correction."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from tierbench.analysis.stats.design import NEGLIGIBLE, RESPONSES, Design, TierPanel, choose_design, polynomials
from tierbench.analysis.stats.results import ALPHA, FEWEST_FOR_RANKS, AlgorithmRanking, Contrast, RankTest
from tierbench.utils.arrays import Array

_MOST_FOR_EXACT = 50


def differences(values: Array, names: tuple[str, ...]) -> dict[tuple[str, str], Array]:
    """Return the later column minus the earlier for every pair, keyed by (later, earlier)."""
    return {(names[j], names[i]): values[:, j] - values[:, i] for i, j in combinations(range(len(names)), 2)}


def tier_contrasts(panel: TierPanel) -> list[Contrast]:
    """Return the t tests of the trends and then of the pairs, for each response."""
    design = choose_design(panel.subjects)
    trends = dict(zip(("linear", "quadratic"), polynomials(len(panel.tiers)).T[1:], strict=False))
    rows = []
    for response in RESPONSES:
        rows += [_t_test(design, response, name, panel.matrix(response) @ trend) for name, trend in trends.items()]
        rows += pairwise(panel, design, response).values()
    return rows


def pairwise(panel: TierPanel, design: Design, response: str) -> dict[tuple[str, str], Contrast]:
    pairs = differences(panel.matrix(response), panel.tiers)
    rows = {pair: _t_test(design, response, " - ".join(pair), values) for pair, values in pairs.items()}
    adjusted = holm({pair: row.p for pair, row in rows.items() if row.p is not None})
    return {pair: replace(row, p_holm=adjusted.get(pair)) for pair, row in rows.items()}


def _t_test(design: Design, response: str, name: str, values: Array) -> Contrast:
    estimate, df = float(design.solver[0] @ values), design.error_df
    if not design.residual_rank(values):
        estimate = estimate if abs(estimate) > NEGLIGIBLE else 0.0
        return Contrast(response, name, estimate, 0.0, None, df, None, None, estimate, estimate, None)
    spread = float(np.linalg.norm(design.residuals(values)) / np.sqrt(df))
    se = spread * float(np.linalg.norm(design.solver[0]))
    t, half_width = estimate / se, se * float(stats.t.isf(ALPHA / 2, df))
    p = float(2 * stats.t.sf(abs(t), df))
    low, high = estimate - half_width, estimate + half_width
    return Contrast(response, name, estimate, se, t, df, p, None, low, high, estimate / spread)


def holm[Key](p_values: Mapping[Key, float]) -> dict[Key, float]:
    # statsmodels' version runs a full garbage collection on every call, which costs more than the analysis.
    adjusted, highest = {}, 0.0
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[key] = highest = max(highest, min(1.0, (len(p_values) - place) * p_values[key]))
    return adjusted


def enough_for_ranks(datasets: int, rivals: int) -> bool:
    """Return whether a rival that won on every dataset would be significant after Holm's correction."""
    pairs = rivals * (rivals - 1) / 2
    return datasets >= FEWEST_FOR_RANKS and rivals > 1 and pairs * 2.0 ** (1 - datasets) < ALPHA


def tier_ranks(panel: TierPanel) -> list[RankTest]:
    if not enough_for_ranks(len(panel), len(panel.tiers)):
        return []
    rows = []
    for response in RESPONSES:
        values = panel.matrix(response)
        rows += [*_friedman(response, values), *_wilcoxon_holm(response, values, panel.tiers).values()]
    return rows


def rank_algorithms(grid: pd.DataFrame) -> AlgorithmRanking | None:
    """Rank the algorithms that have a goodness on every dataset, if there are datasets enough."""
    grid = grid.dropna(axis="columns")
    if not enough_for_ranks(*grid.shape):
        return None
    mean_ranks = grid.rank(axis="columns", ascending=False).mean().sort_values(kind="stable")
    names = tuple(mean_ranks.index)
    values = grid[list(names)].to_numpy()
    omnibus = next((row.p for row in _friedman("goodness", values)), None)
    tests = _wilcoxon_holm("goodness", values, names) if omnibus is None or omnibus < ALPHA else {}
    apart = {frozenset(pair) for pair, row in tests.items() if row.p_holm is not None and row.p_holm < ALPHA}
    return AlgorithmRanking(len(grid), mean_ranks.to_dict(), omnibus, _groups(names, apart))


def _groups(names: tuple[str, ...], apart: set[frozenset[str]]) -> tuple[tuple[str, ...], ...]:
    runs = [names[start : end + 1] for start, end in combinations(range(len(names)), 2)]
    alike = [run for run in runs if apart.isdisjoint(map(frozenset, combinations(run, 2)))]
    return tuple(run for run in alike if not any(set(run) < set(longer) for longer in alike))


def _friedman(response: str, values: Array) -> list[RankTest]:
    if values.shape[1] < 3 or not np.ptp(values, axis=1).any():
        return []
    statistic, p = stats.friedmanchisquare(*values.T)
    return [RankTest(response, "friedman", None, float(statistic), float(p), None)]


def _wilcoxon_holm(response: str, values: Array, names: tuple[str, ...]) -> dict[tuple[str, str], RankTest]:
    tests = {pair: _wilcoxon(gaps[gaps != 0]) for pair, gaps in differences(values, names).items()}
    adjusted = holm({pair: p for pair, (_, p) in tests.items()})
    return {
        pair: RankTest(response, "wilcoxon", " - ".join(pair), *test, adjusted[pair]) for pair, test in tests.items()
    }


def _wilcoxon(gaps: Array) -> tuple[float, float]:
    """Return the sum of the positive ranks, and its two-sided p."""
    if not len(gaps):
        return 0.0, 1.0
    ranks = stats.rankdata(abs(gaps))
    # With ties the exact table is conservative, which suits few datasets better than the normal curve does.
    exact = len(gaps) < FEWEST_FOR_RANKS or (len(gaps) <= _MOST_FOR_EXACT and len(set(ranks)) == len(ranks))
    test = stats.wilcoxon(gaps, method="exact" if exact else "asymptotic", correction=False)
    return float(ranks[gaps > 0].sum()), float(test.pvalue)
