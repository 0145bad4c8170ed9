"""`bench inspect`, `bench fetch` and `bench cache`."""

import json
import shutil
import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tierbench.cli.options import Data, print_message, with_options
from tierbench.datasets.cards import ReadingOptions
from tierbench.datasets.errors import RulesError, UnavailableError
from tierbench.datasets.notes import describe_stops
from tierbench.datasets.progress import reporting_to
from tierbench.datasets.storage.cache import cache_entries, cache_folder, clear_cache
from tierbench.study.settings import DatasetChoice
from tierbench.utils.formatting import format_bytes, printable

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
    from rich.table import Column, Table

    from tierbench.datasets.prepare import inspect_card
    from tierbench.datasets.sources.lookup import find_card
    from tierbench.utils.terminal import Terminal

    card, terminal = find_card(data, **options), Terminal()
    with terminal.reading(card.name) as progress:
        inspection = inspect_card(card, progress=progress)
    rows, task, size = inspection.rows, inspection.task, inspection.size
    columns = [{fact: getattr(column, fact) for fact in COLUMN_FACTS} for column in inspection.columns]
    notes = [note.text for note in inspection.notes]
    if inspection.stops:
        notes.append(f"A run would stop. {describe_stops(inspection.stops)}")
    if as_json:
        split = inspection.split and {"kind": inspection.split.kind, "column": inspection.split.column}
        found = {"rows": rows, "task": task, "size": size, "split": split, "columns": columns, "notes": notes}
        print(json.dumps(found, indent=2))
    else:
        table = Table(*(Column(fact, overflow="fold") for fact in COLUMN_FACTS), box=None, pad_edge=False)
        table.columns[COLUMN_FACTS.index("missing")].justify = "right"
        for column in columns:
            table.add_row(*(printable(str(value)) for value in column.values()))
        facts = [f"{rows:,} rows", f"{len(columns):,} columns", size, task]
        terminal.results.print(", ".join(filter(None, facts)), table, sep="\n")
    sys.stdout.flush()  # The notes follow the table, even when both streams go to one file.
    for note in notes:
        print_message(note)


@with_options(DatasetChoice)
def fetch(
    data: Data = None,
    refresh: Annotated[bool, Option("--refresh", help="Download again what is already here.")] = False,
    **options: Any,
) -> None:
    """Download datasets ahead of a run, and list the competitions whose rules you must still accept."""
    from tierbench.datasets.sources import locate
    from tierbench.study.command import parse_request
    from tierbench.utils.terminal import Terminal

    cards = parse_request(data or (), options).settings.wanted_cards
    links, fetched = [], 0
    for card in cards:
        try:
            with Terminal().reading(card.name) as progress, reporting_to(progress):
                path = locate.fetch(card, refresh)
            typer.echo(printable(card.name) + "\t" + printable(str(path)))
            fetched += 1
        except RulesError as error:
            links.append(error.link)
        except UnavailableError as error:
            print_message(f"{card.name}: {error}")
    if links:
        print_message("Accept the rules of these competitions in a browser, then fetch again:")
        typer.echo("\n".join(f"  {link}" for link in links), err=True)
    print_message(f"{fetched} of {len(cards)} datasets are here.")
    if fetched < len(cards):
        raise typer.Exit(SOME_UNAVAILABLE)


def cache(clear: Annotated[bool, Option("--clear", help="Delete all that tierbench keeps there.")] = False) -> None:
    """Show the cache of downloads and typed tables, or clear it."""
    folder = cache_folder()
    if clear:
        print_message(f"Freed {format_bytes(clear_cache())} in {folder}.")
        return
    entries = cache_entries()
    typer.echo(printable(str(folder)))
    for entry in entries:
        typer.echo(f"{entry.what:<18}{len(entry.paths):>7,}{format_bytes(entry.size):>12}")
    total, free = sum(entry.size for entry in entries), shutil.disk_usage(folder).free
    typer.echo(f"{format_bytes(total)} in all, and {format_bytes(free)} free on its disk")
