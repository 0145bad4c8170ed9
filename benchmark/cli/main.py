"""The `bench` command: its subcommands and its exit statuses."""

import gc
import io
import sys
from contextlib import suppress
from typing import Annotated, Any, TextIO

import typer

from tierbench import __version__
from tierbench.cli import data, ec2, model, plugins, run, studies
from tierbench.errors import TierbenchError, user_errors
from tierbench.utils.formatting import printable

BAD_INPUT = 2
# Imports and a study's records make many objects and little garbage.
OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="Find out whether more advanced learning algorithms pay on tabular business data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(run.run, run.plan, data.inspect, data.fetch, data.cache),
    *(studies.status, studies.report, studies.analyze, studies.compare, studies.export),
    *(model.train, model.explain, model.predict),
):
    app.command()(command)
app.command("list")(plugins.list_available)
app.command()(plugins.check)
app.add_typer(ec2.app, name="ec2")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tierbench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


class _ClosablePipe(io.FileIO):
    """An output that drops writes once its reader has gone, as after `| head`, so the command keeps its exit status."""

    def write(self, data: Any) -> int:
        with suppress(BrokenPipeError):
            return super().write(data)
        return len(data)


def _ignore_broken_pipe(stream: TextIO) -> TextIO:
    raw = _ClosablePipe(stream.fileno(), "w", closefd=False)
    by_line = stream.isatty() or stream is sys.stderr
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=by_line)


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    sys.stdout, sys.stderr = (stream and _ignore_broken_pipe(stream) for stream in (sys.stdout, sys.stderr))
    try:
        with user_errors():
            app(prog_name="bench")
    except TierbenchError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT)
