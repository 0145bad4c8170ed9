"""The commands about what can be run: `list` and `check`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument

from tierbench.analysis.wording import printable
from tierbench.cli.options import Plugins


def list_available(what: Annotated[Literal["datasets", "algorithms"], Argument()], plugin: Plugins = None) -> None:
    """List the built-in datasets, or the algorithms by tier."""
    if what == "datasets":
        from tierbench.datasets.cards import catalogue

        cards = catalogue().values()
        rows = [(card.name, card.task or "", ", ".join(card.suites), card.description) for card in cards]
        _print_columns([("dataset", "task", "suites", "description"), *rows])
    else:
        from tierbench.algorithms.plugins import load_registry

        entries = load_registry(plugin or ()).ordered()
        members = [
            (each.name, each.tier, "if named" if each.on_request else "by default", each.origin) for each in entries
        ]
        _print_columns([("algorithm", "tier", "runs", "from"), *members])


def check(file: Annotated[Path, Argument(metavar="FILE.py", help="A plugin file.")]) -> None:
    """Test that a plugin's algorithms keep the contract, on every task."""
    from tierbench.check import check_plugin

    findings = list(check_plugin(file))
    _print_columns([(each.algorithm, each.check, each.verdict, each.detail) for each in findings])
    if any(each.verdict == "failed" for each in findings):
        raise typer.Exit(1)


def _print_columns(rows: Sequence[Sequence[str]]) -> None:
    """A line a row, never wrapped or cut, so that it can be searched."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
