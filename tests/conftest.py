import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from textwrap import dedent

import pandas as pd
import psutil
import pytest
import tables
import warm

BENCH = str(Path(sys.executable).with_name("bench"))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail whatever would be skipped.")
    parser.addoption("--fresh", action="store_true", help="Start every process as a new interpreter, never a fork.")


def pytest_configure(config):
    # xdist's workers inherit the server. On macOS, a process that has loaded the system's libraries cannot safely fork.
    if sys.platform == "linux" and not config.getoption("--fresh") and not hasattr(config, "workerinput"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        os.environ[warm.ADDRESS] = stack.enter_context(warm.server())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _failed_if_skipped((yield), collector.config)


def _failed_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}, and --no-skips allows no skip"
    return report


@pytest.fixture(scope="session")
def program():
    """Gives a program's path, or skips the test. What `make test` installed comes before the PATH."""

    def find(name):
        path = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
        return path or pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    # A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIERBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        # The nets that are compiled in this process need be no faster than a worker's.
        patch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=1")
        patch.setattr(psutil, "Popen", warm.popen)
        yield


@pytest.fixture(autouse=True)
def _fresh_if_marked(request, monkeypatch):
    if request.node.get_closest_marker("fresh"):
        monkeypatch.delenv(warm.ADDRESS, raising=False)


class Bench:
    """The installed command, run in a folder of its own. A command is split at spaces.

    It and its workers are forks (see warm.py), unless it is `fresh`, is `start`ed, or needs what a fork cannot give.
    """

    def __init__(self, folder):
        self.folder = folder
        self.started = []
        self.prefix = []
        self.script = BENCH

    def __call__(self, command, *more, status=0, env=None, fresh=False, **options):
        command = [*self.prefix, self.script, *command.split(), *map(str, more)]
        place = {"cwd": self.folder, "env": os.environ | (env or {}), "timeout": 500}
        if fresh or options or self.prefix or not warm.can_fork(place["env"]):
            done = subprocess.run(command, **place, capture_output=True, text=True, **options)
        else:
            done = warm.run(command, **place)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def start(self, command, env=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        place = {"cwd": self.folder, "env": os.environ | (env or {}), "process_group": 0}
        self.started.append(subprocess.Popen([self.script, *command.split()], **place, **pipes))
        return self.started[-1]

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content.to_csv(index=False) if isinstance(content, pd.DataFrame) else dedent(content))
        return path

    def results(self, out="out"):
        return pd.read_csv(self.folder / out / "results.csv")

    def scores(self, out="out"):
        columns = ["dataset", "algorithm", "axis", "fraction", "repeat", "status", "score", "cv_score", "params"]
        return self.results(out)[columns].sort_values(columns[:5], ignore_index=True)


@pytest.fixture
def bench(tmp_path):
    command = Bench(tmp_path)
    yield command
    for process in command.started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def module_bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="session")
def customers():
    return tables.customers


@pytest.fixture(scope="session")
def built_in_study(tmp_path_factory):
    """Its tests belong in the xdist group "nets", whose worker has the compiled nets in its cache."""
    return tables.run_built_ins(tmp_path_factory.mktemp("built_in"))
