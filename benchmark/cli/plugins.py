"""`bench list` and `bench check`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument

from tierbench.cli.options import print_columns, with_options
from tierbench.study.settings import PluginOptions


@with_options(PluginOptions)
def list_available(what: Annotated[Literal["datasets", "algorithms"], Argument()], **options: Any) -> None:
    """List the built-in datasets, or the algorithms by tier."""
    from tierbench.algorithms.registry import load_registry
    from tierbench.datasets.sources.lookup import catalogue

    if what == "datasets":
        cards = catalogue().values()
        rows = [(card.name, card.task or "", ", ".join(card.suites), card.description) for card in cards]
        print_columns([("dataset", "task", "suites", "description"), *rows])
    else:
        entries = load_registry(Path(path).expanduser() for path in options.get("plugin", ())).ordered()
        lines = ((one.name, one.tier, "if named" if one.on_request else "by default", one.origin) for one in entries)
        print_columns([("algorithm", "tier", "runs", "from"), *lines])


def check(file: Annotated[Path, Argument(metavar="FILE.py", help="A plugin file.")]) -> None:
    """Test that a plugin's algorithms keep the contract, on every task."""
    from tierbench.runner.plugin_check import check_plugin

    results = list(check_plugin(file))
    print_columns([(each.algorithm, each.check, each.verdict, each.detail) for each in results])
    if any(each.verdict == "failed" for each in results):
        raise typer.Exit(1)
