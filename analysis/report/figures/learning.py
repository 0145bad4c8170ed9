"""The learning curves."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from tierbench.analysis.gains.learning import LearningCurve
from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.report.figures.style import Palette, goodness_axis, new_figure
from tierbench.utils.formatting import duration, rounded


def draw_learning_curves(curves: Sequence[LearningCurve], palette: Palette, scale: ScoreScale) -> Figure:
    """Draw each tier's goodness and time against the training rows."""
    figure = new_figure(3.9)
    of_goodness, of_time = panels = figure.subplots(1, 2, sharex=True)
    rows = [each.rows for each in curves[0].points]
    for curve in curves:
        of_goodness.semilogx(rows, [each.goodness for each in curve.points], **palette.style(curve.tier))
        of_time.loglog(rows, [each.seconds for each in curve.points], **palette.style(curve.tier))
    ticks = [rows[0], (rows[0] * rows[-1]) ** 0.5, rows[-1]]
    for axes in panels:
        axes.set_xticks(ticks, [rounded(each, 2) for each in ticks])
        axes.minorticks_off()
        axes.set_xlabel("Training rows (log scale)")
        axes.grid()
    goodness_axis(of_goodness, scale)
    low, high = of_time.get_ylim()
    of_time.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    of_time.yaxis.set_major_formatter(lambda seconds, _: duration(seconds, short=True))
    of_time.set_ylabel("Time (log scale)")
    palette.add_legend(figure, [curve.tier for curve in curves])
    return figure
