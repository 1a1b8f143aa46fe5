"""A comparison as one page."""

from __future__ import annotations

from collections.abc import Iterator

from ..terminal import format_size
from . import compare, words
from .chart import STACK, Chart, layer_sizes
from .markup import Markup, tag
from .model import Card, Sample
from .page import document, failure_section

LABELS = {"cached": "Merely cached", **{part.key: part.label for part in words.PARTS}}


def bar(card: Card, largest: int) -> Markup:
    """The card at the job's peak, in the layers of its timeline. All bars have one scale."""
    sizes = layer_sizes(Sample(0, card.at_peak, card.cached_at(card.at_peak)))
    parts = (
        tag(
            "i",
            class_=key,
            style=f"width:{sizes[key] / card.total:.2%}",
            title=f"{LABELS[key]}: {format_size(sizes[key])}",
        )
        for key in STACK
    )
    return tag("div", *parts, class_="bar", style=f"width:{card.total / largest:.2%}")


def table(comparison: compare.Comparison) -> Markup:
    figures = comparison.figures
    largest = max((row.card.total for row in comparison.rows), default=1)
    headings = ["", "The card at the peak", *(figure.heading for figure in figures)]
    rows = (
        tag(
            "tr",
            tag("th", row.label, scope="row"),
            tag("td", bar(row.card, largest)),
            *(tag("td", figure.show(row.card)) for figure in figures),
        )
        for row in comparison.rows
    )
    heading = tag("tr", *(tag("th", heading) for heading in headings))
    return tag("table", tag("thead", heading), tag("tbody", *rows), class_="usage compared")


def timelines(comparison: compare.Comparison) -> Iterator[Markup]:
    longest = max(report.elapsed_ms for _, report in comparison.reports)
    for file, report in comparison.reports:
        charts = (
            tag(
                "div",
                tag("p", words.card_title(card), class_="note"),
                tag("div", Chart(card, report.elapsed_ms, longest).render(), class_="chart"),
            )
            for card in report.cards
        )
        yield tag(
            "section",
            tag("h2", file),
            tag("p", f"{words.process(report)}. {words.outcome(report)}", class_="note"),
            *map(failure_section, report.failures),
            *charts,
        )


def render(comparison: compare.Comparison) -> str:
    keys = (tag("span", tag("i", class_=f"swatch {key}"), LABELS[key]) for key in STACK)
    return document(
        f"GPU memory in {words.plural(len(comparison.reports), 'report')}",
        tag("h1", compare.TITLE),
        tag(
            "section",
            tag("h2", compare.DIFFERENCES),
            tag("ul", *(tag("li", line) for line in comparison.sentences), class_="differences"),
            tag("div", table(comparison), class_="chart"),
            tag("p", *keys, class_="note legend"),
        ),
        *timelines(comparison),
    )
