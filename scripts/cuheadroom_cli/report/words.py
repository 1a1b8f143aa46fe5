"""The wording that the table and the page share. Text from the file leaves here printable."""

from __future__ import annotations

import time
from typing import NamedTuple

from ..escapes import printable
from ..terminal import format_size, join
from .model import Card, Event, Failure, Report, Usage


class Part(NamedTuple):
    key: str  # a field of Usage
    label: str
    phrase: str  # completes "300 MiB ..."

    def of(self, usage: Usage) -> int:
        size: int = getattr(usage, self.key)
        return size


PARTS = (
    Part("live", "The job", "of the job's"),
    Part("idle", "Idle in the pool", "idle in the pool"),
    Part("held", "Reserve held", "held as the reserve"),
    Part("libraries", "Libraries", "for libraries"),
    Part("rest", "Context and other processes", "for the context and other processes"),
)

# Each kind of event, and what its size means.
EVENTS = {
    "handle": ("Handle made", "took {}"),
    "rescue": ("Rescued", "took {}"),
    "refusal": ("Refused", "{}"),
    "loan": ("Loan", "{} of the reserve"),
    "failure": ("Failed", "needed {}"),
    "wait": ("Waited", "for {}"),
    "reset": ("Context ended", "{}"),
}

NO_CARDS = "The process never had a context on a card, so there are no figures."


class Row(NamedTuple):
    key: str  # a part's, or "library", "in-use", "cached", "free" or "total"
    label: str
    at_peak: str
    at_end: str

    @property
    def is_detail(self) -> bool:
        return self.key in ("library", "in-use", "cached")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(ms: int) -> str:
    """In the two largest units: "40 ms", "1.5 s", "2 min 5 s", "3 d 4 h"."""
    if ms < 60_000:
        return f"{ms} ms" if 0 < ms < 1000 else f"{ms // 10 / 100:g} s"
    minutes, seconds = divmod(ms // 1000, 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    units = [(days, "d"), (hours, "h"), (minutes, "min"), (seconds, "s")]
    first = next(i for i, (count, _) in enumerate(units) if count)
    return " ".join(f"{count} {unit}" for count, unit in units[first : first + 2] if count)


def process(report: Report) -> str:
    job = f", job {report.job}" if report.job else ""
    return printable(f"{report.program} (pid {report.pid} on {report.host}{job})")


def outcome(report: Report) -> str:
    try:
        when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(report.written))
    except (OverflowError, OSError, ValueError):
        when = "an unknown time"
    ran = f"{duration(report.elapsed_ms)} on the GPU"
    if report.is_live:
        return f"As of {when}."
    if report.exit_status is None:
        return f"Still running, or killed: last seen at {when}, after {ran}."
    return f"Exited with status {report.exit_status} at {when}, after {ran}."


def card_title(card: Card) -> str:
    return printable(f"GPU {card.ordinal}: {card.name}, {format_size(card.total)}")


def budget(card: Card) -> str:
    figures = [
        ("Job's peak", card.peak),
        ("reserve", card.reserve),
        ("shown as total", card.shown_total),
        *([("limit", card.limit)] if card.limit else []),
        *([("arena", card.arena)] if card.arena else []),
    ]
    return ", ".join(f"{name} {format_size(size)}" for name, size in figures) + "."


def counts(card: Card) -> str:
    labels = {"failures": "failures other than refusals"}
    listed = ", ".join(f"{labels.get(name, name)} {n:,}" for name, n in card.counters.items())
    return printable(f"Counts: {listed}.")


def columns(report: Report) -> tuple[str, str]:
    if report.is_live:
        return "At the peak", "Now"
    return "At the peak", "Last seen" if report.exit_status is None else "At exit"


def cached_label(card: Card) -> str:
    frameworks = [printable(cache.framework) for cache in card.caches]
    return f"Cached by {join(frameworks)}"


def cache_rows(card: Card) -> list[Row]:
    """A column is blank if no framework had been asked by then."""
    moments = [(usage.live, card.cached_at(usage)) for usage in (card.at_peak, card.usage)]
    in_use = ["" if cached is None else format_size(live - cached) for live, cached in moments]
    spare = ["" if cached is None else format_size(cached) for _, cached in moments]
    return [Row("in-use", "In use", *in_use), Row("cached", cached_label(card), *spare)]


def rows(card: Card) -> list[Row]:
    """The parts, which add up to the total in both columns."""
    peak, end = card.at_peak, card.usage
    table = []
    for part in PARTS:
        table.append(Row(part.key, part.label, *(format_size(part.of(u)) for u in (peak, end))))
        if part.key == "live" and card.caches:
            table += cache_rows(card)
        if part.key == "libraries":  # only their sum is kept through time
            for name, size in sorted(card.libraries.items(), key=lambda item: -item[1]):
                then = format_size(size) if peak.libraries == end.libraries else ""
                table.append(Row("library", printable(name), then, format_size(size)))
    table.append(Row("free", "Free", *(format_size(card.total - u.used) for u in (peak, end))))
    table.append(Row("total", "Total", format_size(card.total), format_size(card.total)))
    return table


def failure_heading(failure: Failure) -> str:
    repeats = f", {plural(failure.repeats, 'time')} in all" if failure.repeats > 1 else ""
    doubt = ", with no success yet" if failure.provisional else ""
    return f"Failure at {duration(failure.ms)}{repeats}{doubt}"


def failure_lines(failure: Failure) -> list[str]:
    return [printable(line) for line in failure.message.split("\n")]


def event_words(event: Event) -> tuple[str, str]:
    """What happened, and its details."""
    what, size = EVENTS.get(event.kind, (event.kind, "{}"))
    details = [
        event.call,
        size.format(("up to " if event.repeats > 1 else "") + format_size(event.size))
        if event.size
        else None,
        plural(event.repeats, "time") if event.repeats > 1 else None,
    ]
    return printable(what), printable(", ".join(filter(None, details)))
