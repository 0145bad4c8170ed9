"""The figures of an explanation."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from tierbench.analysis.report.figures.style import MUTED, Palette, label, new_figure
from tierbench.model.explanation.result import ExplanationData, describe_cell
from tierbench.model.prediction.drift import words
from tierbench.utils.arrays import Array

RAISES, LOWERS = "#d55e00", "#0072b2"
MOST_BARS, MOST_LEVELS, MOST_CLASSES = 15, 10, 4
LONG_TAIL = 30
EFFECT = "Change in the prediction"


def importance_chart(found: ExplanationData) -> Figure:
    shown = pd.concat([found.single[:MOST_BARS], found.importance[len(found.single) :]])
    figure, axes = _bars([label(name) for name in shown["column"]])
    bars = axes.barh(range(len(shown)), shown["importance"], color=np.where(shown.index < MOST_BARS, LOWERS, MUTED))
    axes.bar_label(bars, [f"{share:.0%}" for share in shown["share"]], padding=3, color=MUTED)
    axes.margins(x=0.12)
    axes.set_xlabel("Importance")
    return figure


def reasons_chart(found: ExplanationData) -> Figure:
    """A waterfall, from the base to the prediction."""
    row_contributions = found.row_contributions
    names = [
        f"{label(each.column, 18)} = {label(each.value, 16)}".removesuffix(" = ")
        for each in row_contributions.itertuples()
    ]
    figure, axes = _bars(names)
    effects, base = row_contributions["shap"].to_numpy(), row_contributions["base"].iloc[0]
    ends = base + effects.cumsum()
    axes.use_sticky_edges = False
    axes.barh(range(len(row_contributions)), effects, left=ends - effects, color=np.where(effects > 0, RAISES, LOWERS))
    for place, (effect, end) in enumerate(zip(effects, ends, strict=True)):
        text, right = found.amount(effect, signed=True), max(end, end - effect)
        axes.annotate(text, (right, place), (3, 0), textcoords="offset points", va="center", color=MUTED)
    axes.axvline(base, color=MUTED, linewidth=0.8, linestyle=":", zorder=0)
    low, high = axes.get_xlim()
    axes.set_xlim(low, high + (high - low) / 5)
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel(f"From {found.amount(base)} to {found.amount(ends[-1])}")
    return figure


def dependence_chart(found: ExplanationData, column: str) -> Figure:
    """A dot for each row. Of many classes, those that the column moves most are shown."""
    cells = found.cells[column]
    effects = found.values.loc[found.values["column"] == column, "shap"].to_numpy().reshape(len(cells), -1)
    shown = np.sort(np.argsort(-np.abs(effects).sum(axis=0))[:MOST_CLASSES])
    names = [found.classes[output] for output in shown] if effects.shape[1] > 1 else [""]
    figure, palette = new_figure(3.1), Palette(names)
    draw = _along_a_scale if cells.dtype.kind in "fM" else _by_level
    draw(figure, cells, [(effects[:, at], palette.style(name)) for at, name in zip(shown, names, strict=True)])
    if len(names) > 1:
        palette.add_legend(figure, names)
    return figure


Series = list[tuple[Array, dict[str, object]]]


def _along_a_scale(figure: Figure, cells: pd.Series, series: Series) -> None:
    gaps = cells.isna().to_numpy()
    panels = figure.subplots(1, 1 + gaps.any(), sharey=True, squeeze=False, width_ratios=[7, 1][: 1 + gaps.any()])[0]
    for effects, style in series:
        _dots(panels[0], cells[~gaps].to_numpy(), effects[~gaps], style)
        if gaps.any():
            _dots(panels[1], _jitter(gaps.sum()), effects[gaps], style)
            panels[1].set(xticks=[0], xticklabels=["missing"], xlim=(-0.5, 0.5))
    if cells.dtype.kind == "M":
        panels[0].xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        panels[0].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif cells.min() > 0 and cells.max() > LONG_TAIL * cells.median():
        panels[0].set_xscale("log")
        panels[0].xaxis.set_major_formatter("{x:,.10g}")
        panels[0].xaxis.set_minor_formatter("")
    for axes in panels:
        axes.axhline(0, color=MUTED, linewidth=0.8, zorder=0)
    panels[0].set(xlabel=label(str(cells.name), 50), ylabel=EFFECT)


def _by_level(figure: Figure, cells: pd.Series, series: Series) -> None:
    """A line for each of the levels, or of the words in a text, that do most, in the order of their effects."""
    is_text = not isinstance(cells.dtype, pd.CategoricalDtype)
    labels = words(cells.fillna("")) if is_text else cells.astype(object).map(describe_cell)
    strongest = max((effects for effects, _ in series), key=np.std)
    by_level = pd.Series(strongest[labels.index] - strongest.mean()).groupby(labels.to_numpy()).agg(["size", "mean"])
    ranked = by_level.loc[(by_level["size"] * by_level["mean"] ** 2).nlargest(MOST_LEVELS).index]
    levels = ranked.sort_values("mean", ascending=False).index
    labels = labels[labels.isin(levels)]
    names = [label(f"has “{level}”" if is_text else level, 28) for level in levels]
    axes = figure.subplots()
    for effects, style in series:
        _dots(axes, effects[labels.index], levels.get_indexer(labels) + _jitter(len(labels)), style)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(max(len(names), 1) - 0.5, -0.5), xlabel=EFFECT)
    axes.locator_params(axis="x", nbins=5)
    axes.axvline(0, color=MUTED, linewidth=0.8, zorder=0)


def _dots(axes: Axes, x: Array, y: Array, style: dict[str, object]) -> None:
    axes.plot(x, y, linestyle="", markersize=4, markeredgewidth=0, alpha=0.6)[0].update(style)


def _jitter(size: int) -> Array:
    return np.random.default_rng(0).uniform(-0.25, 0.25, size)


def _bars(names: list[str]) -> tuple[Figure, Axes]:
    figure = new_figure(0.8 + 0.3 * len(names))
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    return figure, axes
