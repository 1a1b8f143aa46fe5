"""Stacked columns in SVG: jobs through time, and jobs by how much memory they used."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..report.markup import Markup, tag
from . import words
from .jobs import CURABLE, FAILED, NO_FAILURE, SAVED, Job
from .times import DAY, HOUR

WIDTH, LEFT, RIGHT = 960, 56, 930
TOP, BOTTOM, HEIGHT = 10, 190, 216
MOST_COLUMNS, MOST_LABELS, MOST_TICKS, WIDEST = 62, 10, 5, 64

STACK = (FAILED, CURABLE, SAVED, NO_FAILURE)  # from the bottom


class Column(NamedTuple):
    label: str
    counts: Counter[str]  # by outcome


def tick_step(highest: int) -> int:
    steps: Iterator[int] = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    return next(step for step in steps if highest <= step * MOST_TICKS)


def shapes(columns: list[Column]) -> Iterator[Markup]:
    highest = max(1, *(sum(column.counts.values()) for column in columns))
    step = tick_step(highest)
    ceiling = -(-highest // step) * step
    scale, pitch = (BOTTOM - TOP) / ceiling, (RIGHT - LEFT) / len(columns)
    for count in range(0, ceiling + 1, step):
        y = round(BOTTOM - count * scale, 1)
        yield tag("path", d=f"M{LEFT} {y}H{RIGHT}", class_="grid")
        yield tag("text", f"{count:,}", x=LEFT - 8, y=y + 4, class_="size")

    width, every = min(0.8 * pitch, WIDEST), -(-len(columns) // MOST_LABELS)
    for index, (label, counts) in enumerate(columns):
        middle, y = LEFT + (index + 0.5) * pitch, float(BOTTOM)
        lines, boxes = [label], []
        for outcome in filter(counts.__getitem__, STACK):
            height = max(counts[outcome] * scale, 1)  # one failure among thousands still shows
            y -= height
            style = f"layer {outcome}-job"
            x = middle - width / 2
            boxes.append(tag("rect", x=x, y=y, width=width, height=height, class_=style))
            lines.append(f"{counts[outcome]:,} {words.OUTCOMES[outcome]}")
        yield tag("g", tag("title", "\n".join(lines)), *boxes)
        if index % every == 0:
            yield tag("text", label, x=middle, y=BOTTOM + 19, class_="time")


def draw(columns: list[Column], description: str) -> Markup:
    box = f"0 0 {WIDTH} {HEIGHT}"
    svg = tag("svg", *shapes(columns), viewBox=box, role="img", aria_label=description)
    return tag("div", svg, class_="chart")


def through_time(jobs: list[Job]) -> tuple[str, list[Column]]:
    """How long a column is, and the jobs by when they started, in local time."""
    starts = [
        job.started_ms + 1000 * time.localtime(job.started_ms // 1000).tm_gmtoff for job in jobs
    ]
    first, last = min(starts), max(starts)
    if last // HOUR - first // HOUR < MOST_COLUMNS:
        first, step, unit, form = first - first % HOUR, HOUR, "hour", "%b %d %H:%M"
    else:
        days = (last // DAY - first // DAY) // MOST_COLUMNS + 1
        unit = "day" if days == 1 else f"{days:,} days"
        first, step, form = first - first % DAY, days * DAY, "%Y-%m-%d"
    columns = [
        Column(time.strftime(form, time.gmtime(start // 1000)), Counter())
        for start in range(first, last + 1, step)
    ]
    for start, job in zip(starts, jobs):
        columns[(start - first) // step].counts[job.outcome] += 1
    return unit, columns


def by_share_used(jobs: list[Job]) -> list[Column]:
    columns = [Column(f"{tenth}\N{EN DASH}{tenth + 10}%", Counter()) for tenth in range(0, 100, 10)]
    for job in jobs:
        if job.asked:
            columns[min(10 * job.used // job.asked, 9)].counts[job.outcome] += 1
    return columns
