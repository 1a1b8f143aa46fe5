"""Says what became of jobs, from the records that CUHEADROOM_HISTORY=DIRECTORY had them leave.

cuheadroom history --since 7d             how many failed and why, how many were saved, and whose
cuheadroom history --user ada --jobs      a line for each of one user's jobs
cuheadroom history --html history.html    a page with charts
"""

from __future__ import annotations

import argparse
import fnmatch
import gc
import sys
import time
from collections.abc import Callable

from .. import Error, ctl
from ..escapes import complain, say
from ..processes import user_name
from ..report import save_page
from . import export, page, text, times, words
from .directory import Directory
from .jobs import Job, gather
from .record import SILENT_MS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory", metavar="DIRECTORY", nargs="?", help="default: CUHEADROOM_HISTORY"
    )
    which = parser.add_argument_group("which jobs")
    which.add_argument(
        "--since",
        metavar="TIME",
        help="those that ran at or after TIME: an age such as 7d or 12h, or a local date such as "
        "2026-03-01 or 2026-03-01T14:00",
    )
    which.add_argument(
        "--until", metavar="TIME", help="those that started by TIME; a date means its end"
    )
    which.add_argument("--user", action="append", help="a name or a uid; may be repeated")
    which.add_argument(
        "--job", action="append", help="a name, or a pattern such as 'train-*'; may be repeated"
    )
    which.add_argument("--failed", action="store_true", help="only those that failed")

    form = parser.add_argument_group("instead of the summary").add_mutually_exclusive_group()
    form.add_argument("--jobs", action="store_true", help="print a line for each job")
    form.add_argument("--json", action="store_true", help="print the summary and the jobs as JSON")
    form.add_argument("--csv", action="store_true", help="print the jobs as CSV")
    form.add_argument(
        "--html",
        metavar="PAGE",
        nargs="?",
        const="history.html",
        help="write a self-contained page (default: history.html); - for standard output",
    )


def configured_directory() -> str | None:
    configuration = ctl.configuration()
    for problem in configuration.problems:
        if problem.variable == "CUHEADROOM_HISTORY":
            complain(problem.message)
    return configuration.settings["HISTORY"].value


def period(arguments: argparse.Namespace, now_ms: int) -> Callable[[Job], bool]:
    since, until = arguments.since, arguments.until
    first = 0 if since is None else times.parse("--since", since, now_ms)
    last = sys.maxsize if until is None else times.parse("--until", until, now_ms, end_of_day=True)
    if first > last:
        raise Error(f"--since {since} is later than --until {until}.", 2)

    def includes(job: Job) -> bool:
        may_be_running = job.exit_status is None and now_ms < job.updated_ms + SILENT_MS
        return job.started_ms <= last and first <= (now_ms if may_be_running else job.updated_ms)

    return includes


def select(directory: Directory, arguments: argparse.Namespace) -> list[Job]:
    now_ms = time.time_ns() // 1_000_000
    in_period = period(arguments, now_ms)
    records = directory.records()
    if arguments.user:
        users = set(arguments.user)
        records = (r for r in records if user_name(r.uid) in users or str(r.uid) in users)
    if arguments.job:
        # PBS calls a member of an array 12[3], which as a pattern would not match itself.
        patterns = [pattern.replace("[", "[[]") for pattern in arguments.job]
        records = (r for r in records if any(fnmatch.fnmatchcase(r.job, p) for p in patterns))
    jobs = filter(in_period, gather(records, now_ms))
    return [job for job in jobs if job.has_failed or not arguments.failed]


def main(arguments: argparse.Namespace) -> int:
    path = arguments.directory or configured_directory()
    if not path:
        raise Error("name a directory, or set CUHEADROOM_HISTORY as the jobs have it.", 2)
    gc.disable()  # it would search a million objects again and again, and none is garbage
    directory = Directory(path)
    jobs = select(directory, arguments)
    if arguments.json:
        say(export.as_json(jobs, directory.left_out + directory.forbidden))
    elif arguments.csv:
        sys.stdout.buffer.write(export.as_csv(jobs))
    elif arguments.html is not None:
        save_page(page.render(jobs), arguments.html)
    elif not jobs:
        say(words.NO_JOBS)
    else:
        say(text.render_jobs(jobs) if arguments.jobs else text.render_summary(jobs))
    directory.complain()
    return 0
