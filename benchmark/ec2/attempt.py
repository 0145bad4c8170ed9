"""The study's own process on an instance: what `bench run` does, and a file that names the datasets it left out."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from tierbench.ec2.bucket import LEFT_OUT
from tierbench.errors import TierbenchError, user_errors
from tierbench.runner.progress import RunDisplay
from tierbench.runner.runner import run_study
from tierbench.study.command import parse_request
from tierbench.study.folder import SETTINGS


class _RecordingDisplay(RunDisplay):
    def leave_out(self, name: str, cause: str) -> None:
        super().leave_out(name, cause)
        # The agent may read the file at any moment.
        (partial := Path(f".{LEFT_OUT}")).write_text(json.dumps(self.left_out))
        partial.replace(LEFT_OUT)


def run_attempt(folder: str, *flags: str) -> None:
    """Run the payload's study. Each flag is a switch of `bench run`, or gives a number, as in --jobs=2."""
    parts = (flag.removeprefix("--").partition("=") for flag in flags)
    options = {name.replace("-", "_"): int(number) if number else True for name, _, number in parts}
    request = parse_request((), {"study": SETTINGS, "out": folder, **options})
    # A study file that equals the folder's would ask only for the planned jobs, which omit a lost dataset's.
    run_study(replace(request, options=replace(request.options, study=None)), _RecordingDisplay())


if __name__ == "__main__":
    try:
        with user_errors():
            run_attempt(*sys.argv[1:])
    except TierbenchError as error:
        sys.exit(f"Error: {error}")
