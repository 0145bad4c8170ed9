"""The figure of goodness against time."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.report.figures.style import MUTED, Palette, goodness_axis, label, new_figure
from tierbench.utils.arrays import Array
from tierbench.utils.formatting import duration

_HEIGHT = 3.9
_ROUND_SECONDS = (0.001, 0.01, 0.1, 1, 10, 60, 600, 3600, 36_000, 360_000)
_UNDER_A_MINUTE = [step * 10.0**power for power in range(-3, 2) for step in (1, 2, 5)]
_FINER_SECONDS = (*_UNDER_A_MINUTE, 120, 300, 600, 1200, 3600, 7200)
# In points: the plotting area, near enough to keep labels apart before the layout is known, and a label's letters.
_AREA = np.array([325.0, 215.0])
_LETTER, _LINE, _GAP = 5.4, 11.0, 7.0


def pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """Return the points that no other equals or beats in both goodness and time, fastest first."""
    ordered = points.sort_values(["seconds", "goodness"], ascending=[True, False])
    return ordered[ordered["goodness"] > ordered["goodness"].cummax().shift(fill_value=-math.inf)]


def draw_tradeoff(points: pd.DataFrame, palette: Palette, scale: ScoreScale) -> Figure:
    """Draw each algorithm in `points` by its goodness and seconds, in its tier's colour."""
    figure = new_figure(_HEIGHT)
    axes = figure.subplots()
    for tier, members in points.groupby("tier", sort=False):
        axes.plot(np.log10(members["seconds"]), members["goodness"], linestyle="", markersize=8, **palette.style(tier))
    axes.margins(0.14, 0.1)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    front = pareto_front(points)
    steps = [*np.log10(front["seconds"]), axes.get_xlim()[1]], [*front["goodness"], front["goodness"].iloc[-1]]
    (line,) = axes.step(*steps, where="post", color=MUTED, linestyle=(0, (3, 3)), linewidth=1, zorder=1)
    _time_ticks(axes)
    axes.locator_params("y", nbins=6)
    axes.grid()
    axes.set_xlabel("Time to tune and fit (log scale, left is better)")
    goodness_axis(axes, scale)
    _name_points(axes, points, np.asarray(line.get_path().vertices))
    palette.add_legend(figure, list(points["tier"].unique()))
    return figure


def _time_ticks(axes: Axes) -> None:
    low, high = axes.get_xlim()
    candidates = _ROUND_SECONDS if high - low > 2.3 else _FINER_SECONDS
    ticks = [seconds for seconds in candidates if low <= math.log10(seconds) <= high]
    if len(ticks) < 2:
        ticks = list(np.logspace(low, high, 7)[1::2])
    axes.set_xticks(np.log10(ticks), [duration(seconds, short=True) for seconds in ticks])


def _name_points(axes: Axes, points: pd.DataFrame, front: Array) -> None:
    """Put each name on whichever side of its point covers the least. `front` holds the dashed line's corners."""
    places = np.column_stack([np.log10(points["seconds"]), points["goodness"]])
    spots = axes.transLimits.transform(places) * _AREA
    taken = [Bbox.from_bounds(x - 5, y - 5, 10, 10) for x, y in spots]
    dashes = [Bbox(np.array(ends)).padded(0.5) for ends in pairwise(axes.transLimits.transform(front) * _AREA)]
    for name, place, spot in zip(map(label, points["algorithm"]), places, spots, strict=True):
        width = _LETTER * len(name)
        sides = [(-width / 2, _GAP - 1), (_GAP, -_LINE / 2), (-width - _GAP, -_LINE / 2), (-width / 2, -_GAP - _LINE)]
        sides += [(x, y) for x in (4, -width - 4) for y in (4, -_LINE - 4)]
        boxes = [Bbox.from_bounds(spot[0] + x, spot[1] + y, width, _LINE) for x, y in sides]
        box = min(boxes, key=lambda box: _overlap_penalty(box, taken, dashes))
        taken.append(box)
        # Anchored at its near edge, a name stays by its point in any font.
        side = 0 if box.x0 > spot[0] else 2 if box.x1 < spot[0] else 1
        offset = (box.x0 + side * width / 2 - spot[0], box.y0 + _LINE / 2 - spot[1])
        align = ("left", "center", "right")[side]
        axes.annotate(name, place, offset, textcoords="offset points", ha=align, va="center", size=9, in_layout=False)


def _overlap_penalty(box: Bbox, taken: list[Bbox], dashes: list[Bbox]) -> float:
    outside = box.x0 < 0 or box.x1 > _AREA[0]
    return float(box.count_overlaps(taken) + box.count_overlaps(dashes) / 3 + 2 * outside)
