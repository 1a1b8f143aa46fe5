"""Draws the cards: for each a bar, its figures and a table. On a terminal each has a frame."""

from __future__ import annotations

import itertools
import string
import textwrap
from collections.abc import Iterator, Sequence
from typing import Dict, NamedTuple

from ..escapes import Span, distinct
from ..processes import FIGURES
from ..terminal import WIDEST, format_size, join
from . import words
from .display import Display, Line, clip, joined, pad, width
from .occupancy import Card, Machine, Occupant

BOLD, DIM, REVERSE = "1", "2", "7"
RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN = "31", "32", "33", "34", "35", "36"
PALETTE = (CYAN, MAGENTA, BLUE, GREEN)
STATE_STYLES = {"waiting": f"{BOLD};{RED}", "idle": DIM, "claiming": YELLOW, "queued": YELLOW}
# The colour of a card's percentage, from each level up.
LOAD_STYLES = ((90, RED), (60, YELLOW), (0, GREEN))

# The first ten are release 0.1.0's, and keep their places.
COLUMNS = ("user", "job", "pid", "command", *(f.field for f in FIGURES), "memory", "bar", "state")
TO_THE_RIGHT = {"pid", "memory", *(figure.field for figure in FIGURES)}
# What a narrow window does without, first to last.
SPARED = ("rescued", "charged", "pool", "limit", "reserve", "job", "live")
# On a terminal a name is cut to this before any column is spared, and to the second after all are.
LONG_NAME, SHORT_NAME = 16, 7
GAP = "  "
FRAME = len("| " + " |")
PLAIN_WIDTH = 80

Row = Dict[str, Line]


class Glyphs(NamedTuple):
    others: str
    claimed: str
    free: str
    top: str
    middle: str
    bottom: str
    side: str


UNICODE = Glyphs("▓", "▒", "·", "╭─╮", "├─┤", "╰─╯", "│")
ASCII = Glyphs("#", "+", ".", "+-+", "+-+", "+-+", "|")


class Part(NamedTuple):
    """A stretch of a card's bar."""

    size: int
    mark: str
    style: str


def glyphs(display: Display) -> Glyphs:
    return UNICODE if display.unicode else ASCII


def lettered(card: Card) -> list[Part]:
    """A part for each of the card's first occupants, which are its largest."""
    sizes = (occupant.memory for occupant in card.occupants if occupant.memory)
    styles = (f"{REVERSE};{colour}" for colour in itertools.cycle(PALETTE))
    return list(map(Part, sizes, string.ascii_uppercase, styles))


def apportion(sizes: Sequence[int], cells: int) -> list[int]:
    """Shares out the cells by largest remainder."""
    whole = sum(sizes) or 1
    shares = [size * cells // whole for size in sizes]
    by_remainder = sorted(range(len(sizes)), key=lambda i: -(sizes[i] * cells % whole))
    for i in by_remainder[: cells - sum(shares)]:
        shares[i] += 1
    return shares


def gauge(card: Card, columns: int, display: Display) -> list[Line]:
    """The bar, and the figures that are its key."""
    if not card.total or card.used is None or card.free is None:
        return [[Span(f"{format_size(card.claimed)} claimed", YELLOW)]] if card.claimed else []
    marks, held = glyphs(display), lettered(card)
    others = Part(max(card.used - sum(part.size for part in held), 0), marks.others, DIM)
    claimed = Part(card.total - card.used - card.free, marks.claimed, YELLOW)
    free = Part(card.free, marks.free, DIM)

    percent = 100 * card.used // card.total
    load = next(style for level, style in LOAD_STYLES if percent >= level)
    end = [Span("] ", DIM), Span(f"{percent:3}%", f"{BOLD};{load}")]
    bar = [Span("[", DIM)]
    parts = [*held, others, claimed, free]
    shares = apportion([part.size for part in parts], max(columns - width(bar + end), 0))
    for part, cells in zip(parts, shares):
        solid = display.colour and part in held
        bar.append(
            Span(part.mark.center(cells)[:cells] if solid else part.mark * cells, part.style)
        )

    def entry(part: Part, size: int, name: str, style: str = "") -> Line:
        return [Span(part.mark, part.style), Span(f" {format_size(size)} {name}", style)]

    key = [[Span(f"{format_size(card.used)} of {format_size(card.total)} used")]]
    key += [entry(others, others.size, "of it by others")] if others.size else []
    key += [entry(claimed, card.claimed, "claimed")] if card.claimed else []
    key += [entry(free, free.size, "free", BOLD)]
    lines = [bar + end, key[0]]
    for item in key[1:]:
        longer = joined([lines[-1], item], "   ")
        lines[-1:] = [longer] if width(longer) <= columns else [lines[-1], item]
    return lines


def row(occupant: Occupant, part: Part | None, card: Card) -> Row:
    process = occupant.process
    names = {"user": occupant.user, "job": process and process.job, "command": occupant.command}
    texts = {column: name and distinct(name) for column, name in names.items()}
    texts["pid"] = str(occupant.pid)
    texts["memory"] = format_size(occupant.memory) if occupant.memory else None
    for figure in FIGURES:
        value = getattr(process, figure.field, None)
        spell = format_size if figure.is_size else str
        texts[figure.field] = None if value is None else spell(value)

    cells = {column: [Span(text) if text else Span("-", DIM)] for column, text in texts.items()}
    cells["bar"] = [Span("-", DIM)]
    if part and card.total:
        share = round(100 * part.size / card.total)
        cells["bar"] = [Span(part.mark, part.style), Span(f" {share:2}%")]
    states = ([Span(text, STATE_STYLES[state])] for state, text in words.states(occupant))
    cells["state"] = joined(states, ", ")
    return cells


def rows_of(card: Card) -> list[Row]:
    pairs = itertools.zip_longest(card.occupants, lettered(card))
    return [row(occupant, part, card) for occupant, part in pairs]


def span_of(widths: dict[str, int]) -> int:
    return sum(widths.values()) + len(GAP) * (len(widths) - 1)


def fit_columns(rows: list[Row], room: int | None) -> dict[str, int]:
    """The columns to show and their widths, which are the same for all cards."""
    widths = {c: max([len(c), *(width(row[c]) for row in rows)]) for c in COLUMNS}
    if room is None:
        return widths

    def shorten_names(least: int) -> None:
        names = [name for name in ("job", "command", "user") if name in widths]
        while span_of(widths) > room and any(widths[name] > least for name in names):
            widths[max(names, key=widths.__getitem__)] -= 1

    def says_something(column: str) -> bool:
        return any(row[column][0].text not in ("-", "0", "0 MiB") for row in rows)

    shorten_names(LONG_NAME)
    if span_of({column: widths[column] for column in COLUMNS if column not in SPARED}) > room:
        del widths["state"]  # which then gets a line of its own
    for column in sorted(SPARED, key=says_something):
        if span_of(widths) > room:
            del widths[column]
    shorten_names(SHORT_NAME)
    return widths


def table(rows: list[Row], widths: dict[str, int], display: Display) -> Iterator[Line]:
    heading = {column: [Span(column.upper(), BOLD)] for column in widths}
    for cells in [heading, *rows] if rows else []:
        shown = [column for column in widths if cells[column]]
        fitted = [clip(cells[column], widths[column], display.ellipsis) for column in shown]
        for i, column in enumerate(shown):
            if column in TO_THE_RIGHT or i + 1 < len(shown):
                fitted[i] = pad(fitted[i], widths[column], column in TO_THE_RIGHT)
        yield joined(fitted, GAP)
        if "state" not in widths and cells.get("state"):
            yield [Span(GAP), *cells["state"]]


def framed(card: Card, sections: list[list[Line]], inside: int, display: Display) -> Iterator[Line]:
    marks = glyphs(display)

    def rule(corners: str, left: Line, right: Line) -> Line:
        first, stroke, last = list(corners)
        fill = stroke * (inside - width(left + right))
        return [Span(first + stroke, DIM), *left, Span(fill, DIM), *right, Span(stroke + last, DIM)]

    title = words.title(card)
    name = clip([Span(f" {title or card.uuid} ", BOLD)], inside, display.ellipsis)
    uuid = [Span(f" {card.uuid} ", DIM)]
    yield rule(marks.top, name, uuid if title and width(name + uuid) < inside else [])
    for number, section in enumerate(filter(None, sections)):
        if number:
            yield rule(marks.middle, [], [])
        for line in section:
            body = pad(clip(line, inside, display.ellipsis), inside)
            yield [Span(f"{marks.side} ", DIM), *body, Span(f" {marks.side}", DIM)]
    yield rule(marks.bottom, [], [])


def note(text: str, display: Display, style: str = "") -> list[Line]:
    lines = textwrap.wrap(text, display.columns) if display.columns else [text]
    return [clip([Span(line, style)], display.columns or width([Span(line)]), "") for line in lines]


def draw(machine: Machine, display: Display) -> list[Line]:
    rows = [rows_of(card) for card in machine.cards]
    everyone = list(itertools.chain(*rows))
    room = max(display.columns - FRAME, 1) if display.columns else None
    widths = fit_columns(everyone, room)

    lines: list[Line] = []
    for card, its_rows in zip(machine.cards, rows):
        listing = list(table(its_rows, widths, display))
        if room:
            inside = min(room, max(span_of(widths), WIDEST))
            lines += framed(card, [gauge(card, inside, display), listing], inside, display)
        else:
            heading = [[Span(text)] for text in (card.uuid, words.title(card)) if text]
            lines += [[]] if lines else []
            lines += [*heading, *gauge(card, PLAIN_WIDTH, display), *listing]

    spared = [column.upper() for column in COLUMNS if column in SPARED and column not in widths]
    if not everyone:
        return lines + note("No process is using a card under cuheadroom.", display)
    if spared:
        lines += note(f"A wider window or `| cat` also shows {join(spared)}.", display, DIM)
    if machine.unmeasured:
        missing = "What is free, and processes without the library, are not shown"
        lines += note(f"{missing}: {machine.unmeasured}.", display, DIM)
    return lines
