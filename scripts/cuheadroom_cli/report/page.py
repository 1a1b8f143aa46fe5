"""A report as one page. It has no script and loads nothing, so it is safe to mail and to open."""

from __future__ import annotations

import re

from ..terminal import format_size
from . import flame, holders, words
from .chart import Chart, event_class
from .findings import findings
from .markup import Markup, tag
from .model import Card, Failure, Report
from .style import STYLE

DOCTYPE = "<!doctype html>"

SETTING = re.compile(r"((?:CUHEADROOM_\w+|gpuarray\.preallocate)=[-\w]+)")


def prose(sentence: str) -> list[str]:
    """Sets apart what the reader may want to paste."""
    pieces = SETTING.split(sentence)
    return [tag("code", piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def failure_section(failure: Failure) -> Markup:
    message = tag("pre", "\n".join(words.failure_lines(failure)))
    return tag("section", tag("h3", words.failure_heading(failure)), message, class_="failed")


def usage_table(report: Report, card: Card) -> Markup:
    """Its swatches are the chart's legend."""
    heading = tag("tr", tag("th"), *(tag("th", column) for column in words.columns(report)))
    rows = [
        tag(
            "tr",
            tag("th", tag("i", class_=f"swatch {row.key}"), row.label, scope="row"),
            tag("td", row.at_peak),
            tag("td", row.at_end),
            class_=f"row-{row.key}" + " detail" * row.is_detail,
        )
        for row in words.rows(card)
    ]
    return tag("table", tag("thead", heading), tag("tbody", *rows), class_="usage")


def event_list(card: Card) -> list[Markup]:
    items = []
    for number, event in enumerate(card.events, 1):
        what, details = words.event_words(event)
        badge = tag("b", str(number), class_=f"badge {event_class(event.kind)}")
        when = tag("span", words.duration(event.ms), class_="when")
        items.append(tag("li", badge, when, tag("span", tag("strong", what), " ", details)))
    parts = [tag("h3", "Events"), tag("ol", *items, class_="events")] if items else []
    if card.events_dropped:
        dropped = f"Not shown: {words.plural(card.events_dropped, 'event')} in mid-run."
        parts.append(tag("p", dropped, class_="note"))
    return parts


def holders_table(report: Report, card: Card) -> Markup:
    heading = tag("tr", *(tag("th", name) for name in (*words.columns(report), "Asked for by")))
    rows = [
        tag(
            "tr",
            tag("td", format_size(site.at_peak)),
            tag("td", format_size(site.at_end)),
            tag("td", tag("strong", site.place), " ", "; ".join(site.details)),
        )
        for site in holders.largest(card)
    ]
    return tag("table", tag("thead", heading), tag("tbody", *rows), class_="holders")


def holders_section(report: Report, card: Card) -> Markup:
    peak, end = (tag("summary", column) for column in words.columns(report))
    return tag(
        "section",
        tag("h2", f"{holders.TITLE} on GPU {card.ordinal}"),
        *(tag("p", note, class_="note") for note in holders.notes(card)),
        holders_table(report, card),
        flame.legend(),
        tag("details", peak, flame.render(card, lambda holder: holder.at_peak), open=""),
        tag("details", end, flame.render(card, lambda holder: holder.at_end)),
    )


def card_section(report: Report, card: Card) -> Markup:
    found = tag("ul", *(tag("li", *prose(finding)) for finding in findings(report, card)))
    return tag(
        "section",
        tag("h2", words.card_title(card)),
        tag("p", words.budget(card), class_="note"),
        tag("p", words.counts(card), class_="note"),
        tag("div", Chart(card, report.elapsed_ms).render(), class_="chart"),
        tag("div", usage_table(report, card), found, class_="columns"),
        *event_list(card),
    )


def document(title: str, *content: Markup, style: str = "") -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name_="viewport", content="width=device-width, initial-scale=1"),
        tag(
            "meta",
            http_equiv="Content-Security-Policy",
            content="default-src 'none'; style-src 'unsafe-inline'",
        ),
        tag("title", title),
        tag("style", Markup(STYLE + style)),
    )
    return f"{DOCTYPE}\n{tag('html', head, tag('body', *content), lang='en')}\n"


def render(report: Report) -> str:
    sections = []
    for card in report.cards:
        sections.append(card_section(report, card))
        sections += [holders_section(report, card)] if card.holders else []
    return document(
        f"GPU memory of {words.process(report)}",
        tag("h1", "Where the memory went"),
        tag("p", tag("strong", words.process(report)), " ", words.outcome(report), class_="note"),
        *map(failure_section, report.failures),
        *(sections or [tag("p", words.NO_CARDS)]),
    )
