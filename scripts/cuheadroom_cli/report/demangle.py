"""Makes the names of C++ functions readable, with binutils' c++filt where it is installed."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Iterable

MANGLED = re.compile(r"_Z[\w.$]+", re.ASCII)

# The names come from a file, and a short one can be made to unfold without end.
SECONDS = 10
KIB = 512 << 10
# A shell sets the limit, since `preexec_fn` can deadlock in a job that has threads.
COMMAND = f"ulimit -d {KIB}; exec c++filt --no-params"


def demangle(names: Iterable[str]) -> dict[str, str]:
    """The readable form, without parameters, of each name that has one."""
    mangled = sorted(set(filter(MANGLED.fullmatch, names)))
    if not mangled:
        return {}
    try:
        # Not a pipe: if the child ended before it had read that, SIGPIPE would end this process.
        with tempfile.TemporaryFile("w+") as listed:
            listed.write("\n".join(mangled))
            listed.seek(0)
            readable = subprocess.run(
                ["/bin/sh", "-c", COMMAND],
                stdin=listed,
                capture_output=True,
                encoding="ascii",
                errors="replace",
                timeout=SECONDS,
                check=True,
            ).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return {}
    return dict(zip(mangled, readable))
