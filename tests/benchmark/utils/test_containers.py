"""Limits on memory and cores, read from made-up /proc and /sys folders of a host with 8 cores, 16 threads and 64 GB."""

import os
from contextlib import closing
from types import SimpleNamespace

import joblib
import psutil
import pytest

from tierbench.datasets.errors import UnavailableError
from tierbench.datasets.formats.json_arff import check_memory
from tierbench.execution import process
from tierbench.execution.dask.slots import DaskSlots, describe_host
from tierbench.execution.process import WorkerProcess
from tierbench.utils import machine
from tierbench.utils.machine import physical_cores, usable_memory

GB = 10**9
V2 = "30 23 0:26 {top} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = (
    "31 23 0:27 {top} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    "32 23 0:28 {top} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "33 23 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"
)


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Makes this process seem to be in a group, whose files are named from /sys/fs/cgroup."""
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GB))
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 16 if logical else 8)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    monkeypatch.setattr("tierbench.execution.dask.remote.machine_type", lambda: "made up")

    def enter(group="/", files=None, mounts=V2, top="/", cpus=range(16), host="one"):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(cpus), raising=False)
        system = {
            "proc/self/cgroup": f"0::{group}" if mounts == V2 else f"4:memory:{group}\n2:cpu,cpuacct:{group}\n0::/",
            "proc/self/mountinfo": "23 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts.format(top=top),
            "proc/sys/kernel/random/boot_id": host,
            **{f"sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list": f"{n % 8},{n % 8 + 8}" for n in cpus},
            **{f"sys/fs/cgroup/{name}": content for name, content in (files or {}).items()},
        }
        for name, content in system.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return enter


def quota(folder, microseconds):
    return {f"cpu,cpuacct/{folder}/cpu.cfs_{name}_us": n for name, n in (("quota", microseconds), ("period", 100000))}


PLACES = {
    "no limit": ({"files": {"memory.max": "max", "cpu.max": "max 100000"}}, 8, 64),
    "no limit, v1": ({"mounts": V1, "files": {"memory/memory.limit_in_bytes": 2**63 - 4096, **quota(".", -1)}}, 8, 64),
    "no groups": ({"mounts": ""}, 8, 64),
    "docker": ({"files": {"memory.max": 4 * GB, "cpu.max": "250000 100000"}}, 2, 4),
    "docker, v1": (
        {
            "mounts": V1,
            "group": "/docker/a b",
            "top": r"/docker/a\040b",
            "files": {"memory/memory.limit_in_bytes": 4 * GB, **quota(".", 300000)},
        },
        3,
        4,
    ),
    "half a core": ({"files": {"cpu.max": "50000 100000"}}, 1, 64),
    "systemd": (
        {"group": "/a/b", "files": {"a/cpu.max": "200000 100000", "a/memory.max": 9 * GB, "a/b/memory.high": 6 * GB}},
        2,
        6,
    ),
    "slurm": ({"group": "/job/step", "cpus": [0, 1, 8, 9], "files": {"job/memory.max": 5 * GB}}, 2, 5),
    "slurm, v1": (
        {
            "mounts": V1,
            "group": "/job/step",
            "files": {"memory/job/memory.limit_in_bytes": 5 * GB, **quota("job", 400000), **quota("job/step", -1)},
        },
        4,
        5,
    ),
    "hidden parent": ({"mounts": V1, "files": {"memory/memory.stat": f"hierarchical_memory_limit {3 * GB}"}}, 8, 3),
    "another's group": ({"group": "/../mine", "files": {"memory.max": GB}}, 8, 64),
}


@pytest.mark.parametrize("name", PLACES)
def test_the_tightest_limit_holds(enter, name):
    place, cores, gigabytes = PLACES[name]
    enter(**place)
    assert (physical_cores(), usable_memory()) == (cores, pytest.approx(0.8 * gigabytes * GB))


@pytest.mark.parametrize(("cpus", "cores"), [(range(16), 3), ([2, 3, 4], 1), ([4, 5], 2)])
def test_efficiency_cores_count_only_where_there_are_no_others(enter, tmp_path, cpus, cores):
    enter(cpus=cpus)
    (tmp_path / "sys/devices/cpu_core").mkdir()
    (tmp_path / "sys/devices/cpu_core/cpus").write_text("0-2,8-9,10\n")
    assert physical_cores() == cores


@pytest.mark.parametrize(("answer", "cores"), [("6", 6), ("", 8)])
def test_a_mac_has_as_many_cores_as_performance_cores(enter, monkeypatch, answer, cores):
    enter(mounts="")
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(machine, "_sysctl", {"hw.perflevel0.physicalcpu": answer}.get)
    assert physical_cores() == cores


def test_a_child_whose_own_pages_are_hidden_counts_with_all_that_it_holds(monkeypatch):
    def hidden(_):
        raise psutil.AccessDenied

    with closing(WorkerProcess()) as worker:
        monkeypatch.setattr(worker.process, "children", lambda recursive: [psutil.Process()])
        monkeypatch.setattr(process, "SECONDS_BETWEEN_CHILD_SEARCHES", -1)
        monkeypatch.setattr(psutil.Process, "memory_full_info", hidden)
        monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=GB))
        assert worker.resident() == 2 * GB


def test_a_file_too_large_for_the_container_is_refused(enter, tmp_path):
    (path := tmp_path / "rows.json").touch()
    os.truncate(path, GB // 5)
    enter(files={"memory.max": 2 * GB})
    with pytest.raises(UnavailableError, match="needs about 3 GB of memory, and there are 2"):
        check_memory(path, path.name)


def limited(group, gigabytes, cores="max"):
    limit = cores if cores == "max" else cores * 100000
    return {
        "group": f"/{group}",
        "files": {f"{group}/memory.max": gigabytes * GB, f"{group}/cpu.max": f"{limit} 100000"},
    }


# Two workers of 16 threads, and for each its seats, the seats that share its memory, and that memory in GB.
CLUSTERS = {
    "pods without limits share their host": ([{"group": "/a"}, {"group": "/b"}], [(4, 8, 64)] * 2),
    "hosts share nothing": ([{"host": "one"}, {"host": "two"}], [(8, 8, 64)] * 2),
    "without a host's id, addresses tell": ([{"host": ""}, {"host": ""}], [(8, 8, 64)] * 2),
    "each pod has its own limits": ([limited("a", 10, 2), limited("b", 20, 3)], [(2, 2, 10), (3, 3, 20)]),
    "workers in one pod share them": ([limited("a", 10, 4)] * 2, [(2, 4, 10)] * 2),
    "little memory means few seats": ([limited("a", 4), limited("b", 2)], [(2, 2, 4), (1, 1, 2)]),
    "limits beyond the host's are cut": ([limited("a", 60, 8), limited("b", 60, 8)], [(4, 4, 32)] * 2),
    "each has the cores that it is bound to": ([{"cpus": [0, 8]}, {"cpus": [1, 2]}], [(1, 3, 64), (2, 3, 64)]),
    "those bound alike share them": ([{"cpus": [0, 1]}] * 2, [(1, 2, 64)] * 2),
}


@pytest.mark.parametrize("name", CLUSTERS)
def test_dask_workers_share_their_hosts_cores_and_memory(enter, name):
    places, expected = CLUSTERS[name]
    berths = {}
    for number, place in enumerate(places):
        enter(**place)
        berths[f"worker {number}"] = describe_host(SimpleNamespace(ip=f"address {number}"))
    client = SimpleNamespace(
        scheduler_info=lambda n_workers: {"workers": {address: {"nthreads": 16} for address in berths}},
        run=lambda function, workers, on_error: {address: berths[address] for address in workers},
    )
    seating = DaskSlots(client, None, False)
    for _ in range(2):  # A roll call changes nothing.
        seating.require_all()
        for address, (count, neighbours, gigabytes) in zip(berths, expected, strict=True):
            seats = [seat for seat in seating.slots if seat.address == address]
            assert (len(seats), len(seating.neighbours(seats[0]))) == (count, neighbours)
            assert seats[0].machine.memory == pytest.approx(0.8 * gigabytes * GB)
