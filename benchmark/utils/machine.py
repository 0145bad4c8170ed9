"""The machine that jobs are timed on: its type, its libraries, and the cores and memory that this process may use.

Limits come from Linux's control groups, as under Docker, Kubernetes, Slurm or systemd. joblib and Dask read only some
of those files, and so miss the limit of a group that encloses the process's own.
"""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import joblib
import psutil

ROOT = Path("/")

USABLE_SHARE = 0.8
LIBRARIES = ("tierbench", "numpy", "pandas", "scipy", "scikit-learn", "xgboost", "keras", "tensorflow", "statsmodels")


@dataclass(frozen=True)
class ResourcePool:
    """Cores and bytes that processes share, or None for no limit. `name` is the same for all of them on one host."""

    name: str
    cores: int | None = None
    memory: int | None = None


def total_memory() -> int:
    """Bytes: the machine's, or its container's."""
    return min([int(psutil.virtual_memory().total), *(group.memory for group in control_groups() if group.memory)])


def control_groups() -> list[ResourcePool]:
    """The groups that limit this process, with each one before those within it."""
    groups = []
    for folder in _group_folders():
        cores, memory = _quota(folder), _memory(folder)
        if cores or memory:
            # Its path depends on the container that looks at it.
            groups.append(ResourcePool(f"group {folder.stat().st_dev}:{folder.stat().st_ino}", cores, memory))
    return groups


def system_text(path: str | Path) -> str:
    """Empty where the system has no such file, or hides it."""
    try:
        return (ROOT / path).read_text(errors="surrogateescape").strip()
    except OSError:
        return ""


def _group_folders() -> Iterator[Path]:
    # Version 1 has a tree for each controller. Version 2 has one tree, and names no controller.
    lines = re.findall(r"(?m)^\d+:([^:]*):(.*)$", system_text("proc/self/cgroup"))
    own = {controller: Path(path) for controllers, path in lines for controller in controllers.split(",")}
    mounts = re.findall(r"(?m)^\S+ \S+ \S+ (\S+) /(\S*) .* - (cgroup2?) \S+ (\S+)$", system_text("proc/self/mountinfo"))
    for top, mounted, version, options in mounts:
        for controller in own.keys() & ({""} if version == "cgroup2" else {"cpu", "memory"} & set(options.split(","))):
            # A container is often shown only its own part of the tree.
            path, top = own[controller], re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), top)
            if path.is_relative_to(top) and ".." not in (steps := path.relative_to(top).parts):
                yield from (ROOT.joinpath(mounted, *steps[:depth]) for depth in range(len(steps) + 1))


def _memory(folder: Path) -> int | None:
    limits = [system_text(folder / name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes")]
    # Version 1 also tells the limit of the groups above, which may be out of sight.
    limits += re.findall(r"hierarchical_memory_limit (\d+)", system_text(folder / "memory.stat"))
    return min((int(limit) for limit in limits if limit.isdecimal()), default=None)


def _quota(folder: Path) -> int | None:
    """Rounded down, since a job that is throttled gets a wrong time."""
    older = " ".join(system_text(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    found = re.fullmatch(r"(\d+) ([1-9]\d*)", system_text(folder / "cpu.max") or older)
    return max(int(found[1]) // int(found[2]), 1) if found else None


def physical_cores() -> int:
    """The cores that this process may use, not counting their second threads."""
    return min([int(joblib.cpu_count()), *(pool.cores for pool in pools() if pool.cores)])


def usable_memory() -> int:
    """Bytes that all workers together may grow by, unless the user sets a limit."""
    return int(USABLE_SHARE * total_memory())


def pools() -> list[ResourcePool]:
    """All that this process draws cores or memory from, the whole host first."""
    found = [
        ResourcePool("host", psutil.cpu_count(logical=False) or 1, psutil.virtual_memory().total),
        *control_groups(),
    ]
    if hasattr(os, "sched_getaffinity"):
        siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        cores = {system_text(siblings.format(cpu)) or str(cpu) for cpu in os.sched_getaffinity(0)}
        found.append(ResourcePool(f"cores {sorted(cores)}", len(cores)))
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
