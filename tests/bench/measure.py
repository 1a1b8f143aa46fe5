"""Runs one benchmark program on the simulator, for its own figures or its instruction count."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

from harness import BUILD, Machine

PROGRAMS = BUILD / "bench"
CARD_MIB = 80 * 1024
# Seconds: RMM with 100,000 blocks under callgrind, on a busy machine.
TIMEOUT = 900


def run(command, wrapper=(), cards=1, **options):
    """The Result of a program on a fresh machine. The options are those of Machine.run."""
    # The harness prints transcripts, for pytest to show.
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        machine = Machine(Path(directory), cards=[CARD_MIB] * cards)
        try:
            command = [*wrapper, PROGRAMS / command[0], *command[1:]]
            result = machine.run(command, timeout=TIMEOUT, **options)
        finally:
            machine.close()
    # A message would mean that the library did something other than what is being measured.
    if not result.ok or result.messages:
        raise SystemExit(f"a benchmark failed:\n{result}")
    return result


def figures(command, **options):
    """The "name<TAB>number" lines that a program prints, as a dict."""
    lines = run(command, **options).stdout.splitlines()
    return {name: float(number) for name, number in (line.split("\t") for line in lines)}


def best_ns(contenders, turns):
    """The least time of each {name: (command, options)}. They take turns, to share any noise."""
    times = {name: [] for name in contenders}
    for _ in range(turns):
        for name, (command, options) in contenders.items():
            times[name].append(figures(command, **options)["ns"])
    return {name: min(times[name]) for name in contenders}


def instructions(command, **options):
    """How many instructions run inside the program's measured_* functions."""
    callgrind = ["valgrind", "--tool=callgrind", "--toggle-collect=measured_*"]
    result = run(command, wrapper=callgrind, **options)
    return int(re.search(r"Collected : (\d+)", result.stderr).group(1))


def calls(command, **options):
    """How many system calls, on all threads, and how many driver calls the program makes."""
    result = run(command, wrapper=["strace", "-f", "-c", "-U", "calls"], **options)
    system = int(re.search(r"(\d+) total", result.stderr).group(1))
    return system, sum(run(command, **options).stats["calls"].values())
