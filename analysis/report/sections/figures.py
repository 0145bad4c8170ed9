"""Choose the figures that a study can support, and say what each shows."""

from collections.abc import Iterator
from functools import partial

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.report.document import Chart
from tierbench.analysis.report.figures.grids import SHADED_SHORTFALL, draw_heat_map, draw_ranks, draw_win_rates
from tierbench.analysis.report.figures.profiles import draw_profiles, draw_richness
from tierbench.analysis.report.figures.style import Palette
from tierbench.analysis.report.figures.tradeoff import draw_tradeoff, pareto_front
from tierbench.analysis.report.sections.terms import RICHNESS
from tierbench.analysis.scores.algorithms import algorithm_scores, goodness_grid, win_rates
from tierbench.analysis.stats.design import TierPanel
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, AlgorithmRanking
from tierbench.analysis.text.formatting import p_clause, the_tier
from tierbench.utils.formatting import count, listing


def figures_section(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[Chart]:
    yield _tradeoff(findings, evidence, palette)
    if len(findings.complete.tiers) > 1:
        yield _profiles(evidence, palette)
    if panel := evidence.scores.richness:
        yield _richness(panel, evidence, palette)
    if evidence.overall.datasets > 1:
        yield from _across_datasets(findings, evidence, palette)


def _tradeoff(findings: Findings, evidence: TierEvidence, palette: Palette) -> Chart:
    points = algorithm_scores(findings.complete.main)
    front = listing(list(pareto_front(points)["algorithm"]), "or")
    sentence = f"The dashed line is the Pareto front: nothing is both faster and better than {front}."
    draw = partial(draw_tradeoff, points, palette, evidence.overall.scale)
    return Chart("tradeoff", "What time buys", sentence, draw)


def _profiles(evidence: TierEvidence, palette: Palette) -> Chart:
    groups = evidence.datasets or (evidence.overall, *evidence.tasks, *evidence.sizes)
    first = evidence.overall.tiers[0]
    sentence = f"Each tier's gain over {the_tier(first)}. A gain inside the grey band is too small to matter."
    if any(group.has_intervals for group in groups):
        sentence += " Bars are 95% intervals."
    if evidence.tests and not all(group.has_intervals for group in groups):
        sentence += f" A group of fewer than {FEWEST_FOR_TESTS} datasets has none."
    return Chart("profiles", "Tier profiles", sentence, partial(draw_profiles, groups, palette, evidence.overall.scale))


def _richness(panel: TierPanel, evidence: TierEvidence, palette: Palette) -> Chart:
    keys = ["tier_rank", "tier", "axis", "fraction"]
    means = panel.rows.groupby(keys)[["goodness"]].mean()
    draws = evidence.scores.resamples.groupby(keys)["goodness"]
    sentence = f"{RICHNESS} Each point is a mean over the draws."
    if evidence.overall.datasets == 1 and draws.size().max() > 1:
        means = means.assign(lowest=draws.min(), highest=draws.max())
        sentence += " Bars run from the worst draw to the best, and are not intervals."
    else:
        means = means.assign(lowest=means["goodness"], highest=means["goodness"])
    draw = partial(draw_richness, means.reset_index(), palette, evidence.overall.scale)
    return Chart("richness", "With fewer rows or columns", sentence, draw)


def _across_datasets(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[Chart]:
    main = findings.complete.main
    grid = goodness_grid(main)
    tier_of = dict(zip(main["algorithm"], main["tier"], strict=True))
    tiers = {name: tier_of[name] for name in grid}
    if evidence.tests and (ranking := evidence.tests.ranking):
        yield Chart("ranks", "Ranks", _rank_sentence(ranking, len(tiers)), partial(draw_ranks, ranking, tiers, palette))
    if len(tiers) > 1:
        sentence = "The share of datasets on which one has the higher goodness. A tie counts as half a win."
        yield Chart("win_rates", "Head to head", sentence, partial(draw_win_rates, win_rates(grid), tiers, palette))
    sentence = f"The darkest cell in a row is that dataset's best. The palest are {SHADED_SHORTFALL} or more behind it."
    yield Chart("heat_map", "Every dataset", sentence, partial(draw_heat_map, grid, tiers, palette))


def _rank_sentence(ranking: AlgorithmRanking, algorithms: int) -> str:
    sentence = f"Mean rank in goodness over {ranking.datasets} datasets"
    if ranking.friedman_p is not None:
        sentence += f" (Friedman {p_clause(ranking.friedman_p)})"
    sentence += ". A bar joins those that Wilcoxon–Holm tests cannot tell apart."
    if absent := algorithms - len(ranking.mean_ranks):
        sentence += f" It leaves out {count(absent, 'algorithm')} that did not run on every dataset."
    return sentence
