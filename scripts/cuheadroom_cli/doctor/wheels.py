"""The pip command for wheels that are missing, damaged, or do not belong together."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from .loading import Client, Fault, soname_of
from .probe import families
from .probe.families import Family
from .python import Package, Python, canonical

REQUIREMENT = re.compile(r"(?P<name>[\w.-]+)[^=;]*(==\s*(?P<pin>[\w.]+(?![\w.*])))?")
EXTRA = re.compile(r"extra\s*==\s*['\"](?P<name>[\w.-]+)")

# From CUDA 13, the toolkit's wheels have no -cu13 in their names. cuDNN's and NCCL's do.
FIRST_WITHOUT_SUFFIX = 13


class Remedy(NamedTuple):
    reason: str
    command: str


class Need(NamedTuple):
    """A framework's requirement on one of NVIDIA's wheels."""

    framework: Package
    wheel: str
    pin: str | None
    extra: str | None

    def reinstall(self) -> str:
        """Asked for what is there already, pip puts right all that it requires."""
        extra = f"[{self.extra}]" if self.extra else ""
        return f"{self.framework.name}{extra}=={self.framework.version}"


def needs(python: Python) -> Iterator[Need]:
    for package in python.packages.values():
        for line in package.requirements:
            match, extra = REQUIREMENT.match(line), EXTRA.search(line)
            if match and not package.name.startswith("nvidia-"):
                yield Need(package, canonical(match["name"]), match["pin"], extra and extra["name"])


def pip_install(python: Python, *words: str) -> str:
    if python.has_pip:
        return shlex.join([python.executable, "-m", "pip", "install", *words])
    if shutil.which("uv"):
        return shlex.join(["uv", "pip", "install", "--python", python.executable, *words])
    return shlex.join(["pip", "--python", python.executable, "install", *words])


def wheel_name(family: Family, cuda: int) -> str:
    bare = family.by_cuda and cuda >= FIRST_WITHOUT_SUFFIX
    return f"nvidia-{family.wheel}" + ("" if bare else f"-cu{cuda}")


def same_major(name: str, soname: str) -> str:
    """A wheel's major version is that of its soname."""
    return f"{name}=={soname.partition('.so.')[2].split('.')[0]}.*"


def reinstall(package: Package, python: Python) -> Remedy:
    command = pip_install(
        python, "--force-reinstall", "--no-deps", f"{package.name}=={package.version}"
    )
    return Remedy(f"{package.name} is damaged, or another wheel has written over it.", command)


def for_missing(client: Client, soname: str, python: Python) -> Remedy | None:
    family = families.of_file(soname)
    if not family or python.in_wheels(soname):
        return None
    majors = [
        cuda
        for cuda in families.CUDA_MAJORS
        if soname in family.sonames(cuda) or families.is_part(soname)
    ]
    names = [wheel_name(family, cuda) for cuda in majors]
    for name in names:
        package = python.packages.get(name)
        if package and same_major(name, soname) == f"{name}=={package.version.split('.')[0]}.*":
            return reinstall(package, python)
    lacking = f"No wheel here has {soname}."
    asking = [need for need in needs(python) if need.wheel in names]
    if asking and client.is_framework:
        need = min(asking, key=lambda need: need.extra is not None)
        return Remedy(lacking, pip_install(python, need.reinstall()))

    # Two releases of CUDA may share a soname, but packages are named like cupy-cuda12x.
    in_use = {int(n) for name in python.packages for n in re.findall(r"cu(?:da)?(\d\d)", name)}
    cuda = next((major for major in majors if major in in_use), next(iter(majors), None))
    if not cuda:
        return None
    wanted = [same_major(wheel_name(family, cuda), soname)]
    if client.is_framework and family.by_cuda:  # it names only the first that it lacks
        toolkit = [other for other in families.ALL if other.by_cuda]
        pairs = [(o, o.sonames(cuda)) for o in toolkit]
        wanted = [same_major(wheel_name(o, cuda), s[0]) for o, s in pairs if len(s) == 1]
    return Remedy(lacking, pip_install(python, *dict.fromkeys(wanted)))


def for_mismatch(fault: Fault, provider: Package, python: Python) -> Remedy:
    pair = {package.name: package for package in (python.owner(fault.culprit), provider) if package}
    for need in needs(python):
        package = pair.get(need.wheel)
        if package and need.pin and need.pin != package.version and not need.extra:
            reason = (
                f"{need.framework.name} {need.framework.version} was built for {package.name} "
                f"{need.pin}, and {package.version} is installed."
            )
            return Remedy(reason, pip_install(python, need.reinstall()))
    # Within a major version, a newer library has all that an older one had.
    newest = same_major(provider.name, soname_of(fault.provider))
    reason = f"{provider.name} {provider.version} is too old for the libraries that use it."
    return Remedy(reason, pip_install(python, "--upgrade", newest))


def remedy(client: Client, fault: Fault, python: Python) -> Remedy | None:
    if fault.missing:
        return for_missing(client, fault.missing, python) if client.expects_wheels else None
    culprit, provider = python.owner(fault.culprit), python.owner(fault.provider)
    if provider and provider != culprit and provider.name.startswith("nvidia-"):
        return for_mismatch(fault, provider, python)
    if culprit and (provider or not fault.provider):
        return reinstall(provider or culprit, python)
    return None
