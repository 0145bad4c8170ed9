"""The profit curve."""

from matplotlib.figure import Figure

from tierbench.analysis.gains.money import MoneyComparison
from tierbench.analysis.report.figures.style import MUTED, Palette, label, new_figure
from tierbench.analysis.scores.money import CURVE_SHARES
from tierbench.utils.formatting import rounded


def draw_profit(money: MoneyComparison, palette: Palette) -> Figure:
    """Draw what each tier's best model earns at every threshold or offset, with a mark at the one that it chose."""
    figure, acts = new_figure(3.9), money.prices.are_for_actions
    axes, sign = figure.subplots(), 1 if acts else -1
    for tier in money.tiers.tiers:
        model = money.models[name := money.tiers.winners[tier]]
        axes.plot(CURVE_SHARES, sign * model.curve, color=palette.colour(tier), linewidth=1.5)
        point = model.share, sign * model.profit.value
        axes.plot(*point, linestyle="", markersize=8, label=label(name, 14), **palette.style(tier))
    levels = {"Act on everyone": money.blanket, "Act on no one": 0} if acts else {"Best constant": -money.blanket}
    for (name, level), dashes in zip(levels.items(), ((0, (4, 3)), (0, (1, 2))), strict=False):
        axes.axhline(level, color=MUTED, linewidth=1, linestyle=dashes, label=name)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.yaxis.set_major_formatter(lambda amount, _: rounded(amount))
    axes.set_xlabel(
        "Rows acted on, the most promising first" if acts else "Rows predicted too high, as the offset grows"
    )
    axes.set_ylabel("Profit for each 1,000 rows" if acts else "Cost for each 1,000 rows (smaller is better)")
    axes.set_xlim(0, 1)
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=3, handletextpad=0.4)
    return figure
