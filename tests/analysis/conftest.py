"""Fixtures that keep the analysis's tests quick. Being here also lets the subfolders import `made_up`."""

import io
from contextlib import chdir, redirect_stderr, redirect_stdout

import pytest

from tierbench.cli.main import app


@pytest.fixture
def blank_figures(monkeypatch):
    """Skip drawing, which is most of the cost of a report, in a test that reads only its text or tables."""
    monkeypatch.setattr("tierbench.analysis.report.render.export", lambda _, kinds: dict.fromkeys(kinds, b"<svg/>"))


@pytest.fixture(scope="session")
def command():
    """Give a function that runs a `bench` command in this process and returns what it printed."""

    def run(folder, line, *more):
        with chdir(folder), redirect_stdout(output := io.StringIO()), redirect_stderr(output):
            assert not app([*line.split(), *map(str, more)], standalone_mode=False)
        return output.getvalue()

    return run
