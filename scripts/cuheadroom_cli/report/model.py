"""A report, as docs/report.md describes it. Sizes are bytes; every string is someone else's."""

from __future__ import annotations

from typing import NamedTuple


class Usage(NamedTuple):
    """Where the memory in use was at one moment."""

    live: int
    idle: int
    held: int
    libraries: int
    rest: int

    @property
    def used(self) -> int:
        return sum(self)


class Sample(NamedTuple):
    ms: int
    usage: Usage


class Event(NamedTuple):
    ms: int
    kind: str
    call: str | None
    size: int
    repeats: int


class Growth(NamedTuple):
    length: int
    first: int
    last: int
    sum: int


class Card(NamedTuple):
    ordinal: int
    name: str
    uuid: str
    total: int
    usage: Usage
    libraries: dict[str, int]
    peak: int
    libraries_peak: int
    shown_total: int
    arena: int
    reserve: int
    lent: int
    limit: int | None
    counters: dict[str, int]
    growth: Growth
    events: list[Event]
    events_dropped: int
    timeline: list[Sample]

    @property
    def at_peak(self) -> Usage:
        """The last moment at which the job had most."""
        moments = [self.usage, *(sample.usage for sample in reversed(self.timeline))]
        return max(moments, key=lambda usage: usage.live)

    def counter(self, name: str) -> int:
        return self.counters.get(name, 0)


class Failure(NamedTuple):
    ms: int
    card: int | None
    repeats: int
    provisional: bool
    message: str


class Report(NamedTuple):
    written: int
    elapsed_ms: int
    program: str
    pid: int
    host: str
    job: str | None
    exit_status: int | None
    failures: list[Failure]
    cards: list[Card]
