"""Checks, from the library's object files, that calls only go down and never round in a circle,
and that one file alone makes and closes descriptors.

usage: layers.py OBJECT_DIRECTORY SOURCE...
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath

BELOW_CARD = {"shim/rules", "shim/share", "shim/report", "shim/stacks", "pool", "shim/base"}
BELOW_CARD |= {"shim/history"}
# What each directory may use besides itself.
MAY_USE: dict[str, set[str]] = {
    "shim/hooks": {"shim/requests", "shim/room", "shim/card", *BELOW_CARD},
    "shim/requests": {"shim/room", "shim/card", *BELOW_CARD},
    "shim/room": {"shim/card", *BELOW_CARD},
    "shim/card": BELOW_CARD,
    "shim/history": {"shim/report", "shim/base"},
    "shim/report": {"shim/stacks", "shim/rules", "shim/base"},
    "shim/stacks": {"shim/base"},
    "shim/share": {"shim/base"},
    "shim/rules": set(),
    "pool": set(),
    "shim/base": set(),
}
# Wrappers and the table that they are made from refer to each other.
MAY_CIRCLE = "shim/hooks"
# The rules are pure, so all that they may ask of glibc is to compare and copy.
PURE = "shim/rules"
PURE_IMPORTS = ("str", "mem", "__stack_chk_fail", "_GLOBAL_OFFSET_TABLE_")
# glibc's functions that make or close a descriptor, in any of the spellings that its headers use.
DESCRIPTORS = "shim/base/descriptor.c"
DESCRIPTOR_CALLS = re.compile(
    r"_*(open|openat|creat|f(d|re)?open|popen|(fd)?opendir|scandir|n?ftw|glob|tmpfile|mko?stemps?"
    r"|shm_open|memfd_create|pipe2?|socket|socketpair|accept4?|dup[23]?|eventfd|signalfd"
    r"|timerfd_create|epoll_create1?|inotify_init1?|pidfd_open|setmntent|openlog|syslog"
    r"|f?close|closedir|closefrom|close_range)(64)?(_2|_chk)?"
)
# These open files of their own, so their caller must keep 0, 1 and 2 from them.
NAME_SERVICE_CALLS = re.compile(r"get(pwuid|pwnam|grgid|grnam)(_r)?")


def symbols(object_file: Path, which: str) -> list[str]:
    command = ["nm", "--extern-only", "--format=just-symbols", which, str(object_file)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def directory(source: str) -> str:
    return str(PurePath(source).parent)


def faults(objects: dict[str, Path]) -> Iterator[str]:
    home = {
        name: source for source, file in objects.items() for name in symbols(file, "--defined-only")
    }
    uses = []
    for source, file in objects.items():
        layer = directory(source)
        imports = symbols(file, "--undefined-only")
        for name in imports:
            if DESCRIPTOR_CALLS.fullmatch(name) and source != DESCRIPTORS:
                yield f"{source} uses {name}, but descriptors are the business of {DESCRIPTORS}"
            elif NAME_SERVICE_CALLS.fullmatch(name) and "descriptors_plug" not in imports:
                yield f"{source} uses {name}, which opens files, without descriptors_plug"
            elif name not in home:
                if layer == PURE and not name.startswith(PURE_IMPORTS):
                    yield f"{source} uses {name}, but {PURE} must be pure"
            elif directory(home[name]) not in {layer, *MAY_USE[layer]}:
                yield f"{source} uses {name} of {home[name]}, which is not below it"
            elif layer != MAY_CIRCLE:
                uses.append(f"{source} {home[name]}\n")
    order = subprocess.run(
        ["tsort"], input="".join(uses), capture_output=True, text=True, check=False
    )
    if order.returncode:
        yield "these use each other in a circle:\n" + order.stderr


def main(object_directory: str, *sources: str) -> int:
    found = list(faults({source: Path(object_directory, source + ".o") for source in sources}))
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
