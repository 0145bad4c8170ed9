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
MODEL_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "xgboost", "keras", "tensorflow")
LIBRARIES = ("tierbench", *MODEL_LIBRARIES, "lightgbm", "catboost", "statsmodels")


@dataclass(frozen=True)
class ResourcePool:
    """Cores and bytes that processes share, or None for no limit. `name` is the same for all of them on one host."""

    name: str
    cores: int | None = None
    memory: int | None = None


def total_memory() -> int:
    """Return the bytes of memory that the machine has, or its container if that has less."""
    return min([int(psutil.virtual_memory().total), *(group.memory for group in _control_groups() if group.memory)])


def physical_cores() -> int:
    """Return how many cores this process may use, not counting second threads or efficiency cores."""
    return min([int(joblib.cpu_count()), *(pool.cores for pool in pools() if pool.cores)])


def usable_memory() -> int:
    """Return the bytes that all workers together may grow by, unless the user sets a limit."""
    return int(USABLE_SHARE * total_memory())


def pools() -> list[ResourcePool]:
    """Return every pool that this process draws cores or memory from, the whole host first."""
    cores = _sysctl("hw.perflevel0.physicalcpu") if sys.platform == "darwin" else ""
    host = ResourcePool("host", int(cores or psutil.cpu_count(logical=False) or 1), psutil.virtual_memory().total)
    if not hasattr(os, "sched_getaffinity"):
        return [host, *_control_groups()]
    allowed = os.sched_getaffinity(0)
    siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    usable = {_system_text(siblings.format(cpu)) or str(cpu) for cpu in allowed & _performance_cpus() or allowed}
    return [host, *_control_groups(), ResourcePool(f"cores {sorted(usable)}", len(usable))]


def host_id() -> str:
    """Return an id that all containers of a host share, unlike their names and addresses. It is empty off Linux."""
    return _system_text("proc/sys/kernel/random/boot_id")


@cache
def machine_type() -> str:
    """Return a description of the processor. Machines of one type run a job equally fast."""
    return f"{_processor()}, {platform.machine()}, {psutil.cpu_count(logical=False)} cores"


@cache
def library_versions() -> dict[str, str]:
    candidates = (
        (name, next(iter(distributions(name=each)), None)) for name in LIBRARIES for each in (name, f"{name}-cpu")
    )
    installed = {name: first.version for name, first in candidates if first}
    return {"python": platform.python_version(), **installed}


def _performance_cpus() -> set[int]:
    """Return the threads of an Intel processor's performance cores, or none if its cores are all alike."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", _system_text("sys/devices/cpu_core/cpus"))
    return {cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)}


def _control_groups() -> Iterator[ResourcePool]:
    """Yield the groups that limit this process, each before those within it."""
    for folder in _group_folders():
        cores, memory = _core_limit(folder), _memory_limit(folder)
        if cores or memory:
            # The name is not the path, which depends on the container that looks at it.
            yield ResourcePool(f"group {folder.stat().st_dev}:{folder.stat().st_ino}", cores, memory)


def _group_folders() -> Iterator[Path]:
    # Version 1 has a tree for each controller. Version 2 has one tree, and names no controller.
    lines = re.findall(r"(?m)^\d+:([^:]*):(.*)$", _system_text("proc/self/cgroup"))
    own = {controller: Path(path) for controllers, path in lines for controller in controllers.split(",")}
    mounts = re.findall(
        r"(?m)^\S+ \S+ \S+ (\S+) /(\S*) .* - (cgroup2?) \S+ (\S+)$", _system_text("proc/self/mountinfo")
    )
    for top, mounted, version, options in mounts:
        for controller in own.keys() & ({""} if version == "cgroup2" else {"cpu", "memory"} & set(options.split(","))):
            # A container is often shown only its own part of the tree.
            path, top = own[controller], re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), top)
            if path.is_relative_to(top) and ".." not in (steps := path.relative_to(top).parts):
                yield from (ROOT.joinpath(mounted, *steps[:depth]) for depth in range(len(steps) + 1))


def _memory_limit(folder: Path) -> int | None:
    limits = [_system_text(folder / name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes")]
    # Version 1 also gives the limit of the enclosing groups, which may be hidden.
    limits += re.findall(r"hierarchical_memory_limit (\d+)", _system_text(folder / "memory.stat"))
    return min((int(limit) for limit in limits if limit.isdecimal()), default=None)


def _core_limit(folder: Path) -> int | None:
    """Return the group's CPU quota in cores, rounded down, since a job that is throttled gets a wrong time."""
    version_1 = " ".join(_system_text(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    match = re.fullmatch(r"(\d+) ([1-9]\d*)", _system_text(folder / "cpu.max") or version_1)
    return max(int(match[1]) // int(match[2]), 1) if match else None


def _system_text(path: str | Path) -> str:
    """Return a system file's text, or nothing if the system lacks the file or hides it."""
    try:
        return (ROOT / path).read_text(errors="surrogateescape").strip()
    except OSError:
        return ""


@cache
def _sysctl(name: str) -> str:
    """Return one of macOS's facts about the machine, or nothing if it has none of that name."""
    return subprocess.run(["sysctl", "-n", name], capture_output=True, text=True).stdout.strip()


def _processor() -> str:
    if sys.platform == "darwin":
        return _sysctl("machdep.cpu.brand_string")
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in first.splitlines())}
    # Cloud machines give several generations one name, and Arm machines give none.
    generation = "-".join(
        facts[name] for name in ("cpu family", "model", "CPU implementer", "CPU part") if name in facts
    )
    return f"{facts.get('model name', 'CPU')} ({generation})"
