"""`cuheadroom run` gives the job the signals, descriptors and environment that it was given."""

import os
import re
import shutil
import sys

import pytest

from harness import STAGE

LAUNCHER = STAGE / "bin/cuheadroom"

# An instrumented build brings a preload, variables and signal handlers of its own.
pytestmark = pytest.mark.plain_build

START = """
import os, sys
from signal import *
for number in SIGPIPE, SIGXFSZ: signal(number, SIG_DFL)
{setup}
os.execvp(sys.argv[1], sys.argv[1:])
"""

# As pyenv's python3 is: a shell script that changes the environment on its way.
WRAPPER = f'#!/bin/sh\nexport PATH=/nowhere WRAPPED=1\nexec "{sys.executable}" "$@"\n'


@pytest.fixture(params=["python", "wrapper"])
def both_ways(request, machine):
    """Gives a job's output when it is started directly, and under `run`."""
    host = machine()
    python = host.directory / "python3"
    if request.param == "python":
        python.symlink_to(os.path.realpath(sys.executable))
    else:
        python.write_text(WRAPPER)
        python.chmod(0o755)

    def run(job, setup="", env=()):
        variables = {"PATH": f"{host.directory}:/usr/bin:/bin", **dict(env)}
        start = [sys.executable, "-c", START.format(setup=setup)]
        results = [
            host.run([*start, *prefix, *job], shim=False, env=variables)
            for prefix in ([], [LAUNCHER, "run", "--"])
        ]
        assert all(result.ok and not result.stderr for result in results), results
        return [result.stdout for result in results]

    return run


@pytest.mark.parametrize(
    ("ignored", "blocked"),
    [
        ("", ""),
        ("SIGPIPE", "SIGCHLD, SIGINT"),
        ("SIGXFSZ, SIGCHLD, SIGINT, SIGRTMAX", "SIGPIPE, SIGRTMIN"),
        ("*valid_signals() - {SIGKILL, SIGSTOP}", "*valid_signals()"),
    ],
)
def test_ignored_blocked_and_pending_signals(both_ways, ignored, blocked):
    setup = f"for n in [{ignored}]: signal(n, SIG_IGN)\npthread_sigmask(SIG_BLOCK, [{blocked}])"
    direct, under_run = (
        re.findall(r"(?:Sig(?:Blk|Ign|Pnd)|ShdPnd):.*", output)
        for output in both_ways(["cat", "/proc/self/status"], setup)
    )
    assert len(direct) == 4 and under_run == direct


@pytest.mark.parametrize("locale", ["C", "POSIX", "xx_YY.UTF-8"])
def test_the_environment_byte_for_byte_and_in_order(both_ways, locale):
    odd = {"BASH_FUNC_f%%": "() { :\n}", "a.b": os.fsdecode(b"caf\xe9=\n"), "EMPTY": ""}
    setup = f"del os.environ['LC_ALL']; os.environ['LANG'] = '{locale}'"
    direct, under_run = (
        bytes.fromhex(output).split(b"\0")[:-1]
        for output in both_ways(["od", "-An", "-v", "-tx1", "/proc/self/environ"], setup, odd)
    )
    preload = b"LD_PRELOAD=" + os.fsencode(os.path.realpath(STAGE / "lib/libcuheadroom.so"))
    assert under_run == [*direct, preload]


@pytest.mark.parametrize("setup", ["os.dup2(1, 3); os.dup2(0, 9); os.dup2(1, 200)", "os.close(0)"])
def test_open_and_closed_descriptors(both_ways, setup):
    job = ["sh", "-c", "for n in $(seq 0 255); do [ ! -e /proc/$$/fd/$n ] || echo $n; done"]
    direct, under_run = both_ways(job, setup)
    assert "1" in direct.split() and under_run == direct


def test_the_command_works_through_a_link_and_says_if_its_other_half_is_missing(machine):
    host = machine()
    moved = shutil.copytree(STAGE, host.directory / "moved")
    (host.directory / "link").symlink_to(moved / "bin/cuheadroom")
    assert host.run(["./link", "run", "echo", "ran"], shim=False).stdout == "ran\n"
    (moved / "bin/cuheadroom-python").unlink()
    result = host.run(["./link", "path"], shim=False)
    assert result.returncode == 1 and "cannot start cuheadroom-python" in result.stderr, result
