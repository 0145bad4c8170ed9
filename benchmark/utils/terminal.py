"""The terminal: results go to standard output, and progress and messages to standard error."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.status import Status
from rich.text import Text

from tierbench.utils.formatting import aligned, printable

SECONDS_BETWEEN_LOG_LINES = 30
SECONDS_BETWEEN_REFRESHES = 0.5


class _LenientConsole(Console):
    """A console that prints a question mark for what its stream cannot encode."""

    def status(self, status: RenderableType, **options: Any) -> Status:
        """Return a spinner. A notebook gets none, since Rich would ask for ipywidgets."""
        return Status(status, console=Console(quiet=True, force_jupyter=False) if self.is_jupyter else self, **options)

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterator[Segment]:
        for segment in super().render(renderable, options):
            yield segment._replace(text=segment.text.encode(self.encoding, "replace").decode(self.encoding))


class Terminal:
    """A command's output. It prints nothing if it is `quiet`."""

    def __init__(self, quiet: bool = False) -> None:
        # Names come from users' files, so nothing printed is read as markup.
        self.results, self.messages = (
            _LenientConsole(stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False)
            for stderr in (False, True)
        )

    def say(self, message: str) -> None:
        self.messages.print(printable(message), soft_wrap=True)

    def show(self, result: RenderableType) -> None:
        self.results.print("", result, "")

    @contextmanager
    def in_cell(self, current: Callable[[], RenderableType]) -> Iterator[Callable[[], None]]:
        """In a notebook, show what `current` returns until the end, and yield a function that refreshes it."""
        if not self.messages.is_jupyter or self.messages.quiet:
            yield lambda: None
            return
        from IPython.display import display

        handle, shown = display(current(), display_id=True), -math.inf  # type: ignore[no-untyped-call]

        def refresh() -> None:
            nonlocal shown
            if time.monotonic() - shown > SECONDS_BETWEEN_REFRESHES:
                handle.update(current())
                shown = time.monotonic()

        try:
            yield refresh
        finally:
            handle.update({"text/plain": ""}, raw=True)

    def show_facts(self, facts: Mapping[str, str]) -> None:
        self.results.print(aligned(facts), soft_wrap=True)

    @contextmanager
    def reading(self, name: str) -> Iterator[Callable[[str, float], None]]:
        """Show the progress of reading a dataset. Call the result with each step and the share of it that is done."""
        logged = time.monotonic()
        with self.messages.status("Reading the data") as status:

            def advance(step: str, share: float) -> None:
                nonlocal logged
                status.update(Text(line := printable(f"{name}: {step}, {share:.0%}")))
                if not self.messages.is_terminal and time.monotonic() - logged > SECONDS_BETWEEN_LOG_LINES:
                    self.say(line)
                    logged = time.monotonic()

            yield advance
