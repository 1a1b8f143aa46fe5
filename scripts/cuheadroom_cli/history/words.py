"""The wording and the tables that the terminal and the page share."""

from __future__ import annotations

from typing import NamedTuple

from ..report.words import duration, plural
from . import times
from .jobs import CURABLE, FAILED, NO_FAILURE, SAVED, Job
from .summary import Groups, Summary, Tally

# Of each table. --json has the rest.
MOST_ROWS = 10

NO_JOBS = "No job has left a record that matches."

OUTCOMES = {
    FAILED: "failed",
    CURABLE: "would have been saved",
    SAVED: "saved",
    NO_FAILURE: "no GPU failure",
}

# The library's reasons, each as the subject of its message. Any other is shown by its name.
REASONS = {
    "neighbours": "Other processes held the card",
    "too_big_to_share": "Too big to share the card",
    "too_big": "Too big for the card",
    "growth": "The job's memory kept growing",
    "preallocation": "The framework took the card up front",
    "filled_card": "The job left no room for a library",
    "reserve": "The reserve was kept from the job",
    "limit": "The job reached its limit",
    "arena": "The arena held the memory",
    "loaded_late": "cuheadroom was loaded too late",
    "exclusive": "The card was in exclusive use",
    "prohibited": "The card allowed no computing",
    "capture": "A call during stream capture",
    "fork": "CUDA was used after a fork",
    "fault": "A kernel had faulted",
    "no_driver": "There was no driver",
    "old_driver": "The driver was too old",
    "mismatch": "Libraries of different versions",
    "host_memory": "The host was out of memory",
    "descriptors": "A convolution's shapes were wrong",
    "kernel_cache": "The kernel cache was unusable",
    "unexplained": "Unexplained",
}


class Row(NamedTuple):
    names: tuple[str, ...]
    figures: list[str]
    tally: Tally


class Table(NamedTuple):
    title: str
    names: tuple[str, ...]  # the headings of the columns of text
    figures: tuple[str, ...]  # and of those that follow
    rows: list[Row]
    omitted: str  # a sentence, or nothing


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def reason(name: str) -> str:
    return REASONS.get(name, name)


def period(summary: Summary, jobs: list[Job]) -> str:
    processes = f"{summary.processes:,} process{'' if summary.processes == 1 else 'es'}"
    first, last = jobs[0].started_ms, max(job.updated_ms for job in jobs)
    return (
        f"{plural(len(jobs), 'job')} of {plural(len(summary.users), 'user')}, with {processes}, "
        f"from {times.local(first)} to {times.local(last)}."
    )


def headlines(summary: Summary) -> list[tuple[str, str, str]]:
    """Each answer's kind, its figure, and the words that follow the figure."""
    total = summary.total
    lines = [(FAILED, f"{total.failed:,}", f"failed ({percent(total.failed / total.jobs)})")]
    if summary.observed:
        of = f"of them would have been saved ({plural(summary.observed, 'job')} only observed)"
        lines.append((CURABLE, f"{total.would_be_saved:,}", of))
    if summary.observed < total.jobs:
        saved = f"saved ({percent(total.saved / total.jobs)})"
        lines.append((SAVED, f"{total.saved:,}", saved))
    if summary.waited:
        waited = f"waited for memory, {duration(summary.waited_ms)} in all"
        lines.append(("waited", f"{summary.waited:,}", waited))
    used = "of the memory asked for was used, by the median job"
    return [*lines, ("used", percent(total.median_share_used), used)]


def tables(summary: Summary) -> list[Table]:
    def table(title: str, names: tuple[str, ...], groups: Groups, *wanted: str) -> Table:
        headings = tuple(h for h in wanted if h != "Would be saved" or summary.observed)
        rows = []
        for key, tally in groups[:MOST_ROWS]:
            cells = {
                "Jobs": f"{tally.jobs:,}",
                "Failed": f"{tally.failed:,}",
                "Would be saved": f"{tally.would_be_saved:,}",
                "Saved": f"{tally.saved:,}",
                "Memory used": percent(tally.median_share_used),
            }
            rows.append(Row(key, [cells[heading] for heading in headings], tally))
        more = len(groups) - len(rows)
        omitted = f"And {more:,} more, which --json lists." if more else ""
        return Table(title, names, headings, rows, omitted)

    failures = "Failed", "Would be saved"
    everything = "Jobs", *failures, "Saved", "Memory used"
    causes: Groups = [((reason(key[1]), key[0]), tally) for key, tally in summary.causes]
    all_tables = [
        table("Why jobs failed", ("Reason", "Cause"), causes, *failures),
        table("Whose jobs", ("User",), summary.users, *everything),
        table("On which kind of card", ("Card",), summary.models, *everything),
        table("The cards with most failures", ("Host", "UUID"), summary.cards, *failures),
    ]
    return [table for table in all_tables if table.rows]
