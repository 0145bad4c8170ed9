"""Friedman's test, then Wilcoxon's with Holm's correction."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from tierbench.analysis.stats.contrasts import differences, holm
from tierbench.analysis.stats.design import RESPONSES, Panel
from tierbench.analysis.stats.results import ALPHA, FEWEST_FOR_RANKS, Ranking, RankTest
from tierbench.utils.arrays import Array

_MOST_FOR_EXACT = 50


def enough_for_ranks(datasets: int, rivals: int) -> bool:
    """Whether one rival winning on every dataset would survive Holm's correction. If not, the test is empty."""
    pairs = rivals * (rivals - 1) / 2
    return datasets >= FEWEST_FOR_RANKS and rivals > 1 and pairs * 2.0 ** (1 - datasets) < ALPHA


def tier_ranks(panel: Panel) -> list[RankTest]:
    if not enough_for_ranks(len(panel), len(panel.tiers)):
        return []
    rows = []
    for response in RESPONSES:
        values = panel.matrix(response)
        rows += [*_friedman(response, values), *_wilcoxon_holm(response, values, panel.tiers).values()]
    return rows


def rank_algorithms(grid: pd.DataFrame) -> Ranking | None:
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
    return Ranking(len(grid), mean_ranks.to_dict(), omnibus, _groups(names, apart))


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
    """The sum of the positive ranks, and its two-sided p."""
    if not len(gaps):
        return 0.0, 1.0
    ranks = stats.rankdata(abs(gaps))
    # With ties the exact table is conservative, which suits few datasets better than the normal curve does.
    exact = len(gaps) < FEWEST_FOR_RANKS or (len(gaps) <= _MOST_FOR_EXACT and len(set(ranks)) == len(ranks))
    test = stats.wilcoxon(gaps, method="exact" if exact else "asymptotic", correction=False)
    return float(ranks[gaps > 0].sum()), float(test.pvalue)
