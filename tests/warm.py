"""Processes that start at once, as forks of one server that has already imported tierbench and its libraries.

A new interpreter spends seconds on imports, and the tests start hundreds. A fork runs the same code, in a process of
its own, with the arguments, folder, environment and streams that it is given. It has run nothing but imports before.

A process is forked only if its environment has the server's `ADDRESS`. conftest.py takes that away where a new
interpreter is the point of a test.
"""

import fcntl
import gc
import os
import pkgutil
import subprocess
import sys
import tempfile
import traceback
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Client, Connection, wait
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from socket import AF_UNIX, socket

import psutil

ADDRESS = "TIERBENCH_TEST_SERVER"
# These are imported only on use.
LIBRARIES = [
    "dask.cli",
    "distributed.cli.dask_worker",
    "filelock",
    "matplotlib.backends.backend_svg",
    "sklearn.ensemble",
]
NEW_PROCESS = psutil.Popen


def can_fork(env):
    """Python reads its own variables only as it starts, so a process with another path needs a new interpreter."""
    return ADDRESS in env and env.get("PYTHONPATH") == os.environ.get("PYTHONPATH")


class Fork(psutil.Process):
    """`python -c code *arguments`, in its own process group. `files` maps its descriptors to those of the caller."""

    def __init__(self, code, arguments, cwd, env, files):
        self.server, self.returncode = Client(env[ADDRESS]), None
        super().__init__(self.server.recv())
        self.server.send((code, [*map(str, arguments)], cwd, env, list(files)))
        for descriptor in files.values():
            send_handle(self.server, descriptor, self.pid)

    def poll(self, timeout=0):
        if self.returncode is None and self.server.poll(timeout):
            with self.server:
                self.returncode = self.server.recv()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise psutil.TimeoutExpired(timeout, self.pid)
        return self.returncode


def run(command, cwd, env, timeout):
    """Run an installed command as a fork, and return what `subprocess.run` would."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = Fork(Path(command[0]).read_text(), command[1:], cwd, env, {1: stdout.fileno(), 2: stderr.fileno()})
        try:
            status = process.wait(timeout)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


def popen(command, **options):
    """Stand in for `psutil.Popen`, and fork tierbench's workers."""
    if command[:3] != [sys.executable, "-Pu", "-c"] or not can_fork(options["env"]):
        return NEW_PROCESS(command, **options)
    files = {1: options["stdout"].fileno(), 2: options["stderr"].fileno()} | {n: n for n in options["pass_fds"]}
    return Fork(command[3], command[4:], Path.cwd(), options["env"], files)


@contextmanager
def server():
    """Start the server, and give its address. It imports nothing until it is first asked for a process."""
    from tierbench.execution.process import ENVIRONMENT

    with tempfile.TemporaryDirectory() as folder:
        with socket(AF_UNIX) as listener:
            listener.bind(address := f"{folder}/socket")
            listener.listen()
            command = [sys.executable, "-Pu", __file__, str(listener.fileno())]
            options = {"stdin": subprocess.PIPE, "pass_fds": [listener.fileno()], "process_group": 0}
            process = subprocess.Popen(command, env=os.environ | ENVIRONMENT, **options)
        with process:
            yield address


def _serve(listener):
    """Fork for each caller, and tell it how its process ended. Stop, with every fork, when the input closes."""
    if sys.stdin in wait([listener, sys.stdin]):
        return
    _import_everything()
    psutil.Popen, callers = popen, {}
    while sys.stdin not in (ready := wait([listener, sys.stdin], 0.01)):
        if ready:
            caller = Connection(listener.accept()[0].detach())
            if not (pid := os.fork()):
                for inherited in (listener, *callers.values()):
                    inherited.close()
                _become(caller)
            callers[pid] = caller
        while callers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with callers.pop(ended[0]) as caller, suppress(OSError):
                caller.send(os.waitstatus_to_exitcode(ended[1]))
    for pid in callers:
        psutil.Process(pid).kill()


def _import_everything():
    import tierbench

    gc.disable()
    modules = [module.name for module in pkgutil.walk_packages(tierbench.__path__, "tierbench.")]
    for name in [*modules, *LIBRARIES]:
        if not name.endswith("__main__"):
            import_module(name)
    gc.freeze()
    gc.enable()


def _become(caller):
    """Turn this fork into the process that was asked for. It never returns."""
    status = 1
    try:
        os.setpgid(0, 0)
        with caller:
            caller.send(os.getpid())
            code, arguments, cwd, env, targets = caller.recv()
            received = [recv_handle(caller) for _ in targets]
        _place([os.open(os.devnull, os.O_RDONLY), *received], [0, *targets])
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.argv, tempfile.tempdir = ["-c", *arguments], None
        exec(code, {"__name__": "__main__"})
        status = 0
    except SystemExit as end:
        status = int(end.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def _place(descriptors, targets):
    """Give descriptors the numbers in `targets`, by way of higher ones so that none overwrites another."""
    copies = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(targets) + 1) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for copy, target in zip(copies, targets, strict=True):
        os.dup2(copy, target)
        os.close(copy)


if __name__ == "__main__":
    _serve(socket(fileno=int(sys.argv[1])))
    os._exit(0)
