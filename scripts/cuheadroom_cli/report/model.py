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
    cached: int | None = None  # the part of `live` that a framework merely caches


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


class Cache(NamedTuple):
    """What a framework said when it was last asked."""

    framework: str
    ms: int
    in_use: int
    cached: int
    most_in_use: int


class Frame(NamedTuple):
    function: str | None
    file: str
    line: int | None  # Python's
    offset: int  # of native code, in its file

    @property
    def is_python(self) -> bool:
        return self.line is not None


class Holder(NamedTuple):
    """The blocks that one stack asked for."""

    at_peak: int
    at_end: int
    library: str | None
    framework: str | None
    stack: list[Frame]  # the outermost first


class Card(NamedTuple):
    ordinal: int
    name: str
    uuid: str
    total: int
    usage: Usage
    libraries: dict[str, int]
    peak: int
    need: int  # 0 in a report from 0.1.0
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
    caches: list[Cache]
    holders: list[Holder]

    @property
    def at_peak(self) -> Usage:
        """The last moment at which the job had most."""
        moments = [self.usage, *(sample.usage for sample in reversed(self.timeline))]
        return max(moments, key=lambda usage: usage.live)

    def cached_at(self, usage: Usage) -> int | None:
        """What was merely cached at the last moment with that usage."""
        return next((s.cached for s in reversed(self.timeline) if s.usage == usage), None)

    @property
    def most_in_use(self) -> int | None:
        """By the frameworks' own word, or at the peak, which may have come after that."""
        if not self.caches:
            return None
        peak = self.at_peak
        cached = self.cached_at(peak)
        at_peak = 0 if cached is None else peak.live - cached
        return max(at_peak, sum(cache.most_in_use for cache in self.caches))

    def peaked_after(self, ms: int) -> bool:
        earlier = (sample.usage.live for sample in self.timeline if sample.ms <= ms)
        return max(earlier, default=0) < self.at_peak.live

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
    is_live: bool = False  # made just now by the process that shows it
