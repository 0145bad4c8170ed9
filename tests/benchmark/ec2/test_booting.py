"""The real boot script, run in a scratch folder against moto.

Its PATH has only the programs that are listed here, so the one `shutdown` that it can reach just writes a line.
"""

import base64
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from copy import deepcopy
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Event, Thread

import psutil
import pytest
from gating import GATED_ESTIMATOR
from website import serving

import tierbench
from tierbench.algorithms import registry as plugins
from tierbench.ec2.agent import Uploader
from tierbench.ec2.sync import StudyMirror

pytestmark = pytest.mark.xdist_group("ec2")

HARMLESS = ("cat", "chmod", "date", "df", "mkdir", "sleep", "timeout")
STUDY = "table.csv --target y --plugin gated.py --algorithm gated --algorithm naive_bayes --repeats 0 --jobs 1"
STUDY += " --splits 1"
# `gated` runs after `prompt`, and waits until the test opens its gate.
PLUGIN = f"""{GATED_ESTIMATOR}
    tierbench.register("gated", tier="statistical", classifier=Gated())
    tierbench.register("prompt", tier="classical", classifier=LogisticRegression())
"""
PACKAGED = """
    import tierbench
    from sklearn.linear_model import LogisticRegression

    tierbench.register("packaged", tier="statistical", classifier=LogisticRegression())
"""
REPACK = """
import sys
from tierbench.ec2.install import environment_files

sys.stdout.buffer.write(environment_files([])[{!r}])
"""
GATE = """
    import errno, os, time

    def wait():
        if os.environ["GATE"] == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        while os.environ["GATE"] == "shut":
            time.sleep(0.2)
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """All that is installed here but tierbench, which pip then finds satisfied without an index."""
    folder = tmp_path_factory.mktemp("site-packages", numbered=False)
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "tierbench" not in path.name:
            (folder / path.name).symlink_to(path)
    return folder


@pytest.fixture
def metadata():
    """A stand-in for IMDSv2, which gives a spot notice once `notice` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            asked = self.path == "/latest/api/token" and self.headers["X-aws-ec2-metadata-token-ttl-seconds"]
            self.answer(200 if asked else 400, b"token")

        def do_GET(self):
            found = self.path == "/latest/meta-data/spot/instance-action" and server.notice.is_set()
            signed = self.headers["X-aws-ec2-metadata-token"] == "token"
            self.answer((200 if found else 404) if signed else 401, b'{"action": "terminate"}')

        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.notice = Event()
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


class Instance:
    def __init__(self, root, script, libraries, moto, metadata, variables, program, installs):
        self.root, programs = root, root / "bin"
        programs.mkdir(parents=True)
        for name in HARMLESS:
            (programs / name).symlink_to(program(name))
        packages = f"lib/python3.{sys.version_info.minor}/site-packages"
        path, aws = shlex.quote(os.environ["PATH"]), shlex.quote(program("aws"))
        # Where installing is not the point, the instance has this machine's tierbench, and its pip does nothing.
        ready = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
        fill = f"echo {libraries} >all.pth" if installs else f"echo {shlex.quote(ready)} >all.pth && : >pip.py"
        for name, body in {
            "bin/shutdown": f'echo "$*" >>{root}/shutdowns',
            "bin/aws": f'PATH={path} exec {aws} --endpoint-url {moto} "$@"',
            "bin/dnf": f'{program("cp")} {root}/python {programs}/"$4"',
            "python": f'{sys.executable} "$@" --without-pip && cd "$3"/{packages} && {fill}',
        }.items():
            (root / name).write_text(f"#!/bin/sh\n{body}\n")
            (root / name).chmod(0o755)
        (root / "boot.sh").write_text(script)
        environment = {name: value for name, value in os.environ.items() if name.startswith("AWS_")} | {
            "PATH": str(programs),
            "TIERBENCH_ROOT": str(root),
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://127.0.0.1:{metadata.server_port}",
            "PIP_NO_INDEX": "1",
            "PIP_CONFIG_FILE": os.devnull,
            "GATE": "open",
        }
        self.process = psutil.Popen([program("bash"), root / "boot.sh"], env=environment | variables, cwd=root)

    def ended(self):
        """What it asked of `shutdown`."""
        self.process.wait(300)
        return (self.root / "shutdowns").read_text().splitlines()

    def lose_power(self):
        with suppress(psutil.NoSuchProcess):
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()


def user_data(aws):
    (instance,) = [each for each in aws.instances() if each["State"]["Name"] == "running"]
    found = aws.ec2.describe_instance_attribute(InstanceId=instance["InstanceId"], Attribute="userData")
    return base64.b64decode(found["UserData"]["Value"]).decode()


@pytest.fixture
def boot(aws, bench, customers, libraries, moto, metadata, program, tmp_path_factory):
    bench.write("table.csv", customers())
    bench.write("gated.py", PLUGIN)
    bench.write("gate.py", GATE)
    booted = []

    def start(installs=False, **variables):
        script = user_data(aws)
        assert not re.search(r"PATH|sbin|/shutdown|systemctl|poweroff|halt|sudo", script)
        root = tmp_path_factory.mktemp("root")
        booted.append(Instance(root, script, libraries, moto, metadata, variables, program, installs))
        return booted[-1]

    yield start
    for instance in booted:
        instance.lose_power()


def wait_for(condition, instance):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline and instance.process.poll() is None
        time.sleep(0.2)


def state_of(aws, name):
    aws.end_instances()
    return re.search(rf"^{name} +(\w+)", aws("status").stdout, re.MULTILINE)[1]


def test_the_script_passes_shellcheck(aws, program):
    shellcheck = program("shellcheck")
    aws.launch("card_approval --algorithm naive_bayes")
    checked = subprocess.run([shellcheck, "-"], input=user_data(aws), capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.simulation
def test_a_killed_run_resumes_through_to_a_pulled_report(aws, boot, bench):
    name = aws.launch(f"{STUDY} --algorithm prompt --max-hours 1")
    remote, _ = aws.open(name)
    first = boot(GATE="shut")
    wait_for(lambda: remote.read("progress") == b"1 ok, 2 pending", first)
    assert "1 ok, 2 pending" in aws(f"pull {name} --out out").stdout
    (early,) = bench.results().itertuples()
    first.lose_power()
    assert state_of(aws, name) == "lost"

    aws(f"resume {name} --yes")
    second = boot(installs=True)
    assert second.ended() == ["-h +60", "-h now"]
    assert state_of(aws, name) == "finished"
    assert "Running 2 jobs" in aws(f"logs {name}").stdout.partition("Attempt 2")[2]
    assert "has finished" in aws(f"resume {name} --yes", status=2).stderr
    assert os.access(second.root / "var/lib/cloud/scripts/per-boot/tierbench.sh", os.X_OK)
    (installed,) = second.root.glob("opt/tierbench/venv/lib/*/site-packages/tierbench/api.py")
    assert installed.read_bytes() == Path(tierbench.__file__).with_name("api.py").read_bytes()
    # The instance's tierbench came from a wheel and has no source tree, yet it would ship the very same code.
    (wheel,) = second.root.glob("opt/tierbench/wheels/*")
    repack = REPACK.format(f"wheels/{wheel.name}")
    assert subprocess.check_output([wheel.parents[1] / "venv/bin/python", "-c", repack]) == wheel.read_bytes()

    aws(f"pull {name} --out out")
    results = bench.results().set_index("algorithm")
    assert results.status.to_dict() == {"naive_bayes": "ok", "gated": "ok", "prompt": "ok"}
    assert results.seconds["prompt"] == early.seconds
    assert "gated" in (bench.folder / "out/report.html").read_text()
    assert len(tierbench.load(bench.folder / "out").predictions()) == 3 * 90
    # Its study.toml names the files here, and gives the same scores.
    bench("run --study out/study.toml --jobs 1 --out here", env={"GATE": "open"})
    assert bench.scores("here").equals(bench.scores())


@pytest.mark.simulation
def test_a_run_that_is_killed_and_then_loses_a_dataset_ends_with_a_local_runs_scores(aws, boot, bench, customers):
    options = "--target y --algorithm glm --algorithm naive_bayes --jobs 1"
    with serving({name: customers(seed=seed) for seed, name in enumerate("abc")}) as site:
        study = [*map(site.address, "abc"), *options.split()]
        name = aws.launch("", *study)
        remote, _ = aws.open(name)
        # Without these copies the instance downloads for itself, as it does from Kaggle and OpenML.
        for copy in remote.names("payload/cache/"):
            aws.s3.delete_object(Bucket=aws.bucket, Key=f"tierbench/{name}/payload/cache/{copy}")

        site.asked.clear()
        site.before["b"] = (stalled := Event()).wait
        first = boot()
        wait_for(lambda: remote.read("progress") == b"10 ok", first)
        first.lose_power()
        stalled.set()
        assert (state_of(aws, name), set(site.asked)) == ("lost", {"a", "b"})

        site.asked.clear()
        site.refused = {"c"}
        aws(f"resume {name} --yes")
        assert boot().ended()[-1] == "-h now"
        assert (state_of(aws, name), set(site.asked)) == ("incomplete", {"b", "c"})
        assert re.search(r"lacks 1 dataset.*\n  c: .*403", aws("status").stdout)
        assert "lacks 1 dataset" in aws(f"pull {name} --out out").stdout

        site.asked.clear()
        site.refused = set()
        aws(f"resume {name} --yes --instance-type r7a.xlarge")
        boot().ended()
        assert (state_of(aws, name), set(site.asked)) == ("finished", {"c"})
        assert "lacks" not in aws("status").stdout + aws(f"pull {name} --out out").stdout
        bench("run --out here", *study)
    assert len(bench.scores()) == 30
    assert bench.scores().equals(bench.scores("here"))


@pytest.mark.parametrize(("versioning", "seconds"), [("Suspended", 15), ("Enabled", 300)])
def test_uploads_are_only_of_changes_and_rarer_where_each_is_kept(aws, bench, versioning, seconds):
    aws.s3.put_bucket_versioning(Bucket=aws.bucket, VersioningConfiguration={"Status": versioning})
    remote, run = aws.open(aws.launch("card_approval --algorithm naive_bayes"))
    uploader = Uploader(StudyMirror(remote, run.folder, bench.folder), run)
    aws.requests.clear()
    for log in ("booted", "booted", "booted and installed"):
        bench.write("boot.log", log)
        assert uploader.upload()
    assert [Path(each["Key"]).name for each in aws.calls("PutObject")] == ["progress", "log", "log"]
    assert uploader.seconds_between == seconds


@pytest.mark.simulation
def test_an_installed_plugin_and_data_that_only_this_machine_reaches_are_uploaded(
    aws, boot, bench, customers, monkeypatch
):
    bench.write("site/packaged/__init__.py", PACKAGED)
    bench.write("site/packaged-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: packaged\nVersion: 1\n")
    bench.write("site/packaged-1.dist-info/entry_points.txt", "[tierbench.algorithms]\npackaged = packaged\n")
    monkeypatch.syspath_prepend(bench.folder / "site")
    monkeypatch.setattr(plugins, "PROCESS_REGISTRY", deepcopy(plugins.PROCESS_REGISTRY))
    monkeypatch.setattr(plugins, "_load_installed", plugins._load_installed.__wrapped__)
    stored = {"Bucket": aws.bucket, "Key": "private/stored.csv"}
    aws.s3.put_object(**stored, Body=customers(seed=1).to_csv(index=False).encode())
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=bench.folder)) as intranet:
        Thread(target=intranet.serve_forever, daemon=True).start()
        sources = f"http://127.0.0.1:{intranet.server_port}/table.csv", f"s3://{aws.bucket}/{stored['Key']}"
        name = aws.launch("--target y --algorithm packaged --repeats 0 --jobs 1", *sources)
        intranet.shutdown()
    aws.s3.delete_object(**stored)

    boot(installs=True).ended()
    assert state_of(aws, name) == "finished", aws(f"logs {name}").stdout
    aws(f"pull {name} --out out")
    ended = bench.results()[["dataset", "algorithm", "status"]].to_numpy().tolist()
    assert ended == [["table", "packaged", "ok"], ["stored", "packaged", "ok"]]


@pytest.mark.simulation
def test_a_spot_notice_saves_what_has_finished(aws, boot, metadata):
    name = aws.launch(f"{STUDY} --algorithm prompt --spot")
    instance = boot(GATE="shut")

    def has_a_result():
        with suppress(tierbench.TierbenchError):
            return any(
                tierbench.load(each.parent).status["ok"] for each in instance.root.glob("opt/*/results/*/predictions")
            )

    wait_for(has_a_result, instance)
    metadata.notice.set()
    assert instance.ended()[-1] == "-h now"
    assert state_of(aws, name) == "interrupted"
    assert "taking this spot instance back" in aws(f"logs {name}").stdout
    assert "1 ok, 2 pending" in aws(f"pull {name}").stdout


def test_a_failed_install_terminates_and_leaves_its_log(aws, boot):
    name = aws.launch(STUDY)
    aws.open(name)[0].write("payload/requirements.txt", b"./wheels/absent-1-py3-none-any.whl")
    assert boot(installs=True).ended()[-1] == "-h now"
    assert state_of(aws, name) == "failed"
    assert "No such file" in aws(f"logs {name}").stdout
    assert "no results yet" in aws(f"pull {name}", status=2).stderr


@pytest.mark.simulation
def test_a_full_disk_terminates_and_leaves_its_log(aws, boot):
    name = aws.launch(STUDY)
    assert boot(GATE="full").ended()[-1] == "-h now"
    assert state_of(aws, name) == "failed"
    assert "No space left" in aws(f"logs {name}").stdout


@pytest.mark.simulation
def test_the_deadline_ends_whatever_is_running(aws, boot):
    name = aws.launch(f"{STUDY} --max-hours 1")
    # bash counts its age from this, which leaves ten seconds for a study that never ends.
    assert boot(GATE="shut", SECONDS=str(57 * 60 - 10)).ended() == ["-h +60", "-h now"]
    assert state_of(aws, name) == "deadline"
    assert aws(f"logs {name}").stdout.endswith(": deadline\n")
