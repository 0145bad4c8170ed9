"""The figures of an explanation."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from tierbench.analysis.report.figures.style import MUTED, Palette, label, new_figure
from tierbench.datasets.columns.profile import words
from tierbench.model.explanation.result import ExplanationData, describe_cell
from tierbench.utils.arrays import Array

RAISES, LOWERS = "#d55e00", "#0072b2"
MAX_BARS, MAX_LEVELS, MAX_CLASSES = 15, 10, 4
LONG_TAIL = 30
NAME_WIDTH, LONGEST_NAME = 30, 120
EFFECT = "Change in the prediction"
Series = list[tuple[Array, dict[str, object]]]


def importance_chart(data: ExplanationData) -> Figure:
    shown = pd.concat([data.column_importance[:MAX_BARS], data.importance[len(data.column_importance) :]])
    figure, axes = _bars([_wrapped(name) for name in shown["column"]])
    bars = axes.barh(range(len(shown)), shown["importance"], color=np.where(shown.index < MAX_BARS, LOWERS, MUTED))
    axes.bar_label(bars, [f"{share:.0%}" for share in shown["share"]], padding=3, color=MUTED)
    axes.margins(x=0.12)
    axes.set_xlabel("Importance")
    return figure


def reasons_chart(data: ExplanationData) -> Figure:
    """Draw a waterfall of one row's contributions, from the base to the prediction."""
    contributions = data.row_contributions
    figure, axes = _bars([_wrapped(each.column, each.value) for each in contributions.itertuples()], extra_height=0.4)
    effects, base = contributions["shap"].to_numpy(), contributions["base"].iloc[0]
    ends = base + effects.cumsum()
    axes.use_sticky_edges = False
    axes.barh(range(len(effects)), effects, left=ends - effects, color=np.where(effects > 0, RAISES, LOWERS))
    for index, (effect, end) in enumerate(zip(effects, ends, strict=True)):
        text, right = data.format_value(effect, signed=True), max(end, end - effect)
        axes.annotate(text, (right, index), (3, 0), textcoords="offset points", va="center", color=MUTED)
    line = axes.axvline(base, color=MUTED, linewidth=0.8, linestyle=":", zorder=0)
    key = {"Raises the prediction": Patch(color=RAISES), "Lowers it": Patch(color=LOWERS), "Base": line}
    figure.legend(key.values(), key.keys(), loc="outside upper center", ncols=len(key))
    low, high = axes.get_xlim()
    axes.set_xlim(low, high + (high - low) / 5)
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel(f"From {data.format_value(base)} to {data.format_value(ends[-1])}")
    return figure


def calibration_chart(data: ExplanationData) -> Figure:
    """Draw what happened against what was predicted. A share has a bar of two standard errors each way."""
    figure, bins = new_figure(3.9), data.calibration
    axes, predicted, actual = figure.subplots(), bins["predicted"], bins["actual"]
    axes.plot(predicted, actual, color=LOWERS, marker="o", linewidth=1)
    if data.classes:
        reach = 2 * np.sqrt(predicted * (1 - predicted) / bins["rows"])
        axes.vlines(predicted, (actual - reach).clip(0), (actual + reach).clip(upper=1), color=LOWERS, alpha=0.45)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    axes.axline((predicted[0], predicted[0]), slope=1, color=MUTED, linewidth=0.8, linestyle=":", zorder=0)
    axes.set_xlabel("Predicted probability" if data.classes else "Mean prediction")
    axes.set_ylabel("How often it was so" if data.classes else "Mean outcome")
    axes.grid()
    return figure


def dependence_chart(data: ExplanationData, column: str) -> Figure:
    """Draw a column's effect against its value, with a dot for each row. Of many classes, show the most affected."""
    cells = data.cells[column]
    effects = data.values.loc[data.values["column"] == column, "shap"].to_numpy().reshape(len(cells), -1)
    shown = np.sort(np.argsort(-np.abs(effects).sum(axis=0))[:MAX_CLASSES])
    names = [data.classes[output] for output in shown] if effects.shape[1] > 1 else [""]
    figure, palette = new_figure(3.1), Palette(names)
    draw = _plot_numeric if cells.dtype.kind in "fM" else _plot_levels
    draw(figure, cells, [(effects[:, at], palette.style(name)) for at, name in zip(shown, names, strict=True)])
    if len(names) > 1:
        palette.add_legend(figure, names)
    return figure


def _plot_numeric(figure: Figure, cells: pd.Series, series: Series) -> None:
    is_missing = cells.isna().to_numpy()
    n_panels = 1 + is_missing.any()
    panels = figure.subplots(1, n_panels, sharey=True, squeeze=False, width_ratios=[7, 1][:n_panels])[0]
    for effects, style in series:
        _dots(panels[0], cells[~is_missing].to_numpy(), effects[~is_missing], style)
        if is_missing.any():
            _dots(panels[1], _jitter(is_missing.sum()), effects[is_missing], style)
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
    panels[0].set(xlabel=_wrapped(str(cells.name), width=2 * NAME_WIDTH), ylabel=EFFECT)


def _plot_levels(figure: Figure, cells: pd.Series, series: Series) -> None:
    """Draw a line of dots for each of the strongest levels, or words of a text, in the order of their effects."""
    is_text = not isinstance(cells.dtype, pd.CategoricalDtype)
    labels = words(cells.fillna("")) if is_text else cells.astype(object).map(describe_cell)
    strongest = max((effects for effects, _ in series), key=np.std)
    by_level = pd.Series(strongest[labels.index] - strongest.mean()).groupby(labels.to_numpy()).agg(["size", "mean"])
    ranked = by_level.loc[(by_level["size"] * by_level["mean"] ** 2).nlargest(MAX_LEVELS).index]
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


def _wrapped(name: str, value: str = "", width: int = NAME_WIDTH) -> str:
    """Return a column's whole name, and any value, on as many lines as they need."""
    # The tab after each underscore lets a line end there, and is then taken out again.
    lines = textwrap.fill(
        label(name, LONGEST_NAME).replace("_", "_\t"), width, expand_tabs=False, replace_whitespace=False
    )
    text = lines.replace("\t", "")
    if not value:
        return text
    shown = f"= {label(value, width - 2)}"
    return f"{text} {shown}" if len(text.splitlines()[-1]) + len(shown) < width else f"{text}\n{shown}"


def _bars(names: list[str], extra_height: float = 0) -> tuple[Figure, Axes]:
    lines = max(name.count("\n") + 1 for name in names)
    figure = new_figure(0.8 + extra_height + (0.13 + 0.17 * lines) * len(names))
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    return figure, axes
