"""A history for other programs: JSON and CSV."""

from __future__ import annotations

import csv
import io
import json
import re

from ..escapes import printable
from . import times
from .jobs import Job
from .summary import Groups, summarise

# Raised only if a field is removed or changes its meaning.
JSON_VERSION = 1

# Many JSON readers refuse half of a surrogate pair.
SURROGATE = re.compile("[\ud800-\udfff]")

# What a spreadsheet shows as it is. It would run =1+1, and make other things of 007, 1e5 and 3-4.
WHOLE_NUMBER = re.compile("0|[1-9][0-9]{0,10}")
NOT_A_WORD = re.compile(
    r"true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ .]*[0-9].*",
    re.IGNORECASE,
)

COLUMNS = (
    *("started", "last_seen", "user", "uid", "job", "program", "processes", "observed"),
    *("exit_status", "outcome", "cause", "reason", "asked", "used", "libraries", "rescues"),
    *("waits", "waited_ms"),
)
CARD_COLUMNS = {"hosts": "host", "cards": "name", "uuids": "uuid"}


def row(job: Job) -> tuple[str | int | None, ...]:
    """In the order of COLUMNS."""
    cause, reason = job.failures[0][1][:2] if job.failures else (None, None)
    return (
        *(times.utc(job.started_ms), times.utc(job.updated_ms), job.user, job.uid, job.name),
        *(job.program, job.processes, job.observed, job.exit_status, job.outcome, cause, reason),
        *(job.asked, job.used, sum([card.libraries for card in job.cards]), job.rescues),
        *(job.waits, job.waited_ms),
    )


def listed(groups: Groups, *names: str) -> list[dict[str, object]]:
    return [{**dict(zip(names, key)), **tally._asdict()} for key, tally in groups]


def as_json(jobs: list[Job], left_out: int) -> str:
    summary = summarise(jobs)
    document = {
        "version": JSON_VERSION,
        "left_out": left_out,
        "total": summary.total._asdict(),
        "causes": listed(summary.causes, "cause", "reason"),
        "users": listed(summary.users, "user"),
        "models": listed(summary.models, "name"),
        "cards": listed(summary.cards, "host", "uuid"),
        "jobs": [
            dict(zip(COLUMNS, row(job)), cards=[card._asdict() for card in job.cards])
            for job in jobs
        ],
    }
    text = json.dumps(document)
    if "\\ud" in text:  # seldom, so it may be slow
        whole = SURROGATE.sub("\ufffd", json.dumps(document, ensure_ascii=False))
        text = json.dumps(json.loads(whole))
    return text


def as_text(name: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text."""
    name = printable(name)
    is_word = name[:1].isalpha() and not NOT_A_WORD.fullmatch(name)
    return name if is_word or not name or WHOLE_NUMBER.fullmatch(name) else f"'{name}"


def as_csv(jobs: list[Job]) -> bytes:
    # Text is always quoted, or a reader that splits at semicolons would find a formula after one.
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*COLUMNS, *CARD_COLUMNS])
    names = [COLUMNS.index(name) for name in ("user", "job", "program", "reason")]
    for job in jobs:
        cells = list(row(job))
        for index in names:
            cells[index] = as_text(str(cells[index] or ""))
        for field in CARD_COLUMNS.values():
            cells.append(as_text(", ".join(sorted({getattr(card, field) for card in job.cards}))))
        writer.writerow(cells)
    return output.getvalue().encode()
