"""The command that sets studies side by side."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tierbench import api
from tierbench.cli.options import Format, Margin, TierScore
from tierbench.display import Display


def compare(
    folders: Annotated[list[Path], Argument(metavar="DIR DIR...", help="Study folders. The first is the baseline.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write a page and comparison.csv there.")] = None,
    tier_score: TierScore = None,
    margin: Margin = None,
    format: Format = "html",
) -> None:
    """Set studies on the same data side by side: did a change help, and at what cost?"""
    from tierbench.analysis.terminal import side_by_side

    first, *others = map(api.load, folders)
    comparison = first.compare(*others, tier_score=tier_score, margin=margin)
    page = out and comparison.write(out, format)
    display = Display()
    display.results.print(side_by_side(comparison))
    if page:
        display.say(f"Report: {page}")
