"""Jobs that misbehave, and runs that are cut short."""

import os
import random
import resource
import signal
import time

import pandas as pd
import psutil
import pytest

from tierbench.study.study import study_in

FAULTS = """
    import ctypes, os, re, subprocess, time
    from pathlib import Path
    import numpy as np
    import tierbench

    class Faulty(tierbench.Algorithm):
        def __init__(self, fault):
            self.fault = fault
        def space(self, data):
            return {}
        def fit(self, train, params, effort):
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            with open("pids", "a") as pids:
                print(os.getpid(), child.pid, file=pids)
            self.fault()
            return lambda x: x[:, 0]

    def raises():
        raise RuntimeError("no luck")
    def hangs():
        re.match("(a+)+$", "a" * 99 + "b")
    def segfaults():
        ctypes.string_at(0)
    def exits():
        os._exit(0)
    def falls_silent():
        os.closerange(3, 999)
        time.sleep(600)
    def hoards():
        hoard = np.ones(80_000_000)
        time.sleep(60)
    def delegates():
        subprocess.run([__import__("sys").executable, "-c", "import time; x = b'x' * 640_000_000; time.sleep(60)"])
    def compiles():
        if not Path("compiled").exists():
            with tierbench.warming_up():
                time.sleep(5)
            Path("compiled").touch()
    def waits():
        while Path("hold").exists():
            time.sleep(0.05)
    def flaky():
        assert Path("mended").exists(), "not mended"

    for fault in (raises, hangs, segfaults, exits, falls_silent, hoards, delegates, compiles, waits, flaky):
        tierbench.register(fault.__name__, tier="classical", algorithm=Faulty(fault))
"""
RUN = "run data.csv --target y --splits 1 --plugin faults.py --out out"
STOPPED = f"{RUN} --algorithm waits --algorithm xgboost --algorithm glm --jobs 1"


@pytest.fixture(autouse=True)
def files(bench, customers):
    bench.write("data.csv", customers())
    bench.write("faults.py", FAULTS)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(pids):
    living = []
    for pid in pids:
        try:
            living += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            continue
    return living


def marked(variables):
    """The living processes that have inherited these variables, whoever their parent now is."""
    processes = psutil.process_iter(["environ"])
    return alive(each.pid for each in processes if variables.items() <= (each.info["environ"] or {}).items())


def noted_pids(bench):
    path = bench.folder / "pids"
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def test_each_fault_is_recorded_with_its_cause_and_the_others_carry_on(bench):
    expected = {
        "glm": ("ok", None),
        "compiles": ("ok", None),
        "raises": ("failed", "RuntimeError: no luck"),
        "hangs": ("timeout", "time limit of 4 s"),
        "segfaults": ("failed", "SIGSEGV"),
        "exits": ("failed", "exited with status 0"),
        "falls_silent": ("failed", "stopped answering"),
        "hoards": ("out_of_memory", "memory limit of 300 MB"),
        "delegates": ("out_of_memory", "memory limit of 300 MB"),
    }
    chosen = [f"--algorithm={name}" for name in expected]
    bench(f"{RUN} --repeats 0 --time-limit 4 --memory-limit 300MB", *chosen, status=1, fresh=True)

    results = bench.results().set_index("algorithm")
    for name, (status, cause) in expected.items():
        assert results.loc[name, "status"] == status
        assert cause is None or cause in results.loc[name, "error"]
        assert pd.isna(results.loc[name, "score"]) == (status != "ok")
    assert results.loc["hangs", "seconds"] == 4
    assert results.loc["compiles", "warmup_seconds"] > 5
    assert (results[["n_train", "n_test", "n_features"]] == [210, 90, 5]).all().all()
    assert (bench.folder / "out/report.html").exists()
    assert "in raises" in (bench.folder / "out/workers.log").read_text()
    assert "SIGSEGV" in bench("status out").stdout
    assert len(noted_pids(bench)) >= 16
    wait_for(lambda: not alive(noted_pids(bench)))


def test_no_worker_outlives_a_killed_parent_even_in_native_code(bench):
    parent = bench.start(f"{RUN} --algorithm hangs --jobs 1")
    wait_for(lambda: noted_pids(bench))
    family = [process.pid for process in psutil.Process(parent.pid).children(recursive=True)]
    assert set(noted_pids(bench)) <= set(alive(family))
    parent.kill()
    wait_for(lambda: not alive(family))


@pytest.fixture(scope="module")
def unbroken(module_bench, customers):
    module_bench.write("data.csv", customers())
    module_bench.write("faults.py", FAULTS)
    module_bench(STOPPED)
    return module_bench.scores()


@pytest.mark.xdist_group("stopped")
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_resumes_to_the_same_scores(bench, unbroken, stop, status):
    hold = bench.write("hold", "")
    parent = bench.start(STOPPED)
    wait_for(lambda: noted_pids(bench))
    assert "Another run is using out" in bench(STOPPED, status=2).stderr
    os.killpg(parent.pid, stop)
    assert "Traceback" not in parent.communicate()[1]
    assert parent.returncode == status
    assert "15 planned: 1 ok, 14 pending" in bench("status out").stdout

    hold.unlink()
    assert "Running 14 jobs" in bench(STOPPED).stderr
    pd.testing.assert_frame_equal(bench.scores(), unbroken, check_exact=True)


@pytest.mark.simulation
@pytest.mark.fresh
def test_kills_at_random_moments_change_no_score_and_leave_no_process(bench, customers):
    """`KILLS=20 STUDY="--tier all --repeats 4"` makes it longer."""
    kills, study = int(os.environ.get("KILLS", 4)), os.environ.get("STUDY", "--tier statistical --repeats 20")
    command = f"run data.csv --target y --splits 1 {study} --ensemble stack"
    started = time.monotonic()
    bench(f"{command} --out unbroken")
    # Long enough to get past warming up, so that kills fall in every stage of the run.
    longest = (time.monotonic() - started) / kills**0.5
    stages, moments, mark = set(), random.Random(0), {"KILLED_STUDY": str(bench.folder)}
    for kill in range(kills):
        parent = bench.start(f"{command} --out out", env=mark)
        if not kill:  # however slow the machine, one kill falls among the jobs
            wait_for(lambda: (study := study_in(bench.folder / "out")) and study.status["ok"])
        time.sleep(moments.uniform(0.1, longest) if kill else 0)
        parent.kill()
        assert "Error" not in parent.communicate()[1]
        wait_for(lambda: not marked(mark))
        if study := study_in(bench.folder / "out"):
            print(parent.returncode, study)
            stages.add(frozenset(study.status))
    assert {"ok", "pending"} in stages
    bench(f"{command} --out out")
    pd.testing.assert_frame_equal(bench.scores(), bench.scores("unbroken"), check_exact=True)
    exported = [bench(f"export {out} --predictions").stdout for out in ("out", "unbroken")]
    assert exported[0] == exported[1]


def test_an_interrupted_algorithm_is_dropped_when_the_next_command_leaves_it_out(bench):
    parent = bench.start(f"{RUN} --algorithm hangs --algorithm xgboost --jobs 1")
    wait_for(lambda: noted_pids(bench))
    os.killpg(parent.pid, signal.SIGINT)
    parent.wait()
    bench(f"{RUN} --algorithm glm --repeats 0")
    status = bench("status out").stdout
    assert all(part in status for part in ("repeats 0", "Algorithms: glm, xgboost\n", "2 planned: 2 ok"))


def test_a_full_disk_stops_the_run_and_loses_nothing(bench):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))

    command = "run data.csv --target y --splits 1 --tier statistical --repeats 10"
    bench(f"{command} --out unbroken")
    message = bench(f"{command} --out out", status=2, preexec_fn=limit_file_size).stderr.splitlines()[-1]
    assert "run the same command again" in message
    assert " ok, " in bench("status out").stdout

    assert "Running 82 jobs" not in bench(f"{command} --out out").stderr
    pd.testing.assert_frame_equal(bench.scores(), bench.scores("unbroken"), check_exact=True)


def test_failures_are_kept_until_retried(bench):
    command = f"{RUN} --algorithm flaky --algorithm glm --repeats 0"
    bench(command, status=1)
    bench.write("mended", "")
    assert "No job is left to run" in bench(command, status=1).stderr
    assert "Running 1 job" in bench(f"{command} --retry-failed").stderr
    assert list(bench.results()["status"]) == ["ok", "ok"]
