"""A history in the terminal."""

from __future__ import annotations

from ..terminal import format_size, format_table
from . import times, words
from .jobs import Job
from .summary import summarise


def format_groups(table: words.Table) -> str:
    heading = [name.upper() for name in (*table.names, *table.figures)]
    rows = [[*row.names, *row.figures] for row in table.rows]
    lines = format_table([heading, *rows], right=range(len(table.names), len(heading)))
    return "\n".join(filter(None, [lines, table.omitted]))


def render_summary(jobs: list[Job]) -> str:
    summary = summarise(jobs)
    answers = [["", figure, phrase] for _, figure, phrase in words.headlines(summary)]
    opening = f"{words.period(summary, jobs)}\n{format_table(answers, right=[1])}"
    return "\n\n".join([opening, *map(format_groups, words.tables(summary))])


def render_jobs(jobs: list[Job]) -> str:
    heading = ["STARTED", "USER", "JOB", "PROGRAM", "ASKED", "USED", "EXIT", "OUTCOME"]
    rows = [
        [
            times.local(job.started_ms),
            job.user,
            job.name,
            job.program,
            format_size(job.asked),
            format_size(job.used),
            "-" if job.exit_status is None else str(job.exit_status),
            ": ".join(
                [
                    words.OUTCOMES[job.outcome],
                    *(words.reason(f.reason) for _, f in job.failures[:1]),
                ]
            ),
        ]
        for job in jobs
    ]
    return format_table([heading, *rows], right=range(4, 7))
