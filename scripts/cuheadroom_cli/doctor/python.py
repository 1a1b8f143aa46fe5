"""The Python environment that a job would run in: its frameworks, and NVIDIA's wheels."""

from __future__ import annotations

import glob
import os
import re
import sys
from functools import cached_property
from importlib import metadata
from typing import NamedTuple

from .. import Error
from . import child
from .probe import families

# Where NVIDIA's and PyTorch's wheels keep libraries.
WHEEL_DIRECTORIES = ("nvidia/*/lib", "torch/lib")


class Package(NamedTuple):
    name: str
    version: str
    requirements: list[str]


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Python:
    def __init__(self, given: str | None) -> None:
        """`given` is an interpreter, or the directory of a venv or a conda environment."""
        self.command = sys.executable if given is None else given
        if os.path.isdir(self.command):
            self.command = os.path.join(self.command, "bin/python")
        try:
            facts, trouble, *_ = child.ask(["python"], child.environment(shim=False), self.command)
        except OSError as error:
            facts, trouble = {}, error.strerror or str(error)
        if trouble and given is not None:
            raise Error(
                f"--python needs Python 3.8 or later, or its environment's directory. "
                f"'{self.command}' gave: {trouble}",
                status=2,
            )
        self.trouble = trouble
        self.executable: str = facts.get("executable") or self.command
        self.path: list[str] = facts.get("path", [])
        self.frameworks: list[str] = facts.get("frameworks", [])
        self.has_pip: bool = facts.get("has_pip", True)
        # By real path, which is how the loader's choices are known. uv and Nix install links.
        self.wheel_files = {
            os.path.realpath(path): path
            for root in self.path
            for directory in WHEEL_DIRECTORIES
            for path in sorted(glob.glob(os.path.join(glob.escape(root), directory, "lib*.so.*")))
            if families.of_file(path)
        }

    def in_wheels(self, soname: str) -> str | None:
        return next((p for p in self.wheel_files.values() if os.path.basename(p) == soname), None)

    @cached_property
    def _distributions(self) -> dict[str, metadata.Distribution]:
        found = reversed(list(metadata.distributions(path=self.path)))  # the first on the path wins
        return {
            canonical(d.metadata["Name"]): d for d in found if d.metadata and "Name" in d.metadata
        }

    @cached_property
    def packages(self) -> dict[str, Package]:
        return {n: Package(n, d.version, d.requires or []) for n, d in self._distributions.items()}

    def owner(self, real_path: str) -> Package | None:
        """The package that installed one of `wheel_files`."""
        path = self.wheel_files.get(real_path)
        for name, distribution in self._distributions.items():
            if path and (name.startswith("nvidia-") or name == "torch"):
                relative = os.path.relpath(path, str(distribution.locate_file("")))
                if f"\n{relative}," in "\n" + (distribution.read_text("RECORD") or ""):
                    return self.packages[name]
        return None
