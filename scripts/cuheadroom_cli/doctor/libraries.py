"""Which CUDA runtime, cuBLAS and cuDNN would load, and whether they suit the driver."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from . import child
from .finding import Finding, Status, cuda_version

# A family's name, and the versions in its sonames, newest first and one ahead of today's.
FAMILIES = {
    "cudart": ("runtime", ("14", "13", "12", "11.0", "10.2", "10.1", "10.0", "9.2", "9.0")),
    "cublas": ("cuBLAS", ("14", "13", "12", "11", "10", "10.0", "9.2", "9.0")),
    "cudnn": ("cuDNN", ("10", "9", "8", "7")),
}

# Where NVIDIA's and PyTorch's wheels keep libraries. Frameworks look there first.
WHEEL_DIRECTORIES = ("nvidia/*/lib", "torch/lib")


class Copy(NamedTuple):
    family: str
    soname: str
    path: str
    in_wheel: bool
    answer: child.Answer


def sonames(family: str) -> list[str]:
    return [f"lib{family}.so.{version}" for version in FAMILIES[family][1]]


def in_wheels(soname: str) -> list[str]:
    return sorted(
        path
        for root in filter(None, sys.path)
        for directory in WHEEL_DIRECTORIES
        for path in glob.glob(os.path.join(glob.escape(root), directory, soname))
    )


def find() -> list[Copy]:
    """Each copy in this Python's wheels, and each that the loader finds by name."""
    variables = child.environment(shim=False)
    everything = [soname for family in FAMILIES for soname in sonames(family)]
    present = child.ask(["present", *everything], variables).facts.get("present", [])
    copies: dict[str, Copy] = {}
    for family in FAMILIES:
        for soname in sonames(family):
            for name in in_wheels(soname) + ([soname] if soname in present else []):
                answer = child.ask([family, name], variables)
                path = answer.facts.get("path", name)
                copies.setdefault(path, Copy(family, soname, path, name != soname, answer))
    return list(copies.values())


def too_new(copy: Copy, driver_version: int | None) -> bool:
    """Within a major version, a newer library runs on an older driver."""
    built_for: int = copy.answer.facts.get("built_for", 0)
    return bool(driver_version and built_for // 1000 > driver_version // 1000)


def usable_runtime(copies: list[Copy], driver_version: int | None) -> str:
    for copy in copies:
        if copy.family == "cudart" and not (copy.answer.trouble or too_new(copy, driver_version)):
            return copy.path
    return ""


def version_of(copy: Copy) -> str:
    parts = copy.answer.facts.get("version")
    return ".".join(map(str, parts)) if parts and None not in parts else ""


def mismatches(copy: Copy, copies: list[Copy], driver_version: int | None) -> Iterator[str]:
    facts, trouble, _ = copy.answer
    if trouble:
        yield f"It does not work: {trouble}."
    if driver_version and too_new(copy, driver_version):
        yield (
            f"Mismatch: it is for CUDA {cuda_version(facts['built_for'])}, and the driver only for "
            f"{cuda_version(driver_version)}. Update the driver, or install a build for CUDA "
            f"{driver_version // 1000}."
        )
    home = os.path.dirname(copy.path)
    strays = [part for part in facts.get("parts", []) if os.path.dirname(part) != home]
    if strays or facts.get("parts_agree") is False:
        what = f"it loads {strays[0]}, from elsewhere" if strays else "its parts differ in version"
        yield f"Mismatch: {what}. Keep one cuDNN on the library path."
    for other in copies:
        rivals = other.soname == copy.soname and other.in_wheel and not copy.in_wheel
        if rivals and copy.family == "cudnn" and version_of(other) != version_of(copy):
            yield (
                f"Mismatch: this Python has {version_of(other)} under the same name, and a job "
                "could mix the two. If it fails in cuDNN, take this one off the library path."
            )


def findings(copies: list[Copy], driver_version: int | None) -> Iterator[Finding]:
    for family, (topic, _) in FAMILIES.items():
        found = [copy for copy in copies if copy.family == family]
        if not found:
            text = "none on the library path or in this Python's wheels; a job may bring its own"
            yield Finding(Status.NOTE, topic, text)
        for copy in found:
            text = f"{version_of(copy)} at {copy.path}" if version_of(copy) else copy.path
            problems = " ".join(mismatches(copy, copies, driver_version))
            if problems:
                yield Finding(Status.WARN, topic, f"{text}. {problems}")
            else:
                yield Finding(Status.OK, topic, text)
