"""Shows each card: who has what, who is idle, waiting or queued, and what is claimed and free.

Every process is listed. The library's own figures are shown for yours, or for all if you are root.
Set CUHEADROOM_STATE as the jobs have it.
"""

from __future__ import annotations

import argparse
import json
import re
import time
from collections.abc import Iterable

from ..escapes import complain, paint, say
from . import display, occupancy, view, watch

# Raised only if a field is removed or changes its meaning.
JSON_VERSION = 1

CARD_FIELDS = ("index", "name", "mode", "total", "used", "claimed", "free")
OCCUPANT_FIELDS = (
    *("user", "uid", "pid", "command", "memory", "claimed", "need", "place", "asked"),
    *("waiting_seconds", "idle_seconds"),
)

STRAY_BYTE = re.compile("[\udc80-\udcff]")

# Seconds between looks.
USUAL, SHORTEST, LONGEST = 2, 0.1, 86400


def interval(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+s?", text) or not (
        SHORTEST <= float(text.rstrip("s")) <= LONGEST
    ):
        raise argparse.ArgumentTypeError(f"give seconds, from {SHORTEST} to {LONGEST}, not {text}")
    return float(text.rstrip("s"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with sizes in bytes")
    parser.add_argument(
        "-w",
        "--watch",
        metavar="SECONDS",
        nargs="?",
        type=interval,
        const=USUAL,
        help=f"keep it up to date, every {USUAL} seconds or as given, until q or Ctrl-C",
    )


def fields(item: object, names: Iterable[str]) -> dict[str, object]:
    """Many JSON readers refuse a surrogate, so a byte that is not UTF-8 becomes U+FFFD."""
    values = {name: getattr(item, name) for name in names}
    return {k: STRAY_BYTE.sub("\ufffd", v) if isinstance(v, str) else v for k, v in values.items()}


def document(machine: occupancy.Machine) -> dict[str, object]:
    def occupant(one: occupancy.Occupant) -> dict[str, object]:
        return {**fields(one, OCCUPANT_FIELDS), "slot": one.process.slot if one.process else None}

    return {
        "version": JSON_VERSION,
        "processes": [fields(process, process._fields) for process in machine.processes],
        "cards": [
            {
                "card": card.uuid,
                **fields(card, CARD_FIELDS),
                "occupants": list(map(occupant, card.occupants)),
            }
            for card in machine.cards
        ],
    }


def show_once(arguments: argparse.Namespace) -> None:
    machine = occupancy.survey()
    for warning in machine.warnings:
        complain(warning)
    if arguments.json:
        say(json.dumps(document(machine), indent=None if arguments.watch else 2))
    else:
        screen = display.current()
        paint(view.draw(machine, screen), screen.colour)


def main(arguments: argparse.Namespace) -> int:
    if not arguments.watch:
        show_once(arguments)
    elif display.current().capable and not arguments.json:
        watch.watch(arguments.watch)
    else:
        while True:
            if not arguments.json:
                say(time.strftime("--- %Y-%m-%d %H:%M:%S"))
            show_once(arguments)
            time.sleep(arguments.watch)
    return 0
