"""Progress reports from the steps that prepare a dataset."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Progress = Callable[[str, float], None]  # a step, such as "reading", and the share of it that is done

_listener: ContextVar[Progress | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Progress | None) -> Iterator[None]:
    """Send all progress reports to `listener` for the duration of the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(step: str, done: float, total: float) -> None:
    if listener := _listener.get():
        listener(step, min(done / max(total, 1), 1.0))
