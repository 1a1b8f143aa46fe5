"""Finds a change to the library path that gives each client the libraries meant for it.

The change is tried before it is advised, on every client, so that curing one harms no other.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from typing import Mapping, NamedTuple

from .. import preload
from . import loading
from .loading import Client, Outcome
from .probe import families
from .python import Python

LIBRARY_PATH, PRELOAD = "LD_LIBRARY_PATH", "LD_PRELOAD"

Outcomes = Mapping[Client, Outcome]


class Stray(NamedTuple):
    """A client gets the wrong file for a name, or none."""

    client: Client
    soname: str
    got: str | None
    meant: str


class Change(NamedTuple):
    removed: list[str]  # from either variable
    in_front: list[str]  # of the library path

    def variables(self) -> dict[str, str]:
        """Those that change, with their new values."""
        changed = {}
        for name in LIBRARY_PATH, PRELOAD:
            kept = [entry for entry in entries(name) if entry not in self.removed]
            listed = self.in_front + kept if name == LIBRARY_PATH else kept
            if listed != entries(name):
                changed[name] = ":".join(dict.fromkeys(listed))
        return changed

    def command(self) -> str:
        return "; ".join(
            f"export {name}={shlex.quote(value)}" if value else f"unset {name}"
            for name, value in self.variables().items()
        )


class Plan(NamedTuple):
    strays: list[Stray]  # those that the change puts right
    change: Change
    outcomes: Outcomes  # with the change made


def entries(variable: str) -> list[str]:
    value = os.environ.get(variable, "")
    return preload.entries(value) if variable == PRELOAD else value.split(":") * bool(value)


def meant_for(client: Client, outcome: Outcome, soname: str, python: Python) -> str | None:
    """A wheel's copy for a client of wheels. For any other, the one in its own directory."""
    if client.expects_wheels:
        return python.in_wheels(soname)
    beside = os.path.join(os.path.dirname(outcome.chosen.get(client.name, "")), soname)
    return beside if os.path.isabs(beside) and os.path.isfile(beside) else None


def strays_in(outcomes: Outcomes, python: Python) -> list[Stray]:
    found = []
    for client, outcome in outcomes.items():
        missing = dict.fromkeys(fault.missing for fault in outcome.faults if fault.missing)
        for soname, got in {**missing, **outcome.chosen}.items():
            meant = meant_for(client, outcome, soname, python)
            from_a_wheel = client.expects_wheels and got in python.wheel_files
            if meant and got != os.path.realpath(meant) and not from_a_wheel:
                found.append(Stray(client, soname, got, meant))
    return found


def suppliers(strays: Iterable[Stray]) -> list[str]:
    """The entries of either variable that could give a client the wrong file."""
    found = []
    for _, soname, got, meant in strays:
        for directory in entries(LIBRARY_PATH):
            there = os.path.join(directory, soname)
            if os.path.isfile(there) and not os.path.samefile(there, meant):
                found.append(directory)
        found += [e for e in entries(PRELOAD) if got == os.path.realpath(e) or e == soname]
    return list(dict.fromkeys(found))


def try_change(change: Change, clients: Iterable[Client], python: Python) -> Outcomes:
    """A library that is no longer found by name has nothing to say."""
    outcomes = {client: loading.attempt(client, python, change.variables()) for client in clients}
    return {c: o for c, o in outcomes.items() if c.expects_wheels or c.name in o.chosen}


def harms(before: Outcomes, after: Outcomes) -> bool:
    return any(outcome.faults and not before[client].faults for client, outcome in after.items())


def put_in_front(strays: list[Stray], before: Outcomes, python: Python) -> tuple[Change, Outcomes]:
    """The loader stops at the first name that it lacks, so one round may bring up another."""
    change = Change([entry for entry in suppliers(strays) if entry in entries(PRELOAD)], [])
    while True:
        homes = dict.fromkeys(os.path.dirname(stray.meant) for stray in strays)
        new = [home for home in homes if home not in change.in_front]
        if not new:
            return change, try_change(change, before, python)
        change.in_front.extend(new)
        after = try_change(change, dict.fromkeys(stray.client for stray in strays), python)
        strays = [s for s in strays_in(after, python) if after[s.client].faults]


def plan(outcomes: Outcomes, python: Python) -> Plan | None:
    """Taking a directory off the path is best, unless something else there is needed."""
    # Where there is a framework, the job has no use for a sound library that only its name finds.
    before = {
        client: outcome
        for client, outcome in outcomes.items()
        if client.expects_wheels or outcome.faults or not python.frameworks
    }

    def matters(stray: Stray) -> bool:
        return bool(before[stray.client].faults) or families.is_part(stray.soname)

    # Outside wheels, libraries that come from two places and work together are the site's affair.
    strays = [s for s in strays_in(before, python) if s.client.expects_wheels or matters(s)]
    removal = Change(suppliers(strays), [])
    after = try_change(removal, before, python) if removal.removed else before
    left = {(stray.client, stray.soname) for stray in strays_in(after, python)}

    def is_cured(stray: Stray) -> bool:
        outcome = after.get(stray.client)
        found = outcome and stray.soname in outcome.chosen
        return bool(found) and (stray.client, stray.soname) not in left

    # A framework that never looks in wheels is not shadowed by the system's copy: it needs it.
    strays = [stray for stray in strays if is_cured(stray) or matters(stray)]
    if not strays:
        return None
    has_driver = any(os.path.exists(os.path.join(d, "libcuda.so.1")) for d in removal.removed)
    if all(map(is_cured, strays)) and not has_driver and not harms(before, after):
        return Plan(strays, removal, after)
    change, after = put_in_front(strays, before, python)
    return None if harms(before, after) else Plan(strays, change, after)
