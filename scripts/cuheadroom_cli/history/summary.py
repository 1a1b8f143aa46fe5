"""The counts that the table, the page and the JSON all show."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import List, NamedTuple, Tuple

from .jobs import CURABLE, FAILED, SAVED, Job


class Tally(NamedTuple):
    jobs: int
    failed: int
    would_be_saved: int  # of those that failed
    saved: int
    median_share_used: float | None


# The names that a group's jobs have in common, and their tally.
Groups = List[Tuple[Tuple[str, ...], Tally]]


class Summary(NamedTuple):
    total: Tally
    processes: int
    observed: int
    waited: int  # jobs
    waited_ms: int
    causes: Groups  # by cause and reason
    users: Groups
    models: Groups  # by the card's name
    cards: Groups  # by host and uuid, of the jobs that failed on each


def tally(jobs: list[Job]) -> Tally:
    outcomes = Counter([job.outcome for job in jobs])
    # The median, since one user's figures should not be able to move everybody's.
    shares = [job.used / job.asked for job in jobs if job.asked]
    return Tally(
        jobs=len(jobs),
        failed=outcomes[FAILED] + outcomes[CURABLE],
        would_be_saved=outcomes[CURABLE],
        saved=outcomes[SAVED],
        median_share_used=round(statistics.median(shares), 4) if shares else None,
    )


def group(jobs: list[Job], keys: Callable[[Job], Iterable[tuple[str, ...]]]) -> Groups:
    """Those with most failures first. A job is in a group for each of its keys."""
    members = defaultdict(list)
    for job in jobs:
        for key in keys(job):
            members[key].append(job)
    groups = [(key, tally(jobs)) for key, jobs in members.items()]
    return sorted(groups, key=lambda g: (-g[1].failed, -g[1].saved, -g[1].jobs, g[0]))


def summarise(jobs: list[Job]) -> Summary:
    failed = [job for job in jobs if job.has_failed]
    return Summary(
        total=tally(jobs),
        processes=sum(job.processes for job in jobs),
        observed=sum(job.observed for job in jobs),
        waited=sum(job.waits > 0 for job in jobs),
        waited_ms=sum(job.waited_ms for job in jobs),
        # Later failures tend to follow from the first, and this way the causes add up.
        causes=group(failed, lambda job: [(f.cause, f.reason) for _, f in job.failures[:1]]),
        users=group(jobs, lambda job: [(job.user,)]),
        models=group(jobs, lambda job: {(card.name,) for card in job.cards}),
        cards=group(failed, lambda job: {(host, f.card) for host, f in job.failures if f.card}),
    )
