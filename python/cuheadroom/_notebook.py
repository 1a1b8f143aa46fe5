"""What the module does for IPython, which it never imports itself."""

from __future__ import annotations

import array
import fcntl
import os
import stat
import sys
import termios
import time
from typing import Any

from . import _library

STDERR = 2
PAUSE_SECONDS = 0.02
MOST_PAUSES = 50


def is_stderr_unread() -> bool:
    unread = array.array("i", [0])
    if stat.S_ISFIFO(os.fstat(STDERR).st_mode):
        fcntl.ioctl(STDERR, termios.FIONREAD, unread)
    return unread[0] > 0


def after_cell(result: Any) -> None:
    """Has a cell that failed show its explanation before the next cell starts."""
    if result is None or result.success:
        return
    _library.explain()
    # A thread of ipykernel's copies descriptor 2 from a pipe to the running cell, and needs a turn.
    for _ in range(MOST_PAUSES):
        was_unread = is_stderr_unread()
        time.sleep(PAUSE_SECONDS)
        if not was_unread:
            break


def attach(shell: Any) -> None:
    shell.events.register("post_run_cell", after_cell)


def name_cells(document: dict[str, Any]) -> None:
    """Has stacks say "In[3]" for a cell's temporary file, and leaves out the kernel's frames."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    name_of = shell and getattr(shell.compile, "format_code_name", None)  # not in IPython 7
    if not name_of:
        return
    for card in document["cards"]:
        cells = set()
        for index, frame in enumerate(card.get("frames", [])):
            name = name_of(frame["file"])
            if name:
                frame["file"] = name[1]
                cells.add(index)
        for holder in card.get("holders", []):
            stack = holder["stack"]
            del stack[: next((i for i, index in enumerate(stack) if index in cells), 0)]
