"""Installs a Jupyter kernel that runs an environment's Python under the library.

Choose it in the notebook's kernel menu. cuheadroom's messages then appear in the cell's output, and
`import cuheadroom` works there. The environment needs ipykernel; Jupyter itself may be elsewhere.
Settings given as options, as for `cuheadroom run`, apply whenever the kernel starts.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import Error, environment, layout, run
from .escapes import printable, say

NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")  # what Jupyter accepts, and finds again
UNTELLING = {"venv", ".venv", "env", ".env"}  # such an environment is known by its project's name

# Run by the kernel's Python. Its start-up files may print too, so the answer is the last line.
ASK = """
import json
from ipykernel.kernelspec import RESOURCES, get_kernel_dict
print("\\n" + json.dumps([get_kernel_dict(), str(RESOURCES)]))
"""
# Python runs the kernel's directory, and so can import the two packages that are linked into it.
MAIN = """\
import runpy

runpy.run_module("ipykernel_launcher", run_name="__main__", alter_sys=True)
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--remove] [--python PATH] [--name NAME] [--prefix DIR] [OPTION...]"
    parser.add_argument("--remove", action="store_true", help="remove the kernel instead")
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the kernel's Python, or its environment's directory. Default: the active "
        "environment, or else the Python that runs cuheadroom.",
    )
    parser.add_argument("--name", help="Default: cuheadroom- and the environment's name.")
    parser.add_argument(
        "--prefix", metavar="DIR", help="install under DIR/share/jupyter, and not for you alone"
    )
    run.add_settings(parser)


def find_python(given: str | None) -> Path:
    """Links are not followed: a venv's Python is one."""
    path = given or environment.active() or sys.executable
    if os.path.isdir(path):
        return Path(os.path.abspath(path), "bin/python")
    return Path(os.path.abspath(shutil.which(path) or path))


def label_of(python: Path) -> str:
    prefix = python.parent.parent
    if not (environment.is_venv(prefix) or environment.is_conda(prefix)):
        return python.name
    return prefix.parent.name if prefix.name in UNTELLING else prefix.name


def kernels_directory(prefix: str | None) -> Path:
    if prefix:
        return Path(os.path.abspath(prefix), "share/jupyter/kernels")
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(os.path.abspath(os.environ.get("JUPYTER_DATA_DIR") or f"{data}/jupyter"), "kernels")


def check_is_ours(directory: Path, python: Path | None) -> None:
    """With `python`, the kernel must also be for that Python's environment."""
    try:
        theirs = Path(
            json.loads((directory / "kernel.json").read_bytes())["metadata"]["cuheadroom"]
        )
    except (OSError, ValueError, LookupError, TypeError):
        raise Error(
            f"{directory} is not a kernel of cuheadroom's, so it stays. Give another --name."
        ) from None
    if python and theirs.parent != python.parent:
        raise Error(f"the kernel {directory.name} is for {theirs}, so it stays. Give a --name.")


def ask_ipykernel(python: Path) -> tuple[dict[str, Any], str]:
    """The kernel that ipykernel itself would install, and the directory of its logos."""
    try:
        result = subprocess.run(
            [python, "-c", ASK], cwd="/", stdin=subprocess.DEVNULL, capture_output=True
        )
        spec, logos = json.loads(result.stdout.splitlines()[-1])
    except OSError as error:
        raise Error(
            f"cannot run {python}: {error.strerror}. Name a Python with --python."
        ) from None
    except (ValueError, IndexError):
        lines = result.stderr.decode(errors="replace").strip().splitlines() or ["no answer"]
        raise Error(
            f"{python} cannot import ipykernel ({lines[-1]}). "
            f"Install it: {shlex.quote(str(python))} -m pip install ipykernel"
        ) from None
    return spec, logos


def command(python: Path, directory: Path, variables: dict[str, str]) -> list[str]:
    """`run` adds to the LD_PRELOAD that Jupyter has, where the kernel's `env` could only set it."""
    cuheadroom = [sys.executable, os.path.abspath(sys.argv[0])]
    kernel = [str(python), str(directory), "-f", "{connection_file}", "--ext=cuheadroom"]
    return [*cuheadroom, "run", *run.options_for(variables), "--", *kernel]


def install(directory: Path, python: Path, label: str, variables: dict[str, str]) -> str:
    """Returns the name in Jupyter's menu. An earlier kernel stays until the new one is whole."""
    run.check_options(variables)
    run.warn_of_void_options(variables, run.configuration_in({**os.environ, **variables}))
    layout.library()
    spec, logos = ask_ipykernel(python)
    spec["argv"] = command(python, directory, variables)
    spec["display_name"] = title = f"Python ({printable(label)}, cuheadroom)"
    spec.setdefault("metadata", {})["cuheadroom"] = str(python)

    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cuheadroom-", dir=directory.parent) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        for logo in Path(logos).glob("logo-*"):
            shutil.copyfile(logo, draft / logo.name)
        (draft / "cuheadroom").symlink_to(layout.module())
        (draft / "cuheadroom_cli").symlink_to(layout.PACKAGE)
        (draft / "__main__.py").write_text(MAIN)
        (draft / "kernel.json").write_text(json.dumps(spec, indent=1) + "\n")
        if directory.exists():
            directory.rename(Path(scratch, "old"))
        draft.rename(directory)
    return title


def main(arguments: argparse.Namespace) -> int:
    python = find_python(arguments.python)
    label = arguments.name or label_of(python)
    name = (arguments.name or re.sub(r"[^a-zA-Z0-9._-]+", "-", f"cuheadroom-{label}")).lower()
    if not NAME.fullmatch(name):
        raise Error(
            f"--name {name} will not do: Jupyter takes letters and digits, and after the first of "
            "them also `.`, `_` and `-`.",
            status=2,
        )
    directory = kernels_directory(arguments.prefix) / name
    if directory.exists():
        check_is_ours(directory, None if arguments.name else python)

    where = printable(str(directory))
    if not arguments.remove:
        title = install(directory, python, label, arguments.variables)
        say(f'Installed the kernel {where}.\nIn Jupyter, reload the page and choose "{title}".')
    elif directory.exists():
        shutil.rmtree(directory)
        say(f"Removed the kernel {where}.")
    else:
        raise Error(f"there is no kernel at {directory}. `jupyter kernelspec list` names them all.")
    return 0
