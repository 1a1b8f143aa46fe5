"""Each card as a whole: what NVML measures, joined with what the library's processes tell."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import Error, ctl, processes
from ..processes import Process, exact_name, user_name

# A card that has failed can make NVML hang. A sound machine answers within a few seconds.
NVML_SECONDS = 20

# CUcomputemode, but for the default.
MODES = {2: "prohibited", 3: "exclusive"}


@dataclass
class Occupant:
    """A process that holds, claims or wants room on a card. None is for unknown, or not so."""

    uid: int | None
    pid: int  # as the process sees it, if it has told; or else as NVML does
    command: str
    process: Process | None = None  # its figures, if it is under the library and they can be read
    memory: int | None = None  # all that it holds, by NVML
    claimed: int = 0  # and not yet taken by its job
    need: int | None = None  # while it queues
    place: int | None = None  # in its user's queue, from 1; None too while it is stopped
    asked: int | None = None  # by the call that waits
    waiting_seconds: int | None = None
    idle_seconds: int | None = None

    @property
    def user(self) -> str | None:
        return None if self.uid is None else user_name(self.uid)


@dataclass
class Card:
    """Without NVML, only its UUID, its claims and the occupants that have told are known."""

    uuid: str
    index: int | None = None  # as nvidia-smi numbers it
    name: str | None = None
    mode: str | None = None
    total: int | None = None
    used: int | None = None
    occupants: list[Occupant] = field(default_factory=list)

    @property
    def digits(self) -> str:
        return self.uuid.partition("-")[2].replace("-", "")

    @property
    def claimed(self) -> int:
        return sum(occupant.claimed for occupant in self.occupants)

    @property
    def free(self) -> int | None:
        """What a new job could claim."""
        if self.total is None or self.used is None:
            return None
        return max(self.total - self.used - self.claimed, 0)

    @property
    def unlisted(self) -> int:
        """What is used by the driver itself, or by processes that NVML does not list."""
        return max((self.used or 0) - sum(o.memory or 0 for o in self.occupants), 0)


class Machine(NamedTuple):
    cards: list[Card]
    processes: list[Process]
    warnings: list[str]  # of what may be missing
    unmeasured: str | None  # why NVML has measured no card


def identify(pid: int) -> tuple[int | None, int]:
    """Whose a process is, and the id by which it knows itself, which differs in a container."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/status", "rb") as file:
        status = {name: value.split() for name, _, value in (x.partition(b":") for x in file)}
        return int(status[b"Uid"][1]), int(status.get(b"NSpid", [b"%d" % pid])[-1])
    return None, pid


def take_notice(occupant: Occupant, notice: Mapping[str, Any]) -> None:
    """A process may have two: its job's claim, and its own."""
    occupant.claimed += notice["claimed"]
    if "need" in notice:
        occupant.need, occupant.place = notice["need"], notice["place"] or None
    if "waiting_ms" in notice:
        occupant.waiting_seconds = notice["waiting_ms"] // 1000
        occupant.asked = notice["asked"] or None
    if "idle_ms" in notice:
        occupant.idle_seconds = notice["idle_ms"] // 1000


def rank(occupant: Occupant) -> tuple[int, int, int, int]:
    """The largest first, then the claims, then each user's queue in its order."""
    queue = -1 if occupant.need is None else occupant.uid or 0
    return -(occupant.memory or 0), -occupant.claimed, queue, occupant.place or 0


def occupants(
    listed: Iterable[Process], notices: Iterable[dict[str, Any]], measured: Iterable[dict[str, Any]]
) -> list[Occupant]:
    """Joined by user and id, so that nobody can speak for another user's process."""
    everyone = [Occupant(p.uid, p.pid, p.command, p) for p in listed]
    known: dict[tuple[int | None, int], Occupant] = {(o.uid, o.pid): o for o in everyone}
    for notice in notices:
        key = notice["uid"], notice["pid"]
        if key not in known:
            known[key] = Occupant(*key, exact_name(notice, "command"))
            everyone.append(known[key])
        take_notice(known[key], notice)

    for row in measured:
        uid, own_pid = identify(row["pid"])
        occupant = known.pop((uid, own_pid), None)
        if not occupant:
            occupant = Occupant(uid, row["pid"], exact_name(row, "command"))
            everyone.append(occupant)
        occupant.memory = row["memory"] or None
    return sorted(everyone, key=rank)


def census(digits: Iterable[str], environment: Mapping[str, str] | None) -> list[dict[str, Any]]:
    try:
        return list(ctl.ask("census", *digits, environment=environment, timeout=NVML_SECONDS))
    except subprocess.TimeoutExpired:
        raise Error(f"NVIDIA's management library gave no answer in {NVML_SECONDS}s") from None


def survey(environment: Mapping[str, str] | None = None, also: Iterable[str] = ()) -> Machine:
    """`also` has the digits of cards to look for, which may be slices that NVML does not number."""
    warnings: list[str] = []
    listed = processes.read(warnings.append, environment)
    board = ctl.ask("notices", environment=environment)
    if not board["whole"]:
        warnings.append("some claims and waits may be missing: not every notice could be read.")
    told = sorted({process.card for process in listed} | {n["card"] for n in board["notices"]})

    measures: dict[str, dict[str, Any]] = {}
    unmeasured = None
    try:
        for row in census([*also, *(Card(uuid).digits for uuid in told)], environment):
            measures.setdefault(row["card"], row)
    except Error as error:
        unmeasured = str(error)

    cards = []
    for uuid in dict.fromkeys([*measures, *told]):
        card, row = Card(uuid), measures.get(uuid, {})
        if row:
            card.index, card.name, card.mode = row.get("index"), row["name"], MODES.get(row["mode"])
            card.total, card.used = row["total"], max(row["total"] - row["free"], 0)
        card.occupants = occupants(
            (process for process in listed if process.card == uuid),
            (notice for notice in board["notices"] if notice["card"] == uuid),
            row.get("processes", ()),
        )
        cards.append(card)
    return Machine(cards, listed, warnings, unmeasured)
