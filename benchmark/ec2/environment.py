"""What an instance installs: this very tierbench, what its plugins need, and the versions that are installed here."""

import sys
from collections.abc import Iterable
from importlib.metadata import distribution, distributions, entry_points, packages_distributions

from tierbench.algorithms.plugins import ENTRY_POINTS
from tierbench.ec2.wheels import is_pure, wheel_of

# An editable install may keep each of these in a folder of its own.
OWN_PACKAGES = ("tierbench", "tierbench.algorithms", "tierbench.analysis", "tierbench.datasets")
# The instance may need the other build of these than this machine has.
TWINS = ("tensorflow", "xgboost")


def environment_files(libraries: Iterable[str]) -> dict[str, bytes]:
    """Wheels, requirements.txt and constraints.txt. `libraries` are the modules that the plugin files import."""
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
    packed = {name for name in private if is_pure(distribution(name))}
    wheels = dict(
        wheel_of(distribution(name), modules[name] | {each for each, names in providers.items() if name in names})
        for name in packed
    )
    named = [name for name in modules if name not in packed and name.removesuffix("-cpu") not in TWINS]
    return {
        **{f"wheels/{name}": content for name, content in wheels.items()},
        "requirements.txt": _lines(["boto3", *named, *(f"./wheels/{name}" for name in wheels)]),
        "constraints.txt": _lines(f"{name}=={version}" for name, version in _versions().items() if name not in packed),
    }


def _versions() -> dict[str, str]:
    # The first on the path is the one that gets imported. No index has a local build, such as 2.1+cpu.
    found = (each.metadata for each in reversed(list(distributions())))
    versions = {each["Name"]: each["Version"].partition("+")[0] for each in found if "Name" in each}
    for twin in TWINS:
        if version := versions.get(twin) or versions.get(f"{twin}-cpu"):
            versions |= {twin: version, f"{twin}-cpu": version}
    return versions


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in sorted(lines)).encode()
