"""A process that kills a worker, and all that it started, when the parent closes the guard's input or dies.

A thread in the worker could not do this while native code holds the GIL.
"""

import os
import signal
import sys
from contextlib import suppress

import psutil

# Set in the worker's environment to its guard's process id, and inherited even by a child that leaves its group.
TAG = "TIERBENCH_GUARD"


def guard() -> None:
    """Read the worker's process group from standard input, and kill the worker when that input ends."""
    group = sys.stdin.read()
    with suppress(ValueError, ProcessLookupError, PermissionError):
        os.killpg(int(group), signal.SIGKILL)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(TAG) == str(os.getpid()):
                process.kill()


if __name__ == "__main__":
    guard()
