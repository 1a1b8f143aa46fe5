"""A report for the terminal."""

from __future__ import annotations

from ..terminal import format_size, format_table, wrap
from . import compare, holders, words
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
        (("    " if row.is_detail else "  ") + row.label, row.at_peak, row.at_end)
        for row in words.rows(card)
    ]
    return [
        words.card_title(card)
        + "\n"
        + format_table([("", *words.columns(report)), *table], {1, 2}),
        wrap(words.budget(card), first="  ") + "\n" + wrap(words.counts(card), first="  "),
        "\n".join(wrap(finding, first="  - ") for finding in findings(report, card)),
    ]


def render_holders(report: Report, card: Card) -> list[str]:
    table = [("", *words.columns(report), "Asked for by")]
    for site in holders.largest(card):
        table.append(("", format_size(site.at_peak), format_size(site.at_end), site.place))
        table += [("", "", "", f"  {detail}") for detail in site.details]
    return [
        f"{holders.TITLE} on GPU {card.ordinal}\n{format_table(table, {1, 2})}",
        "\n".join(wrap(note, first="  - ") for note in holders.notes(card)),
    ]


def render_comparison(comparison: compare.Comparison) -> str:
    figures = comparison.figures
    table = [
        ("", "", *(figure.heading for figure in figures)),
        *(("", row.label, *(f.show(row.card) for f in figures)) for row in comparison.rows),
    ]
    told = "\n".join(wrap(sentence, first="  - ") for sentence in comparison.sentences)
    numbers = range(2, len(table[0]))
    return f"{compare.TITLE}\n{format_table(table, numbers)}\n\n{compare.DIFFERENCES}\n{told}"


def render(report: Report) -> str:
    blocks = [f"{words.process(report)}\n{words.outcome(report)}"]
    blocks += map(render_failure, report.failures)
    for card in report.cards:
        blocks += render_card(report, card)
        blocks += render_holders(report, card) if card.holders else []
    if not report.cards:
        blocks.append(words.NO_CARDS)
    return "\n\n".join(filter(None, blocks))
