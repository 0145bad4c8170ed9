"""The memory and cores that Linux's control groups leave this process, as under Docker, Kubernetes, Slurm or systemd.

joblib and Dask read only some of these files, and so miss the limit of a group that encloses the process's own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path("/")


@dataclass(frozen=True)
class Pool:
    """Cores and bytes that processes share, or None for no limit. `name` is the same for all of them on one host."""

    name: str
    cores: int | None = None
    memory: int | None = None


def total_memory() -> int:
    """Bytes: the machine's, or its container's."""
    return min([int(psutil.virtual_memory().total), *(group.memory for group in control_groups() if group.memory)])


def control_groups() -> list[Pool]:
    """The groups that limit this process, with each one before those within it."""
    groups = []
    for folder in _group_folders():
        cores, memory = _quota(folder), _memory(folder)
        if cores or memory:
            # Its path depends on the container that looks at it.
            groups.append(Pool(f"group {folder.stat().st_dev}:{folder.stat().st_ino}", cores, memory))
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
