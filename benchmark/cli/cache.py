"""`bench cache`."""

import shutil
from typing import Annotated

import typer

from tierbench.analysis.wording import printable


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete all that tierbench keeps there.")] = False,
) -> None:
    """Show the cache of downloads and typed tables, or clear it."""
    from tierbench.datasets import housekeeping
    from tierbench.datasets.folders import cache_folder, in_units

    folder = cache_folder()
    if clear:
        typer.echo(printable(f"Freed {in_units(housekeeping.clear())} in {folder}."), err=True)
        return
    holdings = housekeeping.holdings()
    typer.echo(printable(str(folder)))
    for each in holdings:
        typer.echo(f"{each.what:<18}{len(each.paths):>7,}{in_units(each.size):>12}")
    total, free = sum(each.size for each in holdings), shutil.disk_usage(folder).free
    typer.echo(f"{in_units(total)} in all, and {in_units(free)} free on its disk")
