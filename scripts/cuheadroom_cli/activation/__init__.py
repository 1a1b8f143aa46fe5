"""What `enable` and `disable` do to an environment.

`venv` and `conda` each say what the environment's files must hold, to be enabled or not. `shells`
has the lines that go in them, and `files` makes the change.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from .. import Error, environment
from . import conda, files, venv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "environment",
        metavar="DIRECTORY",
        nargs="?",
        help="a venv or a conda environment. Default: the active one, or else the one that "
        "cuheadroom is installed in.",
    )


def find(given: str | None) -> Path:
    prefix = Path(os.path.abspath(environment.current() if given is None else given))
    if environment.is_venv(prefix) or environment.is_conda(prefix):
        return prefix
    if given is None and not environment.active():
        raise Error("no venv or conda environment is active. Activate one, or name its directory.")
    raise Error(
        f"{prefix} is not a venv or a conda environment: it has no pyvenv.cfg and no conda-meta. "
        "`conda env list` shows the directories of conda's."
    )


def switch(prefix: Path, library: str | None) -> bool:
    """Has activation preload `library`, or nothing. Says whether any file changed."""
    kind = venv if environment.is_venv(prefix) else conda
    return files.apply(kind.plan(prefix, library))
