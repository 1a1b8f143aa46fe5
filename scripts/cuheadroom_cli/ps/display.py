"""What standard output can show, and lines of styled text measured in its columns."""

from __future__ import annotations

import codecs
import locale
import os
import shutil
import sys
import unicodedata
from collections.abc import Iterable
from typing import List, NamedTuple

from ..escapes import Span, printable

Line = List[Span]


class Display(NamedTuple):
    columns: int | None  # None for a file or a pipe, which takes lines of any length
    rows: int
    capable: bool  # it is a terminal that understands escape sequences
    colour: bool
    unicode: bool

    @property
    def ellipsis(self) -> str:
        return "…" if self.unicode else "~"


def encoding() -> str:
    return codecs.lookup(getattr(sys.stdout, "encoding", None) or "ascii").name


def current() -> Display:
    terminal = os.isatty(1)
    capable = terminal and os.environ.get("TERM", "dumb") != "dumb"
    size = shutil.get_terminal_size()
    return Display(
        columns=(size.columns or 80) if terminal else None,
        rows=size.lines or 24,
        capable=capable,
        colour=capable and not os.environ.get("NO_COLOR"),
        # Python writes UTF-8 in the C locale too, where the terminal may not read it.
        unicode=terminal
        and encoding() == "utf-8"
        and locale.nl_langinfo(locale.CODESET) == "UTF-8",
    )


def as_written(text: str) -> str:
    """With the escapes that writing it would add."""
    return printable(text).encode(encoding(), "backslashreplace").decode(encoding())


def character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def width(line: Iterable[Span]) -> int:
    text = as_written("".join(span.text for span in line))
    return len(text) if text.isascii() else sum(map(character_width, text))


def clip(line: Line, columns: int, ellipsis: str) -> Line:
    if width(line) <= columns:
        return line
    kept: Line = []
    left = columns - len(ellipsis)
    for span in line:
        text = ""
        for character in as_written(span.text):
            left -= character_width(character)
            if left < 0:
                return [*kept, Span(text + ellipsis[:columns], span.style)]
            text += character
        kept.append(Span(text, span.style))
    return kept


def pad(line: Line, columns: int, right: bool = False) -> Line:
    space = Span(" " * (columns - width(line)))
    return [space, *line] if right else [*line, space]


def joined(parts: Iterable[Line], gap: str) -> Line:
    return [span for part in parts for span in (Span(gap), *part)][1:]
