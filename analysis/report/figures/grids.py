"""Figures of the single algorithms across datasets: the heat map, ranks and win rates."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from tierbench.analysis.report.figures.style import FAINT, INK, MUTED, Palette, label, new_figure
from tierbench.analysis.stats.results import AlgorithmRanking
from tierbench.utils.formatting import number

# No tier has these hues, so a shade is never mistaken for one.
_SHADES = LinearSegmentedColormap.from_list("shades", ["#f7f6fb", "#b9b3d9", "#43327f"])
_ROW_HEIGHT = 0.24
SHADED_SHORTFALL = 0.15


def draw_heat_map(grid: pd.DataFrame, tiers: Mapping[str, str], palette: Palette) -> Figure:
    """Draw goodness by dataset and algorithm. Shades compare within a dataset, since some datasets are easier."""
    figure = new_figure(1.5 + _ROW_HEIGHT * len(grid), width=max(5.4, 2 + 0.4 * grid.shape[1]))
    axes = figure.subplots()
    closeness = 1 - (grid.rsub(grid.max(axis="columns"), axis="index") / SHADED_SHORTFALL).clip(upper=1)
    _draw_cells(axes, grid, closeness, lambda value: number(value, 2))
    _mark_tiers(axes, [tiers[name] for name in grid], palette)
    axes.set_xlabel("Goodness (higher and darker is better)")
    return figure


def draw_win_rates(rates: pd.DataFrame, tiers: Mapping[str, str], palette: Palette) -> Figure:
    figure = new_figure(max(3.0, 1.4 + 0.3 * len(rates)))
    axes = figure.subplots()
    _draw_cells(axes, rates, rates, lambda value: f"{value:.0%}")
    _mark_tiers(axes, [tiers[name] for name in rates], palette)
    axes.set_xlabel("Row beats column (higher is better for the row)")
    return figure


def _draw_cells(axes: Axes, values: pd.DataFrame, shades: pd.DataFrame, text: Callable[[float], str]) -> None:
    axes.pcolormesh(shades.to_numpy(float), cmap=_SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for (row, column), value in np.ndenumerate(values.to_numpy(float)):
        if not np.isnan(value):
            ink = "white" if shades.iat[row, column] > 0.68 else INK
            axes.text(column + 0.5, row + 0.53, text(value), ha="center", va="center", size=8.5, c=ink, in_layout=False)
    axes.xaxis.tick_top()
    names = [label(name, 16) for name in values.columns]
    axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=40, ha="left", rotation_mode="anchor", size=9)
    axes.set_yticks(np.arange(len(values)) + 0.5, map(label, values.index), size=9)
    axes.tick_params(labelcolor=INK)
    axes.set_ylim(len(values), -0.7)
    axes.spines[:].set_visible(False)


def _mark_tiers(axes: Axes, tiers: list[str], palette: Palette) -> None:
    for column, tier in enumerate(tiers):
        axes.plot(column + 0.5, -0.38, markersize=6, clip_on=False, **palette.style(tier))


def draw_ranks(ranking: AlgorithmRanking, tiers: Mapping[str, str], palette: Palette) -> Figure:
    """Draw the mean ranks, best at the top. A bar joins algorithms that the tests cannot tell apart."""
    names = list(ranking.mean_ranks)
    figure = new_figure(max(3.0, 1.4 + 0.3 * len(names)))
    axes, bars = figure.subplots(1, 2, sharey=True, width_ratios=[6, max(1, 0.35 * len(ranking.groups))])
    for row, (name, rank) in enumerate(ranking.mean_ranks.items()):
        axes.axhline(row, color=FAINT, linewidth=1, zorder=0)
        axes.plot(rank, row, markersize=8, **palette.style(tiers[name]))
        axes.annotate(number(rank, 1), (rank, row), (8, 0), textcoords="offset points", va="center", size=9)
    axes.set_yticks(range(len(names)), map(label, names), color=INK)
    axes.set(xlim=(0.7, len(names) + 0.7), ylim=(len(names) - 0.5, -0.5), xlabel="Mean rank (left is better)")
    axes.locator_params("x", integer=True)
    for place, group in enumerate(ranking.groups):
        ends = [names.index(group[0]), names.index(group[-1])]
        bars.plot([place, place], ends, color=MUTED, linewidth=3.5, solid_capstyle="round")
    bars.set_xlim(-0.6, max(len(ranking.groups), 2) - 0.4)
    bars.set_axis_off()
    palette.add_legend(figure, list(dict.fromkeys(tier for name, tier in tiers.items() if name in names)))
    return figure
