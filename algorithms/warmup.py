"""How an algorithm keeps one-time work off the job's clock."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

# Whoever times a job puts its clock's pause here.
pause: ContextVar[Callable[[], AbstractContextManager[object]]] = ContextVar("pause", default=nullcontext)


def warming_up() -> AbstractContextManager[object]:
    """Stop the clock for work that a process does once, such as compiling a graph. It must learn nothing from data."""
    return pause.get()()
