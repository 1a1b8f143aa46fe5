"""Asks the cuheadroom library, which is preloaded into this process, about its GPU memory.

    >>> import cuheadroom
    >>> cuheadroom.status()             # is it active here, and if not, how to get it
    >>> cuheadroom.figures()[0].free    # bytes that are free on GPU 0
    >>> cuheadroom.report()             # a notebook shows this as a picture

Importing this module loads no library, starts no CUDA and prints nothing. It cannot turn the
library on, since that must be preloaded when the process starts.
"""

from __future__ import annotations

import json
from typing import Any

from cuheadroom_cli import __version__

from . import _library, _notebook
from ._figures import ByCard, Figures, figures_of
from ._library import InactiveError, Status
from ._report import Report

__all__ = [
    "Figures",
    "InactiveError",
    "Report",
    "Status",
    "__version__",
    "figures",
    "is_active",
    "load_ipython_extension",
    "record",
    "report",
    "status",
]


def status() -> Status:
    """Whether the library is active in this process, with a sentence that says how to get it."""
    return _library.status()


def is_active() -> bool:
    """Whether the library is loaded into this process, and is not turned off."""
    return status().active


def figures() -> dict[int, Figures]:
    """Measures each card that this process has used, and gives its figures by its CUDA ordinal.

    The result is empty until the process uses a card. During a CUDA graph capture nothing is
    measured, and the figures are the last that were.

    Raises InactiveError if the library is not active.
    """
    cards = json.loads(_library.report())["cards"]
    return ByCard({card["ordinal"]: figures_of(card) for card in cards})


def record() -> None:
    """Keeps a timeline for `report` from now on. Without the library it does nothing.

    The library then measures each card, and asks PyTorch and CuPy about their caches, every 2 s.
    It does so from the start with CUHEADROOM_REPORT, and in the kernel of `cuheadroom kernel`.
    """
    _library.record()


def report() -> Report:
    """Where this process's GPU memory has gone, up to now.

    If no timeline was being kept, it begins here: see `record`.

    Raises InactiveError if the library is not active.
    """
    record()
    document = json.loads(_library.report())
    _notebook.name_cells(document)
    return Report(document)


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext cuheadroom`: records, and keeps each message with the cell that caused it."""
    record()
    _notebook.attach(shell)
