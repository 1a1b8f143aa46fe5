"""Checks on a card that calls really meet the hooks.

It goes by behaviour, since with another interposer in front an address proves nothing. Under a tiny
limit, a call that meets the hooks sees a tiny card and is refused a small block. One that bypasses
them gets the block, and frees it at once. Either way the card is far from full.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from .. import ctl
from ..terminal import GIB, MIB, format_size
from . import child
from .cards import Card
from .finding import Finding, Status

LIMIT = 16 * MIB
REQUEST = 2 * LIMIT
# A context takes up to 640 MiB. With less than this free, it could starve someone's job.
ROOM_FOR_CONTEXT = GIB

PREFIX = "cuheadroom: "


def check(card: Card | None, runtime: str, configuration: ctl.Configuration) -> Iterator[Finding]:
    if not card:
        yield Finding(
            Status.WARN, "hooks", "not checked: no card would give this process a context"
        )
        return
    if card.free is not None and card.free < ROOM_FOR_CONTEXT:
        text = f"not checked: no card has {format_size(ROOM_FOR_CONTEXT)} free for a context"
        yield Finding(Status.WARN, "hooks", text)
        return
    # A job of its own, so that it takes nothing from the limit of the job that it runs in.
    apart = {"CUHEADROOM_JOB": f"cuheadroom-doctor-{os.getpid()}"}
    findings = list(check_routes(card, runtime, configuration, apart))
    yield from findings
    if findings[0].status is Status.OK:
        yield from check_shown(card, configuration, apart)


def check_routes(
    card: Card, runtime: str, configuration: ctl.Configuration, apart: dict[str, str]
) -> Iterator[Finding]:
    changes = {setting.variable: "" for setting in configuration.settings.values()}
    changes.update(apart, CUHEADROOM_LIMIT=f"{LIMIT}B", CUHEADROOM_RESERVE="0")
    changes[ctl.CONFIG] = ctl.NO_FILE
    changes["CUHEADROOM_STATE"] = configuration.settings["STATE"].value or ""
    question = ["routes", str(card.ordinal), str(REQUEST), runtime]
    answer = child.ask(question, child.environment(True, changes))

    routes = answer.facts.get("routes", {})
    failed = [route for route, result in routes.items() if result["status"] != 0]
    if answer.trouble or failed:
        # Whose fault is it?
        without = child.ask(question, child.environment(shim=False))
        if without.trouble:
            text = f"CUDA fails on card {card.ordinal} even without the library: {without.trouble}"
            yield Finding(Status.FAIL, "hooks", text)
            return
        harmed = [route for route in failed if without.facts["routes"][route]["status"] == 0]
        if answer.trouble or harmed:
            cause = answer.trouble or f"calls by {', '.join(harmed)} give errors"
            yield Finding(Status.FAIL, "hooks", f"CUDA fails only with the library: {cause}")
            return

    working = {route: result for route, result in routes.items() if route not in failed}
    bypassed = [route for route, got in working.items() if got["total"] > LIMIT or got["granted"]]
    if bypassed or not working:
        yield Finding(
            Status.FAIL,
            "hooks",
            f"not reached by {', '.join(bypassed or failed)}. Another preloaded library may be "
            "answering first: list libcuheadroom.so before it in LD_PRELOAD.",
        )
    else:
        yield Finding(Status.OK, "hooks", f"reached on card {card.ordinal} by {', '.join(working)}")
    for route in failed:
        text = f"{route} gives error {routes[route]['status']}, with or without the library"
        yield Finding(Status.WARN, "hooks", text)


def check_shown(
    card: Card, configuration: ctl.Configuration, apart: dict[str, str]
) -> Iterator[Finding]:
    """What a job would see with the user's own settings. A query alone holds no memory."""
    changes = {
        **apart,
        "CUHEADROOM_ARENA": "0",
        "CUHEADROOM_NEED": "0",
        "CUHEADROOM_REPORT": "default",
        "CUHEADROOM_HISTORY": "default",
        "CUHEADROOM_LOG": "warn",
    }
    facts, trouble, stderr, _ = child.ask(
        ["shown", str(card.ordinal)], child.environment(True, changes)
    )
    if trouble:
        yield Finding(Status.FAIL, "hooks", f"CUDA fails with these settings: {trouble}")
        return
    yield Finding(
        Status.OK,
        f"card {card.ordinal}",
        f"a job would be shown {format_size(facts['total'])} in all, "
        f"and {format_size(facts['free'])} free",
    )
    limit = ctl.card_configuration(card.name, card.total).settings["LIMIT"].value
    if limit and not facts["free"]:
        text = f"CUHEADROOM_LIMIT={limit} leaves a job nothing once it has a context. Raise it."
        yield Finding(Status.WARN, "settings", text)
    known = tuple(PREFIX + problem.message for problem in configuration.problems)
    for line in stderr:
        if line.startswith(PREFIX) and not line.startswith(known):
            yield Finding(Status.WARN, "settings", line[len(PREFIX) :])
