"""Starting, measuring and ending a worker process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from multiprocessing import Pipe

import psutil

from tierbench.datasets.storage.cache import scratch_folder
from tierbench.execution import guard
from tierbench.execution.xla_cache import shared_xla_cache

SECONDS_TO_EXIT = 3
SECONDS_BETWEEN_CHILD_SEARCHES = 0.5

SERVE = "import sys; from {} import serve; serve(int(sys.argv[1]))"

THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
ENVIRONMENT = {
    **{f"{pool}_NUM_THREADS": "1" for pool in THREAD_POOLS},
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false --xla_cpu_parallel_codegen_split_count=1 "
    "--xla_cpu_prefer_vector_width=512 --xla_backend_optimization_level=1",
    "CUDA_VISIBLE_DEVICES": "",
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # glibc otherwise adapts these to past allocations, which would make one job's time depend on another's.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "PYTHONHASHSEED": "0",
}


class WorkerProcess:
    """A worker process and its guard. Each has its own process group, so Ctrl-C reaches only the parent."""

    def __init__(self, server: str = "tierbench.execution.worker") -> None:
        # Its temporary files go on the cache's disk, which has room for them, and are removed however it ends.
        self._cleanup = ExitStack()
        scratch = self._cleanup.enter_context(scratch_folder())
        compiled = self._cleanup.enter_context(shared_xla_cache(scratch, ENVIRONMENT["XLA_FLAGS"]))
        self.guard = subprocess.Popen(
            [sys.executable, "-P", guard.__file__], stdin=subprocess.PIPE, bufsize=0, process_group=0
        )
        own = {guard.TAG: str(self.guard.pid), "TMPDIR": str(scratch), "TF_XLA_FLAGS": compiled}
        self.connection, theirs = Pipe()
        #: What the worker prints until a job names another file.
        self.log = scratch / "log"
        with theirs, self.log.open("ab") as output:
            self.process = psutil.Popen(
                [sys.executable, "-Pu", "-c", SERVE.format(server), str(theirs.fileno())],
                env=os.environ | ENVIRONMENT | own,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        assert self.guard.stdin
        self.guard.stdin.write(str(self.process.pid).encode())
        self._children: list[psutil.Process] = []
        self._searched = time.monotonic()

    def resident(self) -> int:
        """Return the bytes in use by the worker and its children."""
        total = 0
        with suppress(psutil.Error):
            if time.monotonic() - self._searched > SECONDS_BETWEEN_CHILD_SEARCHES:
                self._children, self._searched = self.process.children(recursive=True), time.monotonic()
            total = self.process.memory_info().rss
        for child in self._children:
            with suppress(psutil.Error):
                try:
                    total += child.memory_full_info().uss
                except psutil.AccessDenied:  # macOS may tell only root which pages a process has to itself.
                    total += child.memory_info().rss
        return total

    def describe_exit(self) -> str:
        """Return how the worker ended, as a phrase. One that has only stopped answering gets a moment to exit."""
        try:
            code = self.process.wait(SECONDS_TO_EXIT)
        except psutil.TimeoutExpired:
            return "stopped answering"
        if code >= 0:
            return f"exited with status {code}"
        hint = ", as happens when the machine runs out of memory" if -code == signal.SIGKILL else ""
        return f"was ended by {signal.Signals(-code).name} ({signal.strsignal(-code)}){hint}"

    def close(self) -> None:
        self.guard.communicate()
        with suppress(psutil.Error):
            self.process.kill()
        self.process.wait()
        self.connection.close()
        self._cleanup.close()
