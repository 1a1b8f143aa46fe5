"""Which code took the memory: from a card's stacks to the lines that a person can change."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..escapes import printable
from ..terminal import join
from .demangle import MANGLED
from .model import Card, Frame, Holder

TITLE = "Which code took the memory"
BACKWARD = "PyTorch's backward pass"
OTHER = "Other code"

# So many of the largest are listed for the peak, and as many for the end.
LISTED = 8
CALLERS_SHOWN = 2

PACKAGES = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python3[.\dt]*)/")
# A line in one of these is never the one to change.
PLUMBING = re.compile(r"/(torch|cupyx?|jax|tensorflow)/|/python3[.\dt]*/(?!\w+-packages/)|^<frozen")
NATIVE_PLUMBING = re.compile(r"lib(cu|nccl|nv|c10)")
# Private functions and decorators, which say little of what a line called.
GLUE = re.compile(r"(^|\.)_(?!_\w+__$|Z)|<locals>|^wrapper$")
BACKWARD_ENGINE = re.compile(r"torch(::|\d+)autograd(::|\d+)Engine")
BACKWARD_STEP = re.compile(r"torch::autograd::(?:generated::)?(\w+)::apply")


class Site(NamedTuple):
    """All the memory that one line asked for."""

    place: str
    details: list[str]
    at_peak: int
    at_end: int


def is_own(frame: Frame) -> bool:
    """Whether it is Python that was not installed, and so probably the reader's."""
    return frame.is_python and not PACKAGES.match(frame.file) and not PLUMBING.search(frame.file)


def is_backward(holder: Holder) -> bool:
    """PyTorch runs that pass on a thread of its own, where Python has no frames."""
    stack = holder.stack
    return not any(frame.is_python for frame in stack) and any(
        BACKWARD_ENGINE.search(frame.function or "") for frame in stack
    )


class Names:
    """Names frames as briefly as is clear. Paths start from the directory of the job's script."""

    def __init__(self, card: Card) -> None:
        own = (frame.file for holder in card.holders for frame in holder.stack if is_own(frame))
        self.home = posixpath.dirname(next(own, "")).rstrip("/") + "/"

    def place(self, frame: Frame) -> str:
        if not frame.is_python:
            return printable(f"{posixpath.basename(frame.file)}+{frame.offset:#x}")
        installed = PACKAGES.match(frame.file)
        skipped = len(self.home) if self.home != "/" and frame.file.startswith(self.home) else 0
        return printable(f"{frame.file[installed.end() if installed else skipped :]}:{frame.line}")

    def full(self, frame: Frame) -> str:
        place = self.place(frame)
        return f"{place} in {printable(frame.function)}" if frame.function else place


def blamed_frame(stack: Sequence[Frame]) -> int:
    """The index of the innermost frame that is not the framework's or CUDA's own."""
    python = [i for i, frame in enumerate(stack) if frame.is_python]
    candidates = [i for i in python if not PLUMBING.search(stack[i].file)] or python
    native = (
        i for i, f in enumerate(stack) if not NATIVE_PLUMBING.match(posixpath.basename(f.file))
    )
    return max(candidates or native, default=len(stack) - 1)


def describe(holder: Holder, names: Names) -> tuple[str, list[str]]:
    """The place that a holder counts under, and what else is worth knowing of it."""
    stack = holder.stack
    if not stack:
        return OTHER, []
    if is_backward(holder):
        steps = (BACKWARD_STEP.fullmatch(frame.function or "") for frame in stack)
        step = next(filter(None, steps), None)
        return f"{BACKWARD}, in {printable(step[1])}" if step else BACKWARD, []
    index = blamed_frame(stack)
    outer, inner = stack[:index], stack[index + 1 :]
    called = [f.function for f in inner if f.function and not GLUE.search(f.function)]
    callers = [frame for frame in outer if is_own(frame) or not stack[index].is_python]
    return names.full(stack[index]), [
        *(f"through {printable(function)}" for function in called[:1]),
        *(f"called from {names.full(frame)}" for frame in callers[::-1][:CALLERS_SHOWN]),
    ]


def sites(card: Card) -> list[Site]:
    """The largest at the peak come first. A site keeps the details that all its stacks share."""
    names = Names(card)
    groups: dict[str, list[tuple[Holder, list[str]]]] = defaultdict(list)
    for holder in card.holders:
        place, details = describe(holder, names)
        owner = f"{printable(holder.library)}, for " if holder.library else ""
        groups[owner + place].append((holder, details))
    found = [
        Site(
            place,
            [line for line in group[0][1] if all(line in details for _, details in group)],
            sum(holder.at_peak for holder, _ in group),
            sum(holder.at_end for holder, _ in group),
        )
        for place, group in groups.items()
    ]
    return sorted(found, key=lambda site: (-site.at_peak, -site.at_end, site.place))


def largest(card: Card) -> list[Site]:
    """Those worth a row, and then the sum of the rest."""
    found = sites(card)
    named = [site for site in found if site.place != OTHER]
    by_end = sorted(named, key=lambda site: -site.at_end)
    listed = {site.place for site in named[:LISTED] if site.at_peak}
    listed |= {site.place for site in by_end[:LISTED] if site.at_end}
    rest = [site for site in found if site.place not in listed]
    other = Site(OTHER, [], sum(site.at_peak for site in rest), sum(site.at_end for site in rest))
    return [site for site in named if site.place in listed] + ([other] if rest else [])


def notes(card: Card) -> Iterator[str]:
    frameworks = sorted({printable(h.framework) for h in card.holders if h.framework})
    if frameworks:
        keeps = "keeps" if len(frameworks) == 1 else "keep"
        yield (
            f"{join(frameworks)} {keeps} freed memory in a cache, so each line here is one that "
            "made the cache grow. Other lines may have reused that memory since."
        )
    if any(map(is_backward, card.holders)):
        yield (
            f"{BACKWARD} runs on a thread with no Python line. It is started by your call of "
            "backward(), and its steps are named after the operations that they go back through."
        )
    functions = {frame.function for holder in card.holders for frame in holder.stack}
    if any(MANGLED.fullmatch(function or "") for function in functions):
        yield "Some C++ names are as the compiler wrote them. Reading them takes binutils' c++filt."
