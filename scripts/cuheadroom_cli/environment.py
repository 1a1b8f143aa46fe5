"""Finds the virtual environment or conda environment that a person means."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def is_venv(prefix: Path) -> bool:
    return (prefix / "pyvenv.cfg").is_file()


def is_conda(prefix: Path) -> bool:
    return (prefix / "conda-meta").is_dir()


def active() -> Path | None:
    """A venv is usually activated on top of conda's base, so it comes first."""
    prefix = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return Path(prefix) if prefix else None


def current() -> Path:
    """The active one, or else the prefix of the Python that runs this, which may be neither."""
    return active() or Path(sys.prefix)
