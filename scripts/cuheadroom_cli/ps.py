"""Lists the processes that use a card under the library, by card and job.

Root sees every user's. Set CUHEADROOM_STATE as the jobs have it.
"""

from __future__ import annotations

import argparse
import itertools
import json
import re

from . import processes
from .escapes import distinct, say
from .processes import FIGURES, Figure, Process
from .terminal import format_size, format_table

# Raised only if a field is removed or changes its meaning.
JSON_VERSION = 1

NAMES = ("user", "job", "pid", "command")

STRAY_BYTE = re.compile("[\udc80-\udcff]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with sizes in bytes")


def cell(process: Process, figure: Figure) -> str:
    value = getattr(process, figure.field)
    if value is None:
        return "-"
    return format_size(value) if figure.is_size else str(value)


def table(listed: list[Process]) -> str:
    heading = [*NAMES, *(figure.field for figure in FIGURES)]
    rows = [
        [
            *(distinct(str(getattr(process, name))) for name in NAMES),
            *(cell(process, f) for f in FIGURES),
        ]
        for process in listed
    ]
    numbers = {NAMES.index("pid"), *range(len(NAMES), len(heading))}
    return format_table([[name.upper() for name in heading], *rows], right=numbers)


def fields(process: Process) -> dict[str, object]:
    """Many JSON readers refuse a surrogate, so a byte that is not UTF-8 becomes U+FFFD."""
    return {
        name: STRAY_BYTE.sub("\ufffd", value) if isinstance(value, str) else value
        for name, value in process._asdict().items()
    }


def main(arguments: argparse.Namespace) -> int:
    listed = processes.read()
    if arguments.json:
        rows = [fields(process) for process in listed]
        say(json.dumps({"version": JSON_VERSION, "processes": rows}, indent=2))
    elif listed:
        cards = itertools.groupby(listed, lambda process: process.card)
        say("\n\n".join(f"{card}\n{table(list(on_card))}" for card, on_card in cards))
    else:
        say("No process is using a card under cuheadroom.")
    return 0
