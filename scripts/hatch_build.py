"""Puts the library and cuheadroom-ctl into the wheel, beside the command's modules, and the
cluster files where `make install` puts them.

For `pip install` it runs make. `make wheel` names its portable build in WHEEL_BINARIES instead.
"""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BINARIES = ("libcuheadroom.so", "cuheadroom-ctl")
CLUSTER_SOURCES = "scripts/cluster"


def make(root: str, build: str) -> None:
    if sys.platform != "linux":
        sys.exit("cuheadroom: it runs on Linux only")
    if not shutil.which("make"):
        sys.exit("cuheadroom: building needs make and gcc. Install them, or install a wheel.")
    # A make that runs pip would otherwise pass its own variables and job slots to this one.
    inherited = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    command = ["make", "all", f"BUILD={build}", f"PYTHON={sys.executable}"]
    if subprocess.run(command, cwd=root, env=environment).returncode != 0:
        sys.exit("cuheadroom: the build failed, for the reason above")


def cluster_files(root: str, directory: str) -> dict[str, str]:
    """Each one's place under the prefix, by its source. They look for the library in its lib/."""
    names = {name: name for name in os.listdir(os.path.join(root, CLUSTER_SOURCES))}
    del names["install.mk"]
    names["modulefile.in"] = "modulefiles/cuheadroom"
    files = {f"{CLUSTER_SOURCES}/{name}": f"share/cuheadroom/{to}" for name, to in names.items()}
    return {**files, os.path.join(directory, "libcuheadroom.so"): "lib/libcuheadroom.so"}


class MakeHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        directory = os.environ.get("WHEEL_BINARIES")
        if not directory:
            # In a checkout, the command looks in build/.
            directory = "build" if version == "editable" else "build/pip"
            make(self.root, directory)
        build_data["shared_scripts"][os.path.join(directory, "cuheadroom-ctl")] = "cuheadroom"
        if version == "editable":
            return

        for name in BINARIES:
            build_data["force_include"][os.path.join(directory, name)] = f"cuheadroom_cli/{name}"
        build_data["shared_data"].update(cluster_files(self.root, directory))
        # Nothing is linked to Python, so one wheel serves every version.
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
        build_data["pure_python"] = False
