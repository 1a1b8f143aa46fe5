"""A history as one page. Like a report's, it has no script and loads nothing."""

from __future__ import annotations

from ..report.markup import Markup, tag
from ..report.page import document
from . import chart, words
from .jobs import CURABLE, FAILED, NO_FAILURE, SAVED, Job
from .summary import Tally, summarise

TITLE = "What became of the jobs"

STYLE = """
.failed-job { --colour: #c62f2f; }
.would_be_saved-job { --colour: #f4b63f; }
.saved-job { --colour: #2f9e80; }
.no_failure-job { --colour: #a9cbf5; }
.answers { display: flex; flex-wrap: wrap; gap: 0 14px; }
.answers section {
  flex: 1 1 160px; padding: 12px 16px; border-top: 4px solid var(--colour, var(--line));
  color: var(--muted); font-size: 14px;
}
.answers b { display: block; color: var(--text); font-size: 28px; line-height: 1.25; }
.key span { display: inline-block; margin-right: 16px; }
.groups { width: 100%; min-width: 700px; border-collapse: collapse; font-size: 14px; }
.groups th { color: var(--muted); font-weight: 400; text-align: left; }
.groups tr > * { padding: 4px 16px 4px 0; }
.groups tbody tr { border-top: 1px solid var(--line); }
.groups .figure {
  width: 1%; font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap;
}
.groups tr > :last-child { width: 30%; padding: 0 0 0 8px; }
.parts { display: flex; height: 14px; }
.parts i { min-width: 1px; background: var(--colour); }
"""


def key(jobs: list[Job]) -> Markup:
    present = {job.outcome for job in jobs}
    entries = [
        tag("span", tag("i", class_=f"swatch {outcome}-job"), words.OUTCOMES[outcome])
        for outcome in chart.STACK
        if outcome in present
    ]
    return tag("p", *entries, class_="note key")


def bar(tally: Tally, longest: int) -> Markup:
    counts = {
        FAILED: tally.failed - tally.would_be_saved,
        CURABLE: tally.would_be_saved,
        SAVED: tally.saved,
        NO_FAILURE: tally.jobs - tally.failed - tally.saved,
    }
    parts = [
        tag("i", class_=f"{outcome}-job", style=f"width: {count / longest:.2%}")
        for outcome, count in counts.items()
        if count
    ]
    return tag("div", *parts, class_="parts")


def table_section(table: words.Table) -> Markup:
    longest = max(row.tally.jobs for row in table.rows)
    heading = [
        *(tag("th", name) for name in table.names),
        *(tag("th", name, class_="figure") for name in table.figures),
        tag("th"),
    ]
    rows = [
        tag(
            "tr",
            *(tag("td", name) for name in row.names),
            *(tag("td", figure, class_="figure") for figure in row.figures),
            tag("td", bar(row.tally, longest)),
        )
        for row in table.rows
    ]
    grid = tag("table", tag("thead", tag("tr", *heading)), tag("tbody", *rows), class_="groups")
    notes = [tag("p", table.omitted, class_="note")] if table.omitted else []
    return tag("section", tag("h2", table.title), tag("div", grid, class_="chart"), *notes)


def chart_section(title: str, columns: list[chart.Column], note: Markup) -> Markup:
    return tag("section", tag("h2", title), note, chart.draw(columns, title))


def render(jobs: list[Job]) -> str:
    if not jobs:
        return document(TITLE, tag("h1", TITLE), tag("p", words.NO_JOBS))
    summary = summarise(jobs)
    answers = [
        tag("section", tag("b", figure), phrase, class_=f"{kind}-job")
        for kind, figure, phrase in words.headlines(summary)
    ]
    unit, columns = chart.through_time(jobs)
    asked = "A job asks for its limit, or else for the whole of each card that it uses."
    return document(
        TITLE,
        tag("h1", TITLE),
        tag("p", words.period(summary, jobs), class_="note"),
        tag("div", *answers, class_="answers"),
        chart_section(f"Jobs started, each {unit}", columns, key(jobs)),
        *map(table_section, words.tables(summary)),
        chart_section(
            "Jobs by how much they used of the memory that they asked for",
            chart.by_share_used(jobs),
            tag("p", asked, class_="note"),
        ),
        style=STYLE,
    )
