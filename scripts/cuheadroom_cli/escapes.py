"""Keeps someone else's text from acting on a terminal, a label or a page.

Text reaches stdout through `say` or `paint`, stderr through `complain`, and a page through
`markup.tag`. All escape it, and the linter forbids `print`. A caller needs `printable` only where a
line break in a name would forge a line, or to know how wide a name will be.

Python's `isprintable` decides: it is false for C0, C1, DEL, bidirectional and other format
characters, line separators, and surrogates, which is how bytes that are not UTF-8 arrive.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

# A backslash that would be taken for one of `distinct`'s escapes.
LOOKS_ESCAPED = re.compile(r"\\(?=x[0-9a-f]{2})")


def printable(text: str) -> str:
    """For reading: whatever could forge or hide output becomes an escape."""
    if text.isprintable():
        return text
    return text.translate({ord(c): ascii(c)[1:-1] for c in set(text) if not c.isprintable()})


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def distinct(name: str) -> str:
    r"""Printable too, with \xNN for each byte that is not, so no two names come out the same."""
    return "".join(
        c if c.isprintable() else "".join(rf"\x{b:02x}" for b in c.encode(errors="surrogateescape"))
        for c in LOOKS_ESCAPED.sub(r"\\x5c", name)
    )


def say(lines: str) -> None:
    """Flushed, so that it keeps its place among complaints."""
    print(printable_lines(lines), flush=True)  # noqa: T201


class Span(NamedTuple):
    text: str  # anyone's
    style: str = ""  # the command's own: a terminal's graphic rendition, as "1;32" for bold green


def paint(lines: Iterable[Iterable[Span]], colour: bool, in_place: bool = False) -> None:
    """In place, the lines become the whole screen, which must have room for them."""

    def render(span: Span) -> str:
        text = printable(span.text)
        return f"\033[{span.style}m{text}\033[m" if colour and span.style and text else text

    rows = ["".join(map(render, line)) for line in lines]
    if in_place:
        text = "\033[H" + "\n".join(f"\033[K{row}" for row in rows) + "\033[J"
    else:
        text = "".join(f"{row}\n" for row in rows)
    print(text, end="", flush=True)  # noqa: T201


def switch_screen(alternate: bool) -> None:
    """To a terminal's second screen, with no cursor, or back."""
    print("\033[?1049h\033[?25l" if alternate else "\033[?25h\033[?1049l", end="", flush=True)  # noqa: T201


def complain(message: str) -> None:
    """Flushed, since Python 3.8 buffers a stderr that is no terminal."""
    if sys.stderr:  # if it is closed, `print` would fall back on stdout
        print(f"cuheadroom: {printable(message)}", file=sys.stderr, flush=True)  # noqa: T201


def complain_in_place(message: str) -> None:
    """For a terminal: takes the place of the last such message. An empty one only clears that."""
    line = printable(f"cuheadroom: {message}") if message else ""
    columns = os.get_terminal_size(sys.stderr.fileno()).columns or len(line) + 1
    print(f"\r\033[K{line[: columns - 1]}", end="", file=sys.stderr, flush=True)  # noqa: T201
