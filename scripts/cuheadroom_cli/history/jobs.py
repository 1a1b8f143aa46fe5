"""From processes' records to jobs, and what became of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..processes import user_name
from .record import SILENT_MS, Card, Failure, Record

FAILED, CURABLE, SAVED, NO_FAILURE = "failed", "would_be_saved", "saved", "no_failure"


class Use(NamedTuple):
    """What a job's processes together made of one card."""

    host: str
    uuid: str
    name: str
    asked: int
    used: int
    libraries: int  # part of `used`


class Job(NamedTuple):
    started_ms: int
    updated_ms: int
    user: str
    uid: int
    name: str
    program: str
    processes: int
    observed: bool
    exit_status: int | None
    outcome: str
    failures: list[tuple[str, Failure]]  # that a process did not survive, each with its host
    cards: list[Use]
    asked: int
    used: int
    rescues: int
    waits: int
    waited_ms: int

    @property
    def has_failed(self) -> bool:
        return self.outcome in (FAILED, CURABLE)

    @property
    def share(self) -> float | None:
        """Of the memory that it asked for, what it used."""
        return self.used / self.asked if self.asked else None


def is_running(record: Record, now_ms: int) -> bool:
    """As far as can be told: a process that was killed looks the same until it misses a write."""
    return record.exit_status is None and now_ms < record.updated_ms + SILENT_MS


def fatal_failures(record: Record, now_ms: int) -> list[Failure]:
    if record.exit_status == 0:
        return []
    return [f for f in record.failures if not (f.provisional and is_running(record, now_ms))]


def use_of(users: list[tuple[Record, Card]], now_ms: int) -> Use:
    """Adds up the peaks of processes that ran at once, but not of those that took turns."""
    changes = []
    for record, card in users:
        end = max(now_ms, record.updated_ms) if is_running(record, now_ms) else record.updated_ms
        size = card.peak + card.libraries
        changes += [(record.started_ms, size, card.libraries), (end + 1, -size, -card.libraries)]
    used = libraries = 0
    most = (0, 0)
    for _, size, cost in sorted(changes):
        used += size
        libraries += cost
        most = max(most, (used, libraries))
    record, card = users[0]
    asked = max(card.asked for _, card in users)
    return Use(record.host, card.uuid, card.name, asked, min(most[0], asked), min(most[1], asked))


def job_of(records: list[Record], now_ms: int) -> Job:
    records.sort(key=lambda record: record.started_ms)
    by_card = defaultdict(list)
    failures = []
    curable, observed = True, False
    status: int | None = 0
    updated = rescues = waits = waited_ms = 0
    for record in records:
        for card in record.cards:
            by_card[record.host, card.uuid].append((record, card))
            rescues += card.rescues
            waits += card.waits
            waited_ms += card.waited_ms
        for failure in fatal_failures(record, now_ms):
            failures.append((record.host, failure))
            curable &= record.observed and failure.curable
        observed |= record.observed
        updated = max(updated, record.updated_ms)
        if not status and record.exit_status != 0:  # an error says more than no exit at all
            status = record.exit_status

    if failures:
        outcome = CURABLE if curable else FAILED
    elif (rescues and not status) or (waits and status == 0):  # it may have been killed waiting
        outcome = SAVED
    else:
        outcome = NO_FAILURE
    cards = [use_of(users, now_ms) for users in by_card.values()]
    first = records[0]
    return Job(
        started_ms=first.started_ms,
        updated_ms=updated,
        user=user_name(first.uid),
        uid=first.uid,
        name=first.job,
        program=first.program,
        processes=len(records),
        observed=observed,
        exit_status=status,
        outcome=outcome,
        failures=failures,
        cards=cards,
        asked=sum([card.asked for card in cards]),
        used=sum([card.used for card in cards]),
        rescues=rescues,
        waits=waits,
        waited_ms=waited_ms,
    )


def gather(records: Iterable[Record], now_ms: int) -> list[Job]:
    """The oldest first. As for a limit, processes are one job if they have one user and name."""
    by_job = defaultdict(list)
    for record in records:
        by_job[record.uid, record.job].append(record)
    jobs = [job_of(records, now_ms) for records in by_job.values()]
    return sorted(jobs, key=lambda job: (job.started_ms, job.uid, job.name))
