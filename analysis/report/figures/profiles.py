"""Figures of the tiers: their profiles in each group of datasets, and with less data."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tierbench.analysis.gains.tiers import TierComparison
from tierbench.analysis.inputs.results import DRAW_AXES, as_percent
from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.report.figures.style import FAINT, MUTED, Palette, goodness_axis, label, new_figure, number_tick
from tierbench.analysis.stats.results import Estimate
from tierbench.utils.formatting import count

_PANELS_ACROSS = 3


def draw_profiles(groups: Sequence[TierComparison], palette: Palette, scale: ScoreScale) -> Figure:
    """Draw a panel for each group, with each tier's gain over the first."""
    down, tiers = math.ceil(len(groups) / _PANELS_ACROSS), groups[0].tiers
    across = math.ceil(len(groups) / down)
    figure = new_figure(max(3.9, 1.9 * down))
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for axes, group in zip(panels, groups, strict=False):
        _profile(axes, group, palette)
    for axes in panels[len(groups) :]:
        axes.remove()
    panels[0].yaxis.set_major_formatter(lambda gain, _: number_tick(gain * abs(scale.span)))
    name = f"{'Gain' if scale.higher_is_better else 'Drop'} in {scale.label}"
    figure.supylabel(f"{name} (higher is better)", size=10, color=MUTED)
    palette.add_legend(figure, tiers)
    return figure


def _profile(axes: Axes, group: TierComparison, palette: Palette) -> None:
    gains = [Estimate(0.0), *(group.gain(tier, group.tiers[0]) for tier in group.tiers[1:])]
    axes.axhspan(-group.margin, group.margin, color=FAINT, linewidth=0)
    axes.plot([gain.value for gain in gains], color=MUTED, linewidth=1)
    for place, (tier, gain) in enumerate(zip(group.tiers, gains, strict=True)):
        if gain.has_interval:
            axes.plot([place, place], [gain.low, gain.high], color=palette.colour(tier), linewidth=2)
        axes.plot(place, gain.value, markersize=7, **palette.style(tier))
    size = f"\n{count(group.datasets, 'dataset')}" if group.datasets > 1 or group.label.endswith("datasets") else ""
    axes.set(title=label(group.label.removesuffix(" datasets"), 17) + size, xticks=[], xlim=(-0.5, len(gains) - 0.5))
    axes.locator_params("y", nbins=5)
    axes.grid(axis="y")


def draw_richness(means: pd.DataFrame, palette: Palette, scale: ScoreScale) -> Figure:
    """Draw `means`: the goodness for each axis, fraction and tier, with its `lowest` and `highest` draw."""
    figure = new_figure(3.9)
    present = [axis for axis in DRAW_AXES if axis in set(means["axis"])]
    tiers, fractions = list(means["tier"].unique()), sorted(means["fraction"].unique())
    nudges = dict(zip(tiers, np.linspace(-0.06, 0.06, len(tiers)), strict=True))
    panels = figure.subplots(1, len(present), sharey=True, squeeze=False)[0]
    for axes, axis in zip(panels, present, strict=True):
        for tier, line in means[means["axis"] == axis].groupby("tier"):
            places = line["fraction"].map(fractions.index) + nudges[tier]
            axes.plot(places, line["goodness"], markersize=7, **palette.style(tier))
            axes.vlines(places, line["lowest"], line["highest"], color=palette.colour(tier), alpha=0.45)
        axes.set_xticks(range(len(fractions)), map(as_percent, fractions))
        axes.set(xlabel=f"Share of the {axis} used", xlim=(-0.3, len(fractions) - 0.7))
        axes.locator_params("y", nbins=6)
        axes.grid(axis="y")
    goodness_axis(panels[0], scale)
    palette.add_legend(figure, tiers)
    return figure
