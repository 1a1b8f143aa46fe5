"""`cuheadroom run --need`: waits for a card with room, and claims it for this process.

cuheadroom-ctl does the queueing, and keeps the claim once this process has become the job.
"""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from . import Error, ctl, layout
from .escapes import complain, complain_in_place
from .terminal import MIB, format_duration, format_size

CLAIM = "_CUHEADROOM_CLAIM"
VISIBLE = "CUDA_VISIBLE_DEVICES"

# From sysexits.h: it may work later, or it never will here.
TRY_AGAIN, UNAVAILABLE = 75, 69

# Whoever needs less has probably left out the unit.
LESS_THAN_A_CONTEXT = 100 * MIB

# A job that only waits for the one before it to start has nothing to tell.
QUIET_SECONDS = 1


class Card(NamedTuple):
    ordinal: int  # as CUDA numbers the visible cards
    name: str
    total: int
    uuid: str  # 32 hex digits
    need: int  # the setting, as it works out for this card


def candidates(environment: Mapping[str, str]) -> list[Card]:
    cards = [Card(**row) for row in ctl.ask("cards", environment=environment)]
    if not cards:
        hidden = f" {VISIBLE} is '{environment[VISIBLE]}'." if VISIBLE in environment else ""
        raise Error(f"the job cannot start: no GPU is visible.{hidden}", UNAVAILABLE)
    largest = max(cards, key=lambda card: card.total)
    if largest.need > largest.total:
        raise Error(
            f"the job cannot start. It needs {format_size(largest.need)}, and the largest visible "
            f"card, {largest.name}, has {format_size(largest.total)} in all.",
            UNAVAILABLE,
        )
    return [card for card in cards if card.need <= card.total]


def news(cards: list[Card], command: str, environment: Mapping[str, str]) -> Iterator[Any]:
    """What the claimant says. See shim/ctl/claimant.h."""
    # The writing end is left open, and so closes as this process becomes the job, or ends.
    started, _ = os.pipe()
    wanted = [f"{card.uuid}={card.need}" for card in cards]
    with subprocess.Popen(
        [layout.ctl(), "claim", os.path.basename(command), *wanted],
        env=environment,
        stdin=started,
        stdout=subprocess.PIPE,
    ) as starter:
        starter.wait()
        yield from map(json.loads, starter.stdout or ())


class Progress:
    """One line that is kept up to date on a terminal, and is said once anywhere else."""

    def __init__(self, need: str, patience: str | None) -> None:
        self.goal = f"waiting up to {patience} for {need} on a card" if patience else None
        self.since = time.monotonic()
        self.on_terminal = os.isatty(2)
        self.shown = ""

    def elapsed(self) -> str:
        return format_duration(int(time.monotonic() - self.since))

    def show(self, ahead: int) -> None:
        if not self.goal or time.monotonic() < self.since + QUIET_SECONDS:
            return
        line = f"{self.goal}: number {ahead + 1} in your queue"
        if self.on_terminal:
            line = f"{line}, {self.elapsed()} gone"
            if line != self.shown:
                complain_in_place(line)
        elif not self.shown:
            complain(f"{line}.")
        self.shown = line

    def clear(self) -> None:
        if self.shown and self.on_terminal:
            complain_in_place("")


def visible_as(card: Card, environment: Mapping[str, str]) -> str:
    """The card as the environment already names it, since some programs want a number there."""
    if VISIBLE in environment:
        return environment[VISIBLE].split(",")[card.ordinal].strip()
    return str(card.ordinal)


def who_has(cards: list[Card], environment: Mapping[str, str]) -> list[str]:
    from .ps import occupancy, words  # here, so that a job that does start is not kept waiting

    wanted = [card.uuid for card in cards]
    try:
        machine = occupancy.survey(environment, also=wanted)
    except Error as error:
        return [f"there is no telling who has the cards: {error}"]
    return [line for card in machine.cards if card.digits in wanted for line in words.account(card)]


def give_up(need: str, ahead: int, progress: Progress, details: list[str]) -> Error:
    why = f"no card has {need} that is free and not claimed"
    if ahead:
        why = f"it is number {ahead + 1} in your queue, and your jobs start in the order they came"
    if progress.goal:
        why = f"after {progress.elapsed()}, {why}"
    else:
        why += ". To wait, add --wait 1h"
    return Error(f"the job cannot start: {why}.", TRY_AGAIN, details)


def claim(
    command: str, settings: Mapping[str, ctl.Setting], environment: Mapping[str, str]
) -> dict[str, str]:
    """The variables that put the job on the card that was claimed. Nothing, if none is to be."""
    if not settings["NEED"].value or settings["OBSERVE"].value:
        return {}
    cards = candidates(environment)
    needs = {card.need for card in cards}
    need = format_size(needs.pop()) if len(needs) == 1 else f"{settings['NEED'].value} of its size"
    if cards[0].need < LESS_THAN_A_CONTEXT:
        complain(f"a need of {need} is less than a context takes. For gigabytes, write as in 4G.")
    progress = Progress(need, settings["WAIT"].value)
    last: dict[str, Any] = {}
    try:
        for last in news(cards, command, environment):
            if "ahead" not in last:
                break
            progress.show(last["ahead"])
    finally:
        progress.clear()

    if "card" not in last:
        problem = last.get("problem", "the process that queues for it has ended")
        raise Error(f"the job cannot start with --need: {problem}.", UNAVAILABLE)
    if last["card"] is None:
        raise give_up(need, last["behind"], progress, who_has(cards, environment))
    card = cards[last["card"]]
    if progress.shown:
        complain(f"starting on GPU {card.ordinal} ({card.name}) after {progress.elapsed()}.")
    return {CLAIM: last["claim"], VISIBLE: visible_as(card, environment)}
