"""A card's timeline as stacked steps in SVG, with its events marked above."""

from __future__ import annotations

from collections.abc import Iterator

from ..terminal import MIB, format_size
from . import words
from .markup import Markup, tag
from .model import Card, Sample

WIDTH, LEFT, RIGHT = 960, 74, 944
PLOT_HEIGHT, AXIS_HEIGHT = 260, 28

# Markers that would collide move up a lane. Beyond the last lane only their lines are drawn.
MARKER_RADIUS, LANE_HEIGHT, LANES = 9, 20, 4

# From the bottom: what changes least comes first, so that the job's own shape can be read.
STACK = ("rest", "libraries", "live", "cached", "idle", "held")

MOST_TICKS = 8
SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
TIME_STEPS = (
    *(1, 2, 5, 10, 20, 50, 100, 200, 500),
    *(unit * count for unit in (SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(HOUR * count for count in (1, 2, 3, 6, 12)),
    DAY,
)


def ticks(span: int, steps: tuple[int, ...]) -> range:
    """Round values from 0 to `span`. Beyond the given steps, the last is doubled."""
    step = next((step for step in steps if span <= step * MOST_TICKS), steps[-1])
    while span > step * MOST_TICKS:
        step *= 2
    return range(0, span + 1, step)


def layer_sizes(sample: Sample) -> dict[str, int]:
    cached = sample.cached or 0
    return {**sample.usage._asdict(), "live": sample.usage.live - cached, "cached": cached}


class Chart:
    def __init__(self, card: Card, elapsed_ms: int, axis_ms: int = 0) -> None:
        """With `axis_ms`, the axis is that long even if the run was shorter."""
        self.card = card
        self.samples = sorted(card.timeline, key=lambda s: s.ms) or [Sample(0, card.usage)]
        latest = max([elapsed_ms, self.samples[-1].ms, *(event.ms for event in card.events), 1])
        # A little past the end, or the last sample would have no width.
        self.span = max(latest, axis_ms)
        self.end = self.span * 1.01
        self.right = self.x(latest + self.span * 0.01)
        self.lanes = list(self.assign_lanes())
        self.top = LANE_HEIGHT * (max((lane or 0 for lane in self.lanes), default=-1) + 1) + 12
        self.bottom = self.top + PLOT_HEIGHT

    def x(self, ms: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * ms / self.end, 1)

    def y(self, size: int) -> float:
        return round(self.bottom - PLOT_HEIGHT * min(size / self.card.total, 1), 1)

    def assign_lanes(self) -> Iterator[int | None]:
        free_from = [0.0] * LANES
        for event in self.card.events:
            x = self.x(event.ms)
            lane = next((i for i, start in enumerate(free_from) if start <= x), None)
            if lane is not None:
                free_from[lane] = x + 2 * MARKER_RADIUS + 1
            yield lane

    def steps(self) -> Iterator[tuple[Sample, float, float]]:
        """Each sample holds until the next: its left and right edges."""
        edges = [*(self.x(sample.ms) for sample in self.samples), self.right]
        return zip(self.samples, edges, edges[1:])

    def layers(self) -> Iterator[Markup]:
        """Each is filled down to the axis, and covered by those beneath, which leaves no seams."""
        stack = [key for key in STACK if key != "cached" or self.card.caches]
        for height in range(len(stack), 0, -1):
            path = f"M{self.x(self.samples[0].ms)} {self.bottom}"
            for sample, _, right in self.steps():
                size = sum(map(layer_sizes(sample).__getitem__, stack[:height]))
                path += f"V{self.y(size)}H{right}"
            yield tag("path", d=f"{path}V{self.bottom}Z", class_=f"layer {stack[height - 1]}")

    def spikes(self) -> Iterator[Markup]:
        """A peak too brief to have width is drawn as a line: it may be the one that failed."""
        for (sample, left, right), after in zip(self.steps(), self.samples[1:]):
            usage = sample.usage
            if right - left < 1 and usage.live > after.usage.live:
                base = usage.rest + usage.libraries
                path = f"M{left} {self.y(base)}V{self.y(base + usage.live)}"
                yield tag("path", d=path, class_="spike")

    def axes(self) -> Iterator[Markup]:
        total = self.card.total
        for size in [*(s for s in ticks(total, (MIB,)) if s < 0.93 * total), total]:
            y = self.y(size)
            yield tag("path", d=f"M{LEFT} {y}H{RIGHT}", class_="grid")
            yield tag(
                "text", format_size(size) if size else "0", x=LEFT - 8, y=y + 4, class_="size"
            )
        for ms in ticks(self.span, TIME_STEPS):
            yield tag("path", d=f"M{self.x(ms)} {self.bottom}v5", class_="grid")
            yield tag("text", words.duration(ms), x=self.x(ms), y=self.bottom + 20, class_="time")

    def tooltips(self) -> Iterator[Markup]:
        for sample, left, right in self.steps():
            lines = [f"{part.label}: {format_size(part.of(sample.usage))}" for part in words.PARTS]
            if sample.cached is not None:
                lines.insert(1, f"  of which merely cached: {format_size(sample.cached)}")
            title = tag("title", "\n".join([f"At {words.duration(sample.ms)}", *lines]))
            width = right - left
            yield tag("rect", title, x=left, y=self.top, width=width, height=PLOT_HEIGHT)

    def markers(self) -> Iterator[Markup]:
        """Numbered as in the list of events. Lines come first, so that none crosses a number."""
        heads = []
        for number, (event, lane) in enumerate(zip(self.card.events, self.lanes), 1):
            x, y = self.x(event.ms), self.top - 12 - LANE_HEIGHT * (lane or 0)
            style = event_class(event.kind)
            yield tag("path", d=f"M{x} {y}V{self.bottom}", class_=f"stem {style}")
            if lane is not None:
                title = tag("title", ": ".join(filter(None, words.event_words(event))))
                disc = tag("circle", cx=x, cy=y, r=MARKER_RADIUS)
                label = tag("text", str(number), x=x, y=y + 3.7)
                heads.append(tag("g", title, disc, label, class_=f"marker {style}"))
        yield from heads

    def render(self) -> Markup:
        return tag(
            "svg",
            tag("rect", x=LEFT, y=self.top, width=RIGHT - LEFT, height=PLOT_HEIGHT, class_="free"),
            *self.layers(),
            *self.spikes(),
            *self.axes(),
            tag("g", *self.tooltips(), class_="tooltips"),
            *self.markers(),
            viewBox=f"0 0 {WIDTH} {self.bottom + AXIS_HEIGHT}",
            role="img",
            aria_label=f"Memory in use on GPU {self.card.ordinal} through the run",
        )


def event_class(kind: str) -> str:
    return kind if kind in words.EVENTS else "reset"
