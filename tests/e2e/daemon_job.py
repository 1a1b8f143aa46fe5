"""A job that rearranges its descriptors as daemons do, and then has the shim print a message.

daemon_job.py WAY    afterwards descriptor 2 leads to the file `second`
"""

import os
import subprocess
import sys
from ctypes import CDLL, c_void_p

from driver_job import take, use

libc = CDLL(None)


def create():
    """As C does it: Python's own files are close-on-exec."""
    return libc.open(b"second", os.O_WRONLY | os.O_CREAT, 0o600)


def reopen(function):
    assert function(b"second", b"w", c_void_p.in_dll(libc, "stderr"))


def daemonise():
    os.closerange(0, 1024)
    assert [libc.open(b"/dev/null", os.O_RDONLY), create(), libc.dup(1)] == [0, 1, 2]


def close_and_open():
    os.close(2)
    assert create() == 2


def close_all_and_open():
    os.closerange(0, 1024)
    assert [libc.creat(name, 0o600) for name in (b"zeroth", b"first", b"second")] == [0, 1, 2]


def redirect_in_a_child():
    close_and_open()
    subprocess.run(["true"], stderr=subprocess.DEVNULL, check=True)


WAYS = {
    "dup2": lambda: os.dup2(create(), 2),
    "dup3": lambda: os.dup2(create(), 2, inheritable=False),
    "freopen": lambda: reopen(libc.freopen),
    "freopen64": lambda: reopen(libc.freopen64),
    "daemonise": daemonise,
    "close-and-open": close_and_open,
    "close-all-and-open": close_all_and_open,
    "redirect-in-a-child": redirect_in_a_child,
}

WAYS[sys.argv[1]]()
use(0)
take(1)
