"""What this process was given before Python changed it, which `run` passes on to the job.

The installed command notes it exactly; see shim/ctl/launch.h. Started as a Python script there are
no notes, and it is too late to know whether SIGPIPE and SIGXFSZ were ignored.
"""

from __future__ import annotations

import itertools
import os
import signal

SIGNALS, ENTRY = "_CUHEADROOM_SIGNALS", "_CUHEADROOM_ENTRY_"


def entries() -> list[str]:
    if SIGNALS in os.environ:
        names = (f"{ENTRY}{n}" for n in itertools.count())
        return [os.environ[name] for name in itertools.takewhile(os.environ.__contains__, names)]
    try:
        # Without what has been set since: in the C locale, Python sets LC_CTYPE.
        with open("/proc/self/environ", "rb") as file:
            return os.fsdecode(file.read()).split("\0")
    except OSError:
        return [f"{name}={value}" for name, value in os.environ.items()]


def environment() -> dict[str, str]:
    """As for getenv(), the first of a name counts, and an entry with no name does not."""
    variables: dict[str, str] = {}
    for name, equals, value in (entry.partition("=") for entry in entries()):
        if name and equals:
            variables.setdefault(name, value)
    return variables


def restore_signals() -> None:
    """Resetting SIGCHLD also discards one that our own children left pending."""
    if SIGNALS in os.environ:
        lists = os.environ[SIGNALS].split(";")
        ignored, blocked = ({int(n) for n in listed.split(",") if n} for listed in lists)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    else:
        ignored = {n for n in signal.valid_signals() if signal.getsignal(n) == signal.SIG_IGN}
        ignored -= {signal.SIGPIPE, signal.SIGXFSZ}
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)
