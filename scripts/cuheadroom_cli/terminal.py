"""Text for a terminal."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections.abc import Container, Sequence

from .escapes import printable

MIB = 1 << 20
GIB = 1 << 30

# Longer lines are hard to read, however wide the window.
WIDEST = 100
# An indent is repeated on every line, so a deep one would multiply the text.
DEEPEST = 20

# The space in "414 MiB", and a stand-in for it at which no line is broken.
BEFORE_UNIT = re.compile(r"(?<=\d) (?=[MG]iB)")
NO_BREAK = "\N{NO-BREAK SPACE}"


def format_size(size: int) -> str:
    """Bytes as the library's messages give them: "0.25 MiB", "300 MiB", "1.5 GiB"."""
    if size < 0:
        return "-" + format_size(-size)
    if MIB <= size < GIB - MIB // 2:
        return f"{(size + MIB // 2) // MIB} MiB"
    unit, name = (MIB, "MiB") if size < MIB else (GIB, "GiB")
    whole, hundredths = divmod(max((size * 100 + unit // 2) // unit, min(size, 1)), 100)
    return f"{whole}.{hundredths:02}".rstrip("0").rstrip(".") + f" {name}"


def format_duration(seconds: int) -> str:
    """As the library's messages give it: "45s", "1h30m"."""
    text = ""
    for unit, length in ("d", 86400), ("h", 3600), ("m", 60), ("s", 1):
        count, seconds = divmod(seconds, length)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def join(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_table(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    """Aligned columns of printable cells; those whose index is in `right` align to the right.

    A cell wider than a line overflows its own row, or one long name would pad all the others.
    """
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max((len(c) for c in column if len(c) <= WIDEST), default=0) for column in zip(*cells)
    ]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[i]) if i in right else cell.ljust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in cells
    )


def wrap(text: str, first: str = "") -> str:
    """Fills the terminal's width, after `first` and then under it. Paths and sizes stay whole."""
    return textwrap.fill(
        BEFORE_UNIT.sub(NO_BREAK, printable(text)),
        width=min(shutil.get_terminal_size((WIDEST, 0)).columns, WIDEST),
        initial_indent=first,
        subsequent_indent=" " * min(len(first), DEEPEST),
        break_long_words=False,
        break_on_hyphens=False,
    ).replace(NO_BREAK, " ")
