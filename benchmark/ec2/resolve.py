"""Whether the payload's libraries exist for the instance's platform."""

import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from tierbench.ec2.checklist import NotCheckedError
from tierbench.ec2.install import compiled_libraries, is_environment_file
from tierbench.errors import TierbenchError

# Amazon Linux 2023 has glibc 2.34.
PLATFORMS = {"x86_64": "x86_64-manylinux_2_34", "arm64": "aarch64-manylinux_2_34"}
TIMEOUT_SECONDS = 300
NO_SOLUTION = re.compile(r"No solution found.*?Because (.*?)(, we can conclude|\.( |$)|$)")


def check_resolves(files: Mapping[str, bytes], python: str, architecture: str) -> None:
    """Resolve the requirements with uv. pip would judge their markers by this machine's platform."""
    if not (uv := shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")):
        raise NotCheckedError("it needs uv: pip install uv")
    command = [
        *(uv, "pip", "compile", "requirements.txt", "--constraint=constraints.txt", "--quiet", "--color=never"),
        *(f"--python={sys.executable}", f"--python-version={python.removeprefix('python')}"),
        *(f"--python-platform={PLATFORMS[architecture]}", "--no-config"),
        *(f"--only-binary={name}" for name in sorted(compiled_libraries())),
    ]
    with TemporaryDirectory() as folder:
        Path(folder, "wheels").mkdir()
        for name in filter(is_environment_file, files):
            Path(folder, "wheels" * ("/" in name), Path(name).name).write_bytes(files[name])
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise NotCheckedError(f"the package index took over {TIMEOUT_SECONDS} s") from None
    said = " ".join(done.stderr.split())
    if found := NO_SOLUTION.search(said):
        raise TierbenchError(
            f"The instance could not install its libraries for Linux on {architecture}: {found[1]}. "
            "Install versions here that exist for it and launch again, or choose another --instance-type."
        )
    if done.returncode:
        # uv's own message may quote an index's address, with its password.
        raise NotCheckedError("uv could not read the package index")
