"""Writes what `cuheadroom ps` shows, for the textfile collector of Prometheus's node exporter.

Root sees every user's processes. Run it from cron or a timer, with --output in the collector's
directory.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator

from . import Error, processes
from .escapes import distinct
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

ESCAPES = str.maketrans({"\\": r"\\", '"': r"\""})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default="-",
        help="replace FILE in one step, so that no scrape sees half of it (default: -, to print)",
    )


def labels(process: Process) -> str:
    return ",".join(
        f'{label}="{distinct(str(getattr(process, field))).translate(ESCAPES)}"'
        for label, field in LABELS.items()
    )


def lines(listed: list[Process]) -> Iterator[str]:
    yield "# HELP cuheadroom_processes Processes under cuheadroom, counted once for each card."
    yield "# TYPE cuheadroom_processes gauge"
    yield f"cuheadroom_processes {len(listed)}"
    for figure in FIGURES:
        suffix, kind = ("bytes", "gauge") if figure.is_size else ("total", "counter")
        name = f"cuheadroom_{figure.field}_{suffix}"
        yield f"# HELP {name} {figure.help}"
        yield f"# TYPE {name} {kind}"
        for process in listed:
            value = getattr(process, figure.field)
            if value is not None:
                yield f"{name}{{{labels(process)}}} {value}"


def replace(path: str, content: bytes) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise Error(f"{path} is not a regular file. Leave out --output to print.")
    # The collector reads only *.prom, and usually runs as another user.
    descriptor, temporary = tempfile.mkstemp(".tmp", ".cuheadroom-", os.path.dirname(path) or ".")
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, 0o644)
            file.write(content)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def main(arguments: argparse.Namespace) -> int:
    content = "".join(f"{line}\n" for line in lines(processes.read())).encode()
    if arguments.output == "-":
        sys.stdout.buffer.write(content)
        return 0
    try:
        replace(arguments.output, content)
    except OSError as error:
        raise Error(f"cannot write {arguments.output}: {error.strerror}") from error
    return 0
