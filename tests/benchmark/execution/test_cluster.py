"""A real Dask scheduler and two workers on loopback, each worker with a cache of its own.

Dask's own processes are forks (see warm.py). Jobs get new interpreters, unless a cluster `forks_jobs`.
"""

import json
import os
import sys
import time
from contextlib import suppress

import psutil
import pytest
import warm
from distributed import Client, Security
from gating import GATED_ESTIMATOR

import tierbench

pytestmark = pytest.mark.xdist_group("cluster")

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
# Left as they are, Dask's profiler and monitors keep an idle cluster busy.
IDLE = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
DASK = f"import dask.cli; dask.config.set({IDLE}); dask.cli.run_cli()"
FRESH_JOBS = f"import os; os.environ.pop({warm.ADDRESS!r}, None)"
RUN = "run table.csv --target y --splits 1 --algorithm naive_bayes"
STUDY = f"{RUN} --algorithm glm"
GATED = f"{RUN} --plugin gated.py --algorithm gated --repeats 0 --out out"
PLUGIN = f"""{GATED_ESTIMATOR}
    tierbench.register("gated", tier="classical", classifier=Gated())
"""
GATE = """
    import os, pathlib, time

    def wait():
        pathlib.Path({folder!r}, "waiting").write_text(str(os.getpid()))
        while not pathlib.Path({folder!r}, "open").exists():
            time.sleep(0.1)
"""


class Cluster:
    def __init__(self, folder, workers=2, tls=False, forks_jobs=False):
        self.code = DASK if forks_jobs else f"{FRESH_JOBS}; {DASK}"
        self.folder, self.processes, self.options, self.security = folder, [], [], None
        if tls:
            made = Security.temporary()
            (cert := folder / "cert.pem").write_text(made.tls_client_cert)
            (key := folder / "key.pem").write_text(made.tls_client_key)
            self.options, self.security = f"--tls-ca-file {cert} --tls-cert {cert} --tls-key {key}".split(), made
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.arguments = " ".join(["--scheduler", self.address, *self.options])
        if workers:
            self.add_workers(workers)

    def add_workers(self, count, **variables):
        with self.client() as client:
            wanted = len(client.nthreads()) + count
            for _ in range(count):
                self._start("worker", self.address, "--nthreads", "1", "--no-nanny", **variables)
            client.wait_for_workers(wanted, timeout=120)

    def client(self):
        return Client(self.address, security=self.security, set_as_default=False)

    def close(self):
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()

    def _start(self, *arguments, **variables):
        (home := self.folder / f"home{len(self.processes)}").mkdir()
        environment = os.environ | {"TIERBENCH_CACHE": str(home), "TMPDIR": str(home)} | variables
        arguments = [*arguments, *LOOPBACK, *self.options]
        with (home / "log").open("w") as log:
            if warm.can_fork(environment):
                process = warm.Fork(self.code, arguments, home, environment, {1: log.fileno(), 2: log.fileno()})
            else:
                process = psutil.Popen(
                    [sys.executable, "-c", self.code, *arguments], cwd=home, env=environment, stderr=log
                )
        self.processes.append(process)
        return self.processes[-1]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("secure"), tls=True, forks_jobs=True)
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(request, tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), workers=getattr(request, "param", 2))
    yield cluster
    cluster.close()


@pytest.fixture(autouse=True)
def _files(bench, customers):
    bench.write("table.csv", customers())
    bench.write("gated.py", PLUGIN)
    bench.write("gate.py", GATE.format(folder=str(bench.folder)))


def gated_job(bench):
    wait_for(lambda: (bench.folder / "waiting").exists() and (bench.folder / "waiting").read_text())
    return psutil.Process(int((bench.folder / "waiting").read_text()))


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_scores_over_mutual_tls_equal_a_local_runs(bench, secure):
    assert secure.address.startswith("tls://")
    assert "2 at a time" in bench(f"{STUDY} --out out {secure.arguments}").stderr
    bench(f"{STUDY} --out local --jobs 1")
    assert bench.scores().equals(bench.scores("local"))
    assert (
        tierbench.load(bench.folder / "out").predictions().equals(tierbench.load(bench.folder / "local").predictions())
    )
    tables = {path: path.stat().st_mtime_ns for path in secure.folder.glob("home*/*.arrow")}
    assert len(tables) == 2
    bench(f"{STUDY} --out again --repeats 0 {secure.arguments}")
    assert {path: path.stat().st_mtime_ns for path in secure.folder.glob("home*/*.arrow")} == tables


def test_a_client_needs_a_certificate_that_the_cluster_trusts(bench, secure):
    assert "needs --tls-ca-file" in bench(f"{STUDY} --scheduler {secure.address}", status=2).stderr
    other = Security.temporary()
    own = bench.write("own.pem", other.tls_client_cert + other.tls_client_key)
    command = f"{STUDY} --scheduler {secure.address} --tls-ca-file {secure.folder / 'cert.pem'} --tls-cert {own}"
    assert "cannot be reached" in bench(command, status=2).stderr.splitlines()[-1]


@pytest.mark.parametrize("cluster", [1], indirect=True)
def test_a_job_ends_with_its_client(bench, cluster):
    run = bench.start(f"{GATED} {cluster.arguments}")
    job = gated_job(bench)
    run.kill()
    wait_for(lambda: is_gone(job))


def test_limits_hold_on_a_worker(bench, secure):
    bench(f"{GATED} --time-limit 3 {secure.arguments}", status=1)
    assert bench.results().set_index("algorithm").status.to_dict() == {"naive_bayes": "ok", "gated": "timeout"}


def test_a_killed_workers_job_is_rerun_and_not_blamed(bench, cluster):
    run = bench.start(f"{GATED} {cluster.arguments}")
    job = gated_job(bench)
    assert job.parent() in cluster.processes
    job.parent().kill()
    wait_for(lambda: is_gone(job))
    (bench.folder / "open").touch()
    assert "will run again" in run.communicate(timeout=120)[1]
    assert run.returncode == 0
    assert list(bench.results().status) == ["ok", "ok"]


def test_a_lost_scheduler_leaves_a_study_that_resumes(bench, cluster, secure):
    run = bench.start(f"{GATED} {cluster.arguments}")
    job = gated_job(bench)
    wait_for(lambda: tierbench.load(bench.folder / "out").status["ok"])
    cluster.scheduler.kill()
    errors = run.communicate(timeout=120)[1]
    assert run.returncode == 2 and "scheduler was lost" in errors.splitlines()[-1] and "Traceback" not in errors
    wait_for(lambda: is_gone(job))
    (bench.folder / "open").touch()
    assert "Running 1 job," in bench(f"{GATED} {secure.arguments}").stderr
    assert list(bench.results().status) == ["ok", "ok"]


def test_unlike_workers_are_refused(bench, cluster):
    def pretend_another_processor():
        from tierbench.execution.dask import remote

        remote.machine_type = lambda: "another processor"

    with cluster.client() as client:
        client.run(pretend_another_processor, workers=list(client.nthreads())[:1])
    assert "another processor" in bench(f"{STUDY} {cluster.arguments}", status=2).stderr
    cluster.processes[1].kill()
    cluster.processes[2].kill()
    with cluster.client() as client:
        wait_for(lambda: not client.nthreads())
    assert "no workers" in bench(f"{STUDY} {cluster.arguments}", status=2).stderr
    old = bench.write("old/statsmodels-0.1.dist-info/METADATA", "Name: statsmodels\nVersion: 0.1\n")
    cluster.add_workers(1, PYTHONPATH=str(old.parents[1]))
    assert "has statsmodels 0.1" in bench(f"{STUDY} {cluster.arguments}", status=2).stderr
    bench(f"{STUDY} --repeats 0 --mix-machines {cluster.arguments}")


@pytest.mark.parametrize("cluster", [0], indirect=True)
def test_a_worker_with_a_broken_library_stops_the_run_before_there_is_a_folder(bench, cluster):
    broken = bench.write("site/xgboost/__init__.py", "raise OSError('no libomp')").parents[1]
    cluster.add_workers(1, PYTHONPATH=str(broken))
    said = bench(f"{STUDY} --algorithm xgboost --out out {cluster.arguments}", status=2).stderr
    assert "On the worker at tcp://127.0.0.1" in said and "xgboost needs xgboost" in said
    assert not (bench.folder / "out").exists()
