"""A report for the terminal."""

from __future__ import annotations

from ..terminal import format_table, wrap
from . import words
from .findings import findings
from .model import Card, Failure, Report


def render_failure(failure: Failure) -> str:
    lines = [words.failure_heading(failure) + ":"]
    for line in words.failure_lines(failure):
        body = line.lstrip(" ")
        lines.append(wrap(body, first=" " * (2 + len(line) - len(body))))
    return "\n".join(lines)


def render_card(report: Report, card: Card) -> list[str]:
    table = [
        (("    " if row.key == "library" else "  ") + row.label, row.at_peak, row.at_end)
        for row in words.rows(card)
    ]
    return [
        words.card_title(card)
        + "\n"
        + format_table([("", *words.columns(report)), *table], {1, 2}),
        wrap(words.budget(card), first="  ") + "\n" + wrap(words.counts(card), first="  "),
        "\n".join(wrap(finding, first="  - ") for finding in findings(card)),
    ]


def render(report: Report) -> str:
    blocks = [f"{words.process(report)}\n{words.outcome(report)}"]
    blocks += map(render_failure, report.failures)
    for card in report.cards:
        blocks += render_card(report, card)
    if not report.cards:
        blocks.append(words.NO_CARDS)
    return "\n\n".join(filter(None, blocks))
