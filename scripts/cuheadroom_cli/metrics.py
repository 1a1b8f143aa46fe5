"""Writes what `cuheadroom ps` shows, for the textfile collector of Prometheus's node exporter.

Root sees every user's processes. Run it from cron or a timer, with --output in the collector's
directory. Where there is a history, this adds its totals of failures, rescues and waits.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator

from . import Error, processes
from .atomic import replace
from .escapes import complain, distinct
from .history import configured_directory, counters
from .history.record import CAUSES
from .processes import FIGURES, Process

# Each label and its field of Process. Prometheus keeps the label "job" for the scrape's own name.
LABELS = {
    "card": "card",
    "user": "user",
    "job_name": "job",
    "pid": "pid",
    "slot": "slot",
    "command": "command",
}

# Each of the history's totals but for failures: its part of a metric's name, and its help.
HISTORY_COUNTERS = {
    "curable": ("curable_failures", "Failures of observed jobs that would have been cured."),
    "rescues": ("rescues", "Calls that succeeded because room was made for them."),
    "waits": ("waits", "Times that a process waited for memory."),
    "waited_ms": ("wait_seconds", "How long processes have waited for memory."),
    "processes": ("processes", "Processes that have left a record."),
}

ESCAPES = str.maketrans({"\\": r"\\", '"': r"\""})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default="-",
        help="replace FILE in one step, so that no scrape sees half of it (default: -, to print)",
    )
    parser.add_argument("--history", metavar="DIRECTORY", help="default: CUHEADROOM_HISTORY")
    parser.add_argument(
        "--hosts",
        choices=("this", "all", "none"),
        default="this",
        help="whose records to count (default: this, so that the nodes' counters add up)",
    )
    parser.add_argument(
        "--counters",
        metavar="FILE",
        help="where the totals are kept between runs (default: in ~/.local/state/cuheadroom)",
    )


def heading(name: str, kind: str, meaning: str) -> list[str]:
    return [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"]


def labels(process: Process) -> str:
    return ",".join(
        f'{label}="{distinct(str(getattr(process, field))).translate(ESCAPES)}"'
        for label, field in LABELS.items()
    )


def lines(listed: list[Process]) -> Iterator[str]:
    meaning = "Processes under cuheadroom, counted once for each card."
    yield from heading("cuheadroom_processes", "gauge", meaning)
    yield f"cuheadroom_processes {len(listed)}"
    for figure in FIGURES:
        suffix, kind = ("bytes", "gauge") if figure.is_size else ("total", "counter")
        name = f"cuheadroom_{figure.field}_{suffix}"
        yield from heading(name, kind, figure.help)
        for process in listed:
            value = getattr(process, figure.field)
            if value is not None:
                yield f"{name}{{{labels(process)}}} {value}"


def history_lines(path: str, arguments: argparse.Namespace) -> Iterator[str]:
    """Every series is there from the start, or Prometheus would miss its first increase."""
    host = counters.this_host() if arguments.hosts == "this" else None
    file = arguments.counters or counters.default_file(path, host)
    try:
        totals, complete = counters.count(path, host, file)
    except (Error, OSError) as error:  # which must not cost the other metrics
        why = error if isinstance(error, Error) else f"{file}: {error.strerror}."
        complain(f"the history's counters are left out: {why}")
        totals, complete = None, False

    yield from heading("cuheadroom_history_up", "gauge", "1 if the whole history could be read.")
    yield f"cuheadroom_history_up {int(complete)}"
    if totals is None:
        return
    name = "cuheadroom_history_failures_total"
    yield from heading(name, "counter", "Failures that were explained, without their repeats.")
    for cause in CAUSES:
        yield f'{name}{{cause="{cause}"}} {totals[f"failures.{cause}"]}'
    for total, (stem, meaning) in HISTORY_COUNTERS.items():
        name = f"cuheadroom_history_{stem}_total"
        yield from heading(name, "counter", meaning)
        yield f"{name} {totals[total] / 1000 if total.endswith('_ms') else totals[total]}"


def main(arguments: argparse.Namespace) -> int:
    metrics = list(lines(processes.read()))
    path = arguments.hosts != "none" and (arguments.history or configured_directory())
    if path:
        metrics += history_lines(path, arguments)
    content = "".join(f"{line}\n" for line in metrics).encode()
    if arguments.output == "-":
        sys.stdout.buffer.write(content)
        return 0
    if os.path.exists(arguments.output) and not os.path.isfile(arguments.output):
        raise Error(f"{arguments.output} is not a regular file. Leave out --output to print.")
    try:
        replace(arguments.output, content, 0o644)  # the collector usually runs as another user
    except OSError as error:
        raise Error(f"cannot write {arguments.output}: {error.strerror}") from error
    return 0
