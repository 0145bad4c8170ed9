"""Command-line options built from the fields that declare them, and the output helpers that commands share."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import Field, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from typer import Argument, Option, echo

from tierbench.utils.formatting import printable
from tierbench.utils.options import Options, Parsed, keyword_of

Command = Callable[..., None]
Folder = Annotated[Path, Argument(metavar="DIR", help="A study folder.")]
Data = Annotated[list[str] | None, Argument(help="Files, dataset cards or built-in names. None means --suite quick.")]
Format = Annotated[str, Option(metavar="html|markdown|latex", help="The form of the report.")]


def with_options(*groups: type[Options]) -> Callable[[Command], Command]:
    """Give a command the fields of `groups` as options. Its `**options` then holds those that the user gave."""
    declared = [field for group in groups for field in fields(group) if field.metadata["flag"] is not None]
    added = {parameter.name: parameter for parameter in map(_parameter, declared)}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(**arguments: Any) -> None:
            command(**{name: value for name, value in arguments.items() if name not in added or value is not None})

        *own, _ = inspect.signature(command).parameters.values()
        call.__signature__ = inspect.Signature([*own, *added.values()])  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in (*own, *added.values())}
        return call

    return decorate


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Print a line for each row, never wrapped or cut, so that it can be searched."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths, strict=True)).rstrip()))


def print_message(message: str) -> None:
    echo(printable(message), err=True)


def _parameter(field: Field[Any]) -> inspect.Parameter:
    """Return Typer's parameter for a field. Its default is None, so that an option is known to have been given."""
    keyword, parts = keyword_of(field), list(_type_parts(field.type))
    value: Any = next((each for each in parts if each in (bool, int, float, str)), str)
    if any(get_origin(each) in (tuple, dict) for each in parts):
        value = list[value]
    choices = "|".join(choice for each in parts if get_origin(each) is Literal for choice in get_args(each))
    has_default = isinstance(field.default, int | float | str) and value is not bool
    declared = Option(
        field.metadata["flag"] or f"--{keyword.replace('_', '-')}",
        metavar=field.metadata["metavar"] or choices or None,
        help=field.metadata["help"] + f" By default, {field.default}." * has_default,
    )
    annotation = Annotated[value | None, declared]
    return inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _type_parts(annotation: Any) -> Iterator[Any]:
    """Yield a type and all the types within it. Of a parsed value, that is the type after parsing."""
    if parsed := [each for each in getattr(annotation, "__metadata__", ()) if isinstance(each, Parsed)]:
        annotation = parsed[0].result
    yield annotation
    for inner in get_args(annotation):
        yield from _type_parts(inner)
