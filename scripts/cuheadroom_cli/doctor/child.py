"""Runs probe.py in a process of its own, since a broken CUDA library may abort or hang."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from .. import preload

PROBE = os.path.join(os.path.dirname(__file__), "probe.py")

# Seconds. Without persistence mode, a driver takes several to start each card.
PATIENCE = 120


class Answer(NamedTuple):
    facts: dict[str, Any]  # all that the probe learnt before it ended
    trouble: str  # why it did not finish, or ""
    stderr: list[str]


def environment(shim: bool, changes: Mapping[str, str] | None = None) -> dict[str, str]:
    """This environment, other preloads included, with or without the library."""
    listed = os.environ.get("LD_PRELOAD", "")
    listed = preload.with_library(listed) if shim else ":".join(preload.others(listed))
    return {**os.environ, "LD_PRELOAD": listed, **(changes or {})}


def ask(question: list[str], variables: Mapping[str, str]) -> Answer:
    process = subprocess.Popen(
        [sys.executable, "-S", PROBE, *question],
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
    lines = stderr.decode(errors="replace").strip().splitlines()
    if facts.get("done"):
        return Answer(facts, "", lines)
    trouble = facts.get("error") or ": ".join([str(ending), *lines[-1:]])
    return Answer(facts, trouble, lines)
