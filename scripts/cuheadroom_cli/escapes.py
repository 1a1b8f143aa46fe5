"""Keeps someone else's text from acting on a terminal, a label or a page.

Text reaches stdout through `say`, stderr through `complain`, and a page through `markup.tag`. All
three escape it, and the linter forbids `print`. A caller needs `printable` only where a line break
in a name would forge a line, or to know how wide a name will be.

Python's `isprintable` decides: it is false for C0, C1, DEL, bidirectional and other format
characters, line separators, and surrogates, which is how bytes that are not UTF-8 arrive.
"""

from __future__ import annotations

import os
import re
import sys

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


def complain(message: str) -> None:
    if sys.stderr:  # if it is closed, `print` would fall back on stdout
        print(f"cuheadroom: {printable(message)}", file=sys.stderr)  # noqa: T201


def complain_in_place(message: str) -> None:
    """For a terminal: takes the place of the last such message. An empty one only clears that."""
    line = printable(f"cuheadroom: {message}") if message else ""
    columns = os.get_terminal_size(sys.stderr.fileno()).columns or len(line) + 1
    print(f"\r\033[K{line[: columns - 1]}", end="", file=sys.stderr, flush=True)  # noqa: T201
