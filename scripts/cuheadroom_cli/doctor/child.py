"""Runs the probe in a process of its own, since a broken CUDA library may abort or hang."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from .. import preload

# Neither this directory nor the current one may stay on the path, where a framework would look.
START_PROBE = """
import sys
sys.path[:] = [sys.argv[1]] + [root for root in sys.path if root]
import probe.main
del sys.path[0]
probe.main.main(*sys.argv[2:])
"""
HERE = os.path.dirname(__file__)

# What LD_DEBUG=libs adds to stderr.
TRACE = re.compile(r" *\d+:\t(\s*trying file=(?P<file>.*))?")

# Seconds. Without persistence mode, a driver takes several to start each card.
PATIENCE = 120


class Answer(NamedTuple):
    facts: dict[str, Any]  # all that the probe learnt before it ended
    trouble: str  # why it did not finish, or ""
    stderr: list[str]
    tried: list[str]  # under LD_DEBUG=libs, the files that the loader looked for


def environment(shim: bool, changes: Mapping[str, str] | None = None) -> dict[str, str]:
    """This environment, other preloads included, with or without the library."""
    variables = {**os.environ, **(changes or {})}
    listed = variables.get("LD_PRELOAD", "")
    listed = preload.with_library(listed) if shim else ":".join(preload.others(listed))
    return {**variables, "LD_PRELOAD": listed}


def ask(question: list[str], variables: Mapping[str, str], python: str | None = None) -> Answer:
    """`python` is the job's, with its packages. Most questions need neither."""
    interpreter = [sys.executable, "-S"] if python is None else [python]
    process = subprocess.Popen(
        [*interpreter, "-c", START_PROBE, HERE, *question],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    try:
        stdout, stderr = process.communicate(timeout=PATIENCE)
        status = process.returncode
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    except subprocess.TimeoutExpired as expired:
        process.kill()  # and do not wait: a process stuck in the driver may never end
        stdout, stderr = expired.stdout or b"", expired.stderr or b""
        ending = f"no answer in {PATIENCE} s"

    facts: dict[str, Any] = {}
    for line in stdout.splitlines():
        with contextlib.suppress(ValueError, TypeError, KeyError):  # libraries print here too
            facts.update(json.loads(line)["facts"])
    lines, tried = [], []
    for text in filter(str.strip, os.fsdecode(stderr).split("\n")):
        traced = TRACE.match(text)
        if not traced:
            lines.append(text)
        elif traced["file"]:
            tried.append(traced["file"])
    if facts.get("done"):
        return Answer(facts, "", lines, tried)
    trouble = facts.get("error") or ": ".join([str(ending), *lines[-1:]])
    return Answer(facts, trouble, lines, tried)
