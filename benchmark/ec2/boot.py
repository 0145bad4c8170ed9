"""The script that an instance runs as it boots."""

import shlex
from pathlib import Path

from jinja2 import StrictUndefined, Template

from tierbench.ec2.runs import INTERRUPTED, Run

TEMPLATE = Path(__file__).parent / "templates" / "boot.sh.jinja"


def boot_script(run: Run, remote: str) -> str:
    """Anyone who may describe the instance can read this. The study and all of the user's text stay in S3."""
    template = Template(
        TEMPLATE.read_text(encoding="utf-8"),
        undefined=StrictUndefined,
        finalize=lambda value: shlex.quote(str(value)),
        keep_trailing_newline=True,
    )
    script: str = template.render(
        remote=remote,
        attempt=run.attempt,
        python=run.python,
        minutes=run.minutes,
        region=run.region,
        interrupted=INTERRUPTED,
    )
    return script
