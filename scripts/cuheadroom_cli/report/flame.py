"""A card's stacks as a flame graph: a box for each frame, as wide as the memory under it.

It is nested HTML, so that the browser fits the names, and the style sheet alone lets a click zoom.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..terminal import format_size
from .holders import BACKWARD, BACKWARD_STEP, OTHER, Names, is_backward, is_own
from .markup import Markup, tag
from .model import Card, Holder

# A box with less than this share of the whole is left out. Unzoomed, it would be under a pixel.
SMALLEST = 1 / 2000

KINDS = {"own": "Your Python", "package": "Installed Python", "native": "C and C++"}


class Box(NamedTuple):
    name: str
    place: str
    kind: str


class Node:
    def __init__(self) -> None:
        self.size = 0
        self.children: dict[Box, Node] = {}


def boxes(holder: Holder, names: Names) -> Iterator[Box]:
    """The outermost first. Native frames with no name are shown only when there is little else."""
    stack = holder.stack
    backward = is_backward(holder)
    terse = backward or any(frame.is_python for frame in stack)
    if holder.library:
        yield Box(holder.library, "", "library")
    if backward:
        yield Box(BACKWARD, "", "package")
        steps = (i for i, f in enumerate(stack) if BACKWARD_STEP.fullmatch(f.function or ""))
        stack = stack[next(steps, 0) :]
    elif not stack:
        yield Box(OTHER, "", "native")
    for frame in stack:
        if frame.is_python:
            kind = "own" if is_own(frame) else "package"
            yield Box(frame.function or "?", names.place(frame), kind)
        elif frame.function:
            yield Box(frame.function, posixpath.basename(frame.file), "native")
        elif not terse:
            yield Box(names.place(frame), "", "native")


def grow(card: Card, size_of: Callable[[Holder], int]) -> Node:
    names, root = Names(card), Node()
    for holder in filter(size_of, card.holders):
        node, previous = root, None
        root.size += size_of(holder)
        for box in boxes(holder, names):
            if box != previous or box.kind != "native":  # overloads that call each other are one
                node = node.children.setdefault(box, Node())
                node.size += size_of(holder)
            previous = box
    return root


def draw(box: Box, node: Node, parent: Node, total: int) -> Markup:
    size = format_size(node.size)
    label = tag(
        "span",
        tag("b", box.name),
        " ",
        tag("i", f"{box.place} {size}" if box.kind != "native" else size),
        title="\n".join(filter(None, [box.name, box.place, f"{size}, {node.size / total:.1%}"])),
    )
    children = sorted(node.children.items(), key=lambda child: -child[1].size)
    return tag(
        "div",
        label,
        *(draw(*child, node, total) for child in children if child[1].size >= total * SMALLEST),
        class_=f"frame {box.kind}",
        style=f"--share:{node.size / parent.size:.3%}",
        tabindex=0,
    )


def render(card: Card, size_of: Callable[[Holder], int]) -> Markup:
    root = grow(card, size_of)
    if not root.size:
        return tag("p", "Nothing was held.", class_="note")
    return tag("div", draw(Box("All", "", "all"), root, root, root.size), class_="flame")


def legend() -> Markup:
    keys = (tag("span", tag("i", class_=f"swatch {kind}"), label) for kind, label in KINDS.items())
    hint = "Callers are above what they call. Click a box to zoom in, and All to zoom out."
    return tag("p", *keys, hint, class_="note legend")
