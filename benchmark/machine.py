"""The machine that jobs are timed on."""

import os
import platform
import subprocess
import sys
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import joblib
import psutil

from tierbench.datasets.resources import Pool, control_groups, system_text, total_memory

USABLE_SHARE = 0.8
LIBRARIES = ("tierbench", "numpy", "pandas", "scipy", "scikit-learn", "xgboost", "keras", "tensorflow", "statsmodels")


def physical_cores() -> int:
    """The cores that this process may use, not counting their second threads."""
    return min([int(joblib.cpu_count()), *(pool.cores for pool in pools() if pool.cores)])


def usable_memory() -> int:
    """Bytes that all workers together may grow by, unless the user sets a limit."""
    return int(USABLE_SHARE * total_memory())


def pools() -> list[Pool]:
    """All that this process draws cores or memory from, the whole host first."""
    found = [Pool("host", psutil.cpu_count(logical=False) or 1, psutil.virtual_memory().total), *control_groups()]
    if hasattr(os, "sched_getaffinity"):
        siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        cores = {system_text(siblings.format(cpu)) or str(cpu) for cpu in os.sched_getaffinity(0)}
        found.append(Pool(f"cores {sorted(cores)}", len(cores)))
    return found


def host_id() -> str:
    """The same in all containers of a host, though each has a name and an address of its own. Empty off Linux."""
    return system_text("proc/sys/kernel/random/boot_id")


@cache
def machine_type() -> str:
    """Machines of one type run a job equally fast."""
    return f"{_processor()}, {platform.machine()}, {psutil.cpu_count(logical=False)} cores"


@cache
def library_versions() -> dict[str, str]:
    found = ((name, next(iter(distributions(name=each)), None)) for name in LIBRARIES for each in (name, f"{name}-cpu"))
    installed = {name: first.version for name, first in found if first}
    return {"python": platform.python_version(), **installed}


def _processor() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in first.splitlines())}
    # Cloud machines give several generations one name, and Arm machines give none.
    generation = "-".join(
        facts[name] for name in ("cpu family", "model", "CPU implementer", "CPU part") if name in facts
    )
    return f"{facts.get('model name', 'CPU')} ({generation})"
