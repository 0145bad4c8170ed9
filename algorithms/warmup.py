"""How an algorithm keeps one-time work off the job's clock."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

# Whoever times a job puts its clock's pause here.
pause: ContextVar[Callable[[], AbstractContextManager[object]]] = ContextVar("pause", default=nullcontext)


def warming_up() -> AbstractContextManager[object]:
    """Stop the clock for work that a process does once, such as compiling a graph. It must learn nothing from data."""
    return pause.get()()


@cache
def imported(module: str) -> Any:
    """Return a slow module that only some jobs need, imported off the clock."""
    with warming_up():
        return import_module(module)
