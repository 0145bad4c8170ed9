"""`bench inspect`, `bench fetch` and `bench cache`."""

import json
import shutil
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from tierbench.cli.options import Data, with_options
from tierbench.datasets.cards import ReadingOptions
from tierbench.study.settings import DatasetChoice
from tierbench.utils.formatting import printable

if TYPE_CHECKING:
    from tierbench.datasets.prepare import Inspection

SOME_UNAVAILABLE = 1
COLUMN_FACTS = ("name", "kind", "role", "missing", "reason")


@with_options(ReadingOptions)
def inspect(
    data: Annotated[
        str, Argument(help="A file, a dataset card, a built-in name, kaggle:SLUG, openml:ID or synthetic:.")
    ],
    *,
    as_json: Annotated[bool, Option("--json", help="Write JSON.")] = False,
    **options: Any,
) -> None:
    """Show how a table is read: each column's kind, role and missing count, and why it is left out."""
    from tierbench.datasets.prepare import inspect_card
    from tierbench.datasets.sources.lookup import find_card
    from tierbench.utils.terminal import Terminal

    card = find_card(data, **options)
    with Terminal().reading(card.name) as progress:
        found = inspect_card(card, progress=progress)
    if as_json:
        typer.echo(json.dumps(_facts(found), indent=2))
    else:
        _show(found)
    for note in found.notes:
        _say(note.text)


@with_options(DatasetChoice)
def fetch(
    data: Data = None,
    refresh: Annotated[bool, Option("--refresh", help="Download again what is already here.")] = False,
    **options: Any,
) -> None:
    """Download datasets ahead of a run, and list the competitions whose rules you must still accept."""
    from tierbench.datasets.errors import RulesError, UnavailableError
    from tierbench.datasets.sources import locate
    from tierbench.study.command import parse_request

    cards = parse_request(data or (), options).settings.wanted_cards
    links, fetched = [], 0
    for card in cards:
        try:
            typer.echo(printable(card.name) + "\t" + printable(str(locate.fetch(card, refresh))))
            fetched += 1
        except RulesError as error:
            links.append(error.link)
        except UnavailableError as error:
            _say(f"{card.name}: {error}")
    if links:
        _say("Accept the rules of these competitions in a browser, then fetch again:")
        typer.echo("\n".join(f"  {link}" for link in links), err=True)
    _say(f"{fetched} of {len(cards)} datasets are here.")
    if fetched < len(cards):
        raise typer.Exit(SOME_UNAVAILABLE)


def _facts(found: "Inspection") -> dict[str, Any]:
    columns = [{fact: getattr(column, fact) for fact in COLUMN_FACTS} for column in found.columns]
    notes = [note.text for note in found.notes]
    return {"rows": found.rows, "task": found.task, "size": found.size, "columns": columns, "notes": notes}


def _show(found: "Inspection") -> None:
    from rich.table import Column, Table

    from tierbench.utils.terminal import Terminal

    headings = [
        Column(fact, overflow="fold", justify="right" if fact == "missing" else "left") for fact in COLUMN_FACTS
    ]
    table = Table(*headings, box=None, pad_edge=False)
    for column in found.columns:
        table.add_row(*(printable(str(getattr(column, fact))) for fact in COLUMN_FACTS))
    facts = [f"{found.rows:,} rows", f"{len(found.columns):,} columns", found.size, found.task]
    Terminal().results.print(", ".join(filter(None, facts)), table, sep="\n")


def _say(message: str) -> None:
    typer.echo(printable(message), err=True)


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete all that tierbench keeps there.")] = False,
) -> None:
    """Show the cache of downloads and typed tables, or clear it."""
    from tierbench.datasets.storage import cache
    from tierbench.datasets.storage.cache import cache_folder
    from tierbench.utils.formatting import format_bytes

    folder = cache_folder()
    if clear:
        typer.echo(printable(f"Freed {format_bytes(cache.clear_cache())} in {folder}."), err=True)
        return
    holdings = cache.cache_entries()
    typer.echo(printable(str(folder)))
    for each in holdings:
        typer.echo(f"{each.what:<18}{len(each.paths):>7,}{format_bytes(each.size):>12}")
    total, free = sum(each.size for each in holdings), shutil.disk_usage(folder).free
    typer.echo(f"{format_bytes(total)} in all, and {format_bytes(free)} free on its disk")
