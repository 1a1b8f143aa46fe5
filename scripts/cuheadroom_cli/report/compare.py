"""Several ranks or runs side by side, and what differs most between them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..escapes import printable
from ..terminal import MIB, format_size, join
from . import holders
from .model import Card, Report
from .words import plural

TITLE = "Side by side"
DIFFERENCES = "What differs most"
ALIKE = "Nothing differs by more than a fiftieth of the largest peak, or 2 MiB."

# Sizes that differ by less than both are alike. The second is the driver's own rounding.
LEAST_SHARE = 50
LEAST_SIZE = 2 * MIB
SIZES_TOLD = 6
FILES_NAMED = 3


class Row(NamedTuple):
    """One card of one report."""

    label: str
    file: str
    report: Report
    card: Card


class Figure(NamedTuple):
    key: str
    heading: str
    subject: str  # starts a sentence
    of: Callable[[Card], int | None]
    is_size: bool = True

    def show(self, card: Card) -> str:
        value = self.of(card)
        return "" if value is None else format_size(value) if self.is_size else f"{value:,}"


FIGURES = (
    Figure("peak", "Peak", "The job's peak", lambda card: card.peak),
    Figure("most_in_use", "Most in use", "The most that tensors used", lambda c: c.most_in_use),
    Figure("at_end", "At the end", "The job's memory at the end", lambda card: card.usage.live),
    Figure("libraries", "Libraries", "The most that libraries had", lambda c: c.libraries_peak),
    Figure(
        "rest",
        "Context, others",
        "What the context and other processes had",
        lambda c: c.at_peak.rest,
    ),
    Figure("total", "Card", "The card's size", lambda card: card.total),
    Figure("refusals", "Refusals", "Refusals", lambda c: c.counter("refusals"), is_size=False),
)


class Difference(NamedTuple):
    kind: str  # "failure", "exit", a figure's key, or "code"
    text: str
    values: Sequence[int | None]  # one for each row; for "failure" and "exit", for each file
    spread: int = 0


class Comparison(NamedTuple):
    reports: list[tuple[str, Report]]
    rows: list[Row]
    differences: list[Difference]

    @property
    def figures(self) -> list[Figure]:
        return [f for f in FIGURES if any(f.of(row.card) is not None for row in self.rows)]

    @property
    def sentences(self) -> list[str]:
        return [difference.text for difference in self.differences] or [ALIKE]


def some(labels: Sequence[str]) -> str:
    more = len(labels) - FILES_NAMED
    return join([*labels[:FILES_NAMED], *([plural(more, "other")] if more > 0 else [])])


def contrast(
    kind: str, subject: str, rows: Sequence[Row], values: Sequence[int | None]
) -> Iterator[Difference]:
    known = [(value, row.label) for value, row in zip(values, rows) if value is not None]
    if not known:
        return
    least, most = min(known)[0], max(known)[0]
    high, low = (some([label for v, label in known if v == end]) for end in (most, least))
    if kind == "refusals":
        text = f"{subject}: {most:,} in {high}, against {least:,} in {low}."
    else:
        text = (
            f"{subject} differs by {format_size(most - least)}: {format_size(most)} in {high}, "
            f"against {format_size(least)} in {low}."
        )
    if most > least:
        yield Difference(kind, text, values, most - least)


def outcomes(reports: Sequence[tuple[str, Report]]) -> Iterator[Difference]:
    files = [printable(file) for file, _ in reports]
    failures = [sum(not f.provisional for f in report.failures) for _, report in reports]
    if any(failures) and not all(failures):
        failed = [file for file, count in zip(files, failures) if count]
        yield Difference("failure", f"There was a failure only in {some(failed)}.", failures)
    statuses = [report.exit_status for _, report in reports]
    if 0 in statuses and any(status != 0 for status in statuses):
        ended = [
            f"{file} ({'still running, or killed' if status is None else f'status {status}'})"
            for file, status in zip(files, statuses)
            if status != 0
        ]
        yield Difference("exit", f"Not every process ended well: {some(ended)}.", statuses)


def code(rows: Sequence[Row], least: int) -> Iterator[Difference]:
    """Among the reports that have stacks, what each line held at the peak."""
    tables = [{site.place: site.at_peak for site in holders.sites(row.card)} for row in rows]
    held: dict[str, list[int]] = {}
    for table in tables:
        for place, size in table.items():
            held.setdefault(place, []).append(size)
    recorded = sum(map(bool, tables))
    spreads = {p: max(s) - (min(s) if len(s) == recorded else 0) for p, s in held.items()}
    for place in sorted(spreads, key=lambda place: -spreads[place])[:SIZES_TOLD]:
        if spreads[place] > least:
            values = [table.get(place, 0) if table else None for table in tables]
            yield from contrast("code", f"What {place} held at the peak", rows, values)


def compare(reports: list[tuple[str, Report]]) -> Comparison:
    rows = [
        Row(printable(file) + f", GPU {card.ordinal}" * (len(report.cards) > 1), file, report, card)
        for file, report in reports
        for card in report.cards
    ]
    least = max([LEAST_SIZE, *(row.card.peak // LEAST_SHARE for row in rows)])
    sizes, counts = list(code(rows, least)), []
    for figure in FIGURES:
        values = [figure.of(row.card) for row in rows]
        for difference in contrast(figure.key, figure.subject, rows, values):
            if not figure.is_size:
                counts.append(difference)
            elif difference.spread > least:
                sizes.append(difference)
    sizes.sort(key=lambda difference: (-difference.spread, difference.kind != "peak"))
    return Comparison(reports, rows, [*outcomes(reports), *sizes[:SIZES_TOLD], *counts])


def as_json(comparison: Comparison) -> str:
    document = {
        "format": "cuheadroom-comparison",
        "version": 1,
        "files": [file for file, _ in comparison.reports],
        "rows": [
            {
                "file": row.file,
                "host": row.report.host,
                "pid": row.report.pid,
                "card": row.card.ordinal,
                **{figure.key: figure.of(row.card) for figure in FIGURES},
            }
            for row in comparison.rows
        ],
        "differences": [
            {"kind": difference.kind, "values": difference.values, "text": difference.text}
            for difference in comparison.differences
        ],
    }
    return json.dumps(document, indent=2)
