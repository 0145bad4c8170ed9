"""What the boot script starts on the instance: the study, with its results copied to S3 as they come."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Event

import requests

from tierbench.ec2.aws import aws_errors
from tierbench.ec2.bucket import INCOMPLETE, INTERRUPTED, LEFT_OUT, PROGRESS, Ec2Run, RunFolder
from tierbench.ec2.kaggle import stored_credentials
from tierbench.ec2.payload import INPUTS
from tierbench.ec2.sync import StudyMirror
from tierbench.errors import TierbenchError, user_errors
from tierbench.study.study import Study

METADATA_SERVICE = "http://169.254.169.254"
METADATA_TIMEOUT_SECONDS = 2

POLL_SECONDS = 5
# A bucket with versioning keeps, and bills, every upload.
SECONDS_BETWEEN_UPLOADS, SECONDS_BETWEEN_KEPT_UPLOADS = 15, 300
FINAL_TRIES = 3
LOG = Path("boot.log")


def has_spot_notice() -> bool:
    """Ask the metadata service, with IMDSv2, for a spot notice. boto3's two variables redirect it or turn it off."""
    address = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT", "").rstrip("/")
    if not address and os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        return False
    latest = f"{address or METADATA_SERVICE}/latest"
    with suppress(requests.RequestException), requests.Session() as session:
        session.trust_env = False  # A proxy must not answer for the instance.
        lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
        token = session.put(f"{latest}/api/token", headers=lifetime, timeout=METADATA_TIMEOUT_SECONDS)
        token.raise_for_status()
        headers = {"X-aws-ec2-metadata-token": token.text}
        notice = f"{latest}/meta-data/spot/instance-action"
        return session.get(notice, headers=headers, timeout=METADATA_TIMEOUT_SECONDS).ok
    return False


class Uploader:
    """Copies to S3 whatever has changed of an attempt's results, its progress and its log."""

    def __init__(self, mirror: StudyMirror, run: Ec2Run) -> None:
        self.mirror, self.run = mirror, run
        self.seconds_between = SECONDS_BETWEEN_UPLOADS
        self._sent: dict[str, bytes] = {}

    def upload(self) -> bool:
        """Upload, and return whether that worked. The next upload makes up for a failure."""
        try:
            with user_errors(), aws_errors():
                files = {PROGRESS: _progress(self.mirror.folder).encode()}
                self.mirror.update()
                files[self.run.attempt_file("log")] = LOG.read_bytes()
                if Path(LEFT_OUT).exists():
                    files[self.run.attempt_file(LEFT_OUT)] = Path(LEFT_OUT).read_bytes()
                for name, content in files.items():
                    if content != self._sent.get(name) and self.mirror.run_folder.write(name, content):
                        self.seconds_between = SECONDS_BETWEEN_KEPT_UPLOADS
                    self._sent[name] = content
        except (TierbenchError, sqlite3.Error) as error:
            _say(f"An upload failed. {error}")
            return False
        return True


def supervise(run_folder: RunFolder, run: Ec2Run) -> int:
    """Run the study from the payload's folder while uploading its results, and return the exit status."""
    folder = run.folder
    mirror = StudyMirror(run_folder, folder, Path(INPUTS).resolve())
    mirror.restore()
    uploader = Uploader(mirror, run)
    # The attempt has finished if it has written a report.
    report = folder / "report.html"
    interrupted = Event()
    signal.signal(signal.SIGTERM, lambda *_: interrupted.set())
    credentials = stored_credentials(run_folder.region) if run.needs_kaggle else {}
    study = subprocess.Popen(
        [sys.executable, "-m", "tierbench.ec2.attempt", folder, *run.options],
        env=os.environ | credentials | {"TQDM_DISABLE": "1"},  # A download's progress bar would swell the log.
    )
    try:
        _watch(study, uploader, run, interrupted)
    finally:
        study.kill()
        study.wait()
        saved = any(uploader.upload() for _ in range(FINAL_TRIES))
    if saved and report.exists() and study.returncode == 0:
        return INCOMPLETE if Path(LEFT_OUT).exists() else 0
    return INTERRUPTED if interrupted.is_set() else 1


def _watch(study: subprocess.Popen[bytes], uploader: Uploader, run: Ec2Run, interrupted: Event) -> None:
    due = 0.0
    while study.poll() is None and not interrupted.is_set():
        if run.spot and has_spot_notice():
            _say("EC2 is taking this spot instance back.")
            interrupted.set()
            return
        if (now := time.monotonic()) > due:
            uploader.upload()
            due = now + uploader.seconds_between
        with suppress(subprocess.TimeoutExpired):
            study.wait(POLL_SECONDS)


def _progress(folder: Path) -> str:
    with suppress(TierbenchError):
        return Study(folder).describe_status()
    return "reading the data"


def _say(message: str) -> None:
    with suppress(OSError):  # The disk may be full.
        print(message, flush=True)


if __name__ == "__main__":
    bucket, _, name = sys.argv[1].removeprefix("s3://").split("/")
    run_folder = RunFolder(bucket, name, os.environ["AWS_DEFAULT_REGION"])
    sys.exit(supervise(run_folder, ec2_run) if (ec2_run := run_folder.run()) else f"{run_folder} has no run.")
