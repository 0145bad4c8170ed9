"""What an instance installs: this copy of tierbench, what its plugins need, and the versions installed here."""

import io
import re
import sys
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib.metadata import Distribution, distribution, distributions, entry_points, packages_distributions
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from tierbench.algorithms.registry import ENTRY_POINTS

# An editable install may keep each of these in a folder of its own.
OWN_PACKAGES = ("tierbench", "tierbench.algorithms", "tierbench.analysis", "tierbench.datasets")
# The instance may need the other of these two builds than this machine has.
TENSORFLOW_BUILDS = ("tensorflow", "tensorflow-cpu")
WHEEL = b"Wheel-Version: 1.0\nGenerator: tierbench\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def environment_files(libraries: Iterable[str]) -> dict[str, bytes]:
    """Return wheels, requirements.txt and constraints.txt. `libraries` are the modules that the plugins import."""
    modules = {"tierbench": set(OWN_PACKAGES)}
    for point in entry_points(group=ENTRY_POINTS):
        if point.dist:
            modules.setdefault(point.dist.name, set()).add(point.module.partition(".")[0])
    # A package index may not have a plugin, nor what was installed from a folder or an address.
    private = set(modules)
    libraries = set(libraries) - {"tierbench", *sys.stdlib_module_names}
    providers = packages_distributions() if libraries or len(modules) > 1 else {}
    for module in libraries:
        for name in providers.get(module, ()):
            modules.setdefault(name, set())
            private |= {name} if distribution(name).read_text("direct_url.json") else set()
    packed = {name for name in private if _is_pure_python(distribution(name))}
    wheels = dict(
        _build_wheel(distribution(name), modules[name] | {each for each, names in providers.items() if name in names})
        for name in packed
    )
    named = [name for name in modules if name not in packed and name not in TENSORFLOW_BUILDS]
    return {
        **{f"wheels/{name}": content for name, content in wheels.items()},
        "requirements.txt": _lines(["boto3", *named, *(f"./wheels/{name}" for name in wheels)]),
        "constraints.txt": _lines(f"{name}=={version}" for name, version in _versions().items() if name not in packed),
    }


def is_environment_file(name: str) -> bool:
    return name in ("requirements.txt", "constraints.txt") or name.startswith("wheels/")


def compiled_libraries() -> set[str]:
    """Return the installed libraries that hold compiled code. The instance has no compiler, so they need wheels."""
    return {each.name for each in distributions() if not _is_pure_python(each)} | set(TENSORFLOW_BUILDS)


def _versions() -> dict[str, str]:
    # The first on the path is the one that gets imported. No index has a local build, such as 2.1+cpu.
    metadata = (each.metadata for each in reversed(list(distributions())))
    versions = {each["Name"]: each["Version"].partition("+")[0] for each in metadata if "Name" in each}
    installed = [versions[name] for name in TENSORFLOW_BUILDS if name in versions]
    return versions | {name: version for version in installed[:1] for name in TENSORFLOW_BUILDS}


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in sorted(lines)).encode()


def _is_pure_python(distribution: Distribution) -> bool:
    return "-none-any" in (distribution.read_text("WHEEL") or "-none-any")


def _build_wheel(distribution: Distribution, modules: Iterable[str]) -> tuple[str, bytes]:
    """Return a wheel's file name and content, which is the same for the same code."""
    stem = f"{re.sub(r'[-_.]+', '_', distribution.name).lower()}-{distribution.version}"
    metadata = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    files = {name: path.read_bytes() for module in modules for name, path in _files_of(module)} | {
        f"{stem}.dist-info/METADATA": metadata.encode(),
        f"{stem}.dist-info/entry_points.txt": (distribution.read_text("entry_points.txt") or "").encode(),
        f"{stem}.dist-info/WHEEL": WHEEL,
    }
    record = [f'"{name}",sha256={_digest(content)},{len(content)}\n' for name, content in sorted(files.items())]
    files[f"{stem}.dist-info/RECORD"] = "".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()
    stream = io.BytesIO()
    with ZipFile(stream, "w") as wheel:
        for name, content in sorted(files.items()):
            wheel.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", stream.getvalue()


def _files_of(module: str) -> Iterator[tuple[str, Path]]:
    if (spec := find_spec(module)) is None:
        return
    if spec.origin and spec.submodule_search_locations is None:
        yield Path(spec.origin).name, Path(spec.origin)
    for folder in map(Path, spec.submodule_search_locations or ()):
        for path in folder.rglob("*"):
            parts = path.relative_to(folder).parts
            if path.is_file() and not any(part == "__pycache__" or part.startswith(".") for part in parts):
                yield "/".join([*module.split("."), *parts]), path


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(sha256(content).digest()).decode().rstrip("=")
