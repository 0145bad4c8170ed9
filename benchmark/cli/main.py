"""The `bench` command: its subcommands and its exit statuses."""

import sys

import typer

from tierbench.analysis.wording import printable
from tierbench.cli import cache, compare, data, ec2, plan, plugins, run, studies, winner
from tierbench.errors import TierbenchError, user_errors

BAD_INPUT = 2

app = typer.Typer(
    help="Find out whether more advanced learning algorithms pay on tabular business data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(run.run, plan.plan, data.inspect, data.fetch, cache.cache),
    *(studies.status, studies.report, studies.analyze, compare.compare, studies.export),
    *(winner.explain, winner.predict),
):
    app.command()(command)
app.command("list")(plugins.list_available)
app.command()(plugins.check)
app.add_typer(ec2.app, name="ec2")


def main() -> None:
    try:
        with user_errors():
            app(prog_name="bench")
    except TierbenchError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT)
