"""Measures the command on a made-up history. Each record is a job, which is the slowest case."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import CHECKOUT_COMMAND, histories


def measure(words):
    start = time.monotonic()
    with subprocess.Popen([*CHECKOUT_COMMAND, *words], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    processor = usage.ru_utime + usage.ru_stime
    return f"{time.monotonic() - start:.1f} s | {processor:.1f} s | {usage.ru_maxrss >> 10} MiB"


def main(count):
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, "history")
        histories.fill(directory, count)
        metrics = ["metrics", "--history", directory, "--hosts=all", f"--counters={scratch}/c"]
        commands = {
            "`history`": ["history", directory],
            "`history --json`": ["history", directory, "--json"],
            "`history --csv`": ["history", directory, "--csv"],
            "`history --html`": ["history", directory, "--html", "-"],
            "`metrics --hosts all`, the first time": metrics,
            "`metrics --hosts all`, again": metrics,
        }
        print(f"\n| {count:,} records | Time | Processor | Memory |\n|---|---|---|---|")
        for name, words in commands.items():
            print(f"| {name} | {measure(words)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
