"""One process's record, as docs/history.md defines it. Any user can write one, so none is trusted.

A history has 100,000 of these, so the checks are plain expressions and the types are tuples.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

FORMAT = "cuheadroom-history"
VERSION = 1

LARGEST = 64 << 10  # bytes. One card takes about 500
LONGEST_NAME = 256
LARGEST_FIGURE = 1 << 50  # so that sums stay exact in a spreadsheet and in Prometheus
FIRST_MS, LAST_MS = 946_684_800_000, 7_258_118_400_000  # the years 2000 and 2200

# A process that runs rewrites its record every hour.
SILENT_MS = 2 * 3_600_000

# The causes that are counted apart. They are labels, so a record must not be able to add one.
CAUSES = ("own_memory", "other_processes", "refusal", "not_memory", "unknown")
# An unmet request becomes a refusal when the process exits, and is still the same failure.
SAME_CAUSE = {**{cause: cause for cause in CAUSES}, "unmet_request": "refusal"}
# A refusal counts as one only if a setting made it. Otherwise it counts by what filled the card.
CAUSE_OF_REFUSAL = {
    "neighbours": "other_processes",
    **dict.fromkeys(("too_big", "too_big_to_share", "growth", "preallocation"), "own_memory"),
    "loaded_late": "unknown",
}


class Unusable(Exception):
    """Completes "FILE was left out: ..."."""


class Card(NamedTuple):
    uuid: str
    name: str
    asked: int  # the job's limit, or else the whole card
    peak: int
    libraries: int
    rescues: int
    waits: int
    waited_ms: int


class Failure(NamedTuple):
    cause: str  # one of CAUSES
    reason: str
    card: str | None  # a uuid
    provisional: bool
    curable: bool


class Record(NamedTuple):
    uid: int  # the file's owner, whatever the file says
    job: str
    host: str
    program: str
    started_ms: int
    updated_ms: int
    exit_status: int | None
    observed: bool
    cards: list[Card]
    failures: list[Failure]


def number(value: object, field: str, lowest: int = 0, highest: int = LARGEST_FIGURE) -> int:
    if type(value) is int and lowest <= value <= highest:
        return value
    raise Unusable(f"{field} should be a whole number from {lowest} to {highest}")


def text(value: object, field: str) -> str:
    if type(value) is str and len(value) <= LONGEST_NAME:
        return value
    raise Unusable(f"{field} should be text of up to {LONGEST_NAME} characters")


def flag(value: object, field: str) -> bool:
    if value is None or type(value) is bool:
        return bool(value)
    raise Unusable(f"{field} should be true or false")


def members(value: object, field: str) -> dict[str, Any]:
    if type(value) is dict:
        return value
    raise Unusable(f"{field} should be an object")


def items(value: object, field: str) -> list[object]:
    if type(value) is list:
        return value
    raise Unusable(f"{field} should be a list")


def parse_card(value: object) -> Card:
    card = members(value, "a card")
    counters = members(card["counters"], "counters")
    total, limit = number(card["total"], "total"), card["limit"]
    return Card(
        text(card["uuid"], "uuid"),
        text(card["name"], "name"),
        total if limit is None else min(number(limit, "limit"), total),
        number(card["peak"], "peak"),
        number(card["libraries_peak"], "libraries_peak"),
        number(counters.get("rescued", 0), "rescued"),
        number(counters.get("waits", 0), "waits"),
        number(counters.get("waited_ms", 0), "waited_ms"),
    )


def parse_failure(value: object) -> Failure:
    failure = members(value, "a failure")
    cause = SAME_CAUSE.get(text(failure["cause"], "cause"), "unknown")
    reason = text(failure["reason"], "reason")
    return Failure(
        CAUSE_OF_REFUSAL.get(reason, cause) if cause == "refusal" else cause,
        reason,
        None if failure["card"] is None else text(failure["card"], "card"),
        flag(failure.get("provisional"), "provisional"),
        flag(failure.get("curable"), "curable"),
    )


def parse(data: bytes, uid: int) -> Record:
    if len(data) > LARGEST:
        raise Unusable(f"it is over {LARGEST >> 10} KiB")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        raise Unusable("it is not JSON, or is cut short" if data else "it is empty") from None
    if type(fields) is not dict or fields.get("format") != FORMAT:
        raise Unusable("it is not a record")
    try:
        if number(fields["version"], "version", 1) > VERSION:
            raise Unusable("a newer cuheadroom wrote it. Upgrade this one")
        started = number(fields["started_ms"], "started_ms", FIRST_MS, LAST_MS)
        status = fields["exit_status"]
        return Record(
            uid,
            text(fields["job"], "job"),
            text(fields["host"], "host"),
            text(fields["program"], "program"),
            started,
            number(fields["updated_ms"], "updated_ms", started, LAST_MS),
            None if status is None else number(status, "exit_status", 0, 255),
            flag(fields.get("observed"), "observed"),
            [parse_card(card) for card in items(fields["cards"], "cards")],
            [parse_failure(failure) for failure in items(fields["failures"], "failures")],
        )
    except KeyError as missing:
        raise Unusable(f"{missing.args[0]} is missing") from None
