"""The preloaded library's side of the module: see shim/requests/inquiry.h."""

from __future__ import annotations

import ctypes
import os
from dataclasses import dataclass

from cuheadroom_cli.layout import LIBRARY_NAME

HOW = (
    "Start Python with `cuheadroom run -- python ...`. For Jupyter, run `cuheadroom kernel` and "
    "switch to the kernel that it installs. For a whole environment, run `cuheadroom enable`."
)
MESSAGES = {
    "active": "cuheadroom is active in this process.",
    "observing": (
        "cuheadroom is active in this process, but only observes: with CUHEADROOM_OBSERVE it "
        "explains failures and cures none."
    ),
    "absent": f"cuheadroom is not loaded into this process. {HOW}",
    "late": (
        "cuheadroom is not loaded into this process, though LD_PRELOAD names it. That variable "
        f"must be set, to a file that exists, before the process starts. {HOW}"
    ),
    "other": (
        "The cuheadroom library in this process is too old to answer this module, or was not "
        f"preloaded. {HOW}"
    ),
    "disabled": (
        "cuheadroom is loaded into this process, but it is turned off. `cuheadroom config` shows "
        "whether DISABLE is set, and `cuheadroom doctor` whether another copy is preloaded."
    ),
    "forked": (
        "cuheadroom is not active in this process, which was forked from one that had used CUDA. "
        'CUDA does not work here either. Use multiprocessing\'s "spawn" start method.'
    ),
}


@dataclass(frozen=True, repr=False)
class Status:
    """True if the library is active. It is displayed as its message."""

    active: bool
    message: str
    """For people: whether it is active, and if it is not, why and what to do."""

    def __bool__(self) -> bool:
        return self.active

    def __repr__(self) -> str:
        return self.message


class InactiveError(RuntimeError):
    """The library is not active in this process. The message says how to get it."""


def is_present() -> bool:
    return hasattr(ctypes.CDLL(None), "cuheadroom_state")


def state() -> str:
    if is_present():
        # With the GIL, so that no thread of Python's changes the environment meanwhile.
        ask = ctypes.PYFUNCTYPE(ctypes.c_char_p)(("cuheadroom_state", ctypes.CDLL(None)))
        return str(ask(), "ascii")
    try:
        ctypes.CDLL(LIBRARY_NAME, os.RTLD_NOLOAD)
    except OSError:
        return "late" if LIBRARY_NAME in os.environ.get("LD_PRELOAD", "") else "absent"
    return "other"


def status() -> Status:
    now = state()
    return Status(now in ("active", "observing"), MESSAGES[now])


def record() -> None:
    if is_present():
        ctypes.CDLL(None).cuheadroom_record()


def explain() -> None:
    if is_present():
        ctypes.CDLL(None).cuheadroom_explain()


def report() -> bytes:
    now = status()
    if not now:
        raise InactiveError(now.message)
    library = ctypes.CDLL(None)
    library.cuheadroom_report.restype = ctypes.POINTER(ctypes.c_char)
    text = library.cuheadroom_report()
    if not text:
        raise MemoryError("cuheadroom has no memory for its report")
    try:
        return ctypes.string_at(text)
    finally:
        library.cuheadroom_release(text)
