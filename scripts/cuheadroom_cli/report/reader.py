"""Reads a report's file, and says what is wrong with one that cannot be trusted."""

from __future__ import annotations

import json
import re
import sys
from typing import TypeVar

from .. import Error
from ..terminal import format_size
from .demangle import demangle
from .model import Cache, Card, Event, Failure, Frame, Growth, Holder, Report, Sample, Usage

FORMAT = "cuheadroom-report"
VERSION = 1

# A card takes about 50 KiB. Something this large is a checkpoint or a log, named by mistake.
LARGEST_FILE = 16 << 20
# Reading a number takes time in the square of its length, and none of ours has over 20 digits.
LONGEST_NUMBER = 100
# Many stacks may share a frame, so its names are cut. The library records no deeper stack.
LONGEST_NAME = 512
DEEPEST_STACK = 256

# What is left after the last whole token of a text that stops early.
CUT_TOKEN = re.compile(r"[-\\\w]*\s*")

T = TypeVar("T")


class Damage(Exception):
    """Completes "FILE is damaged: ..."."""


class Fields:
    """A JSON object, whose members are checked as they are read. Unknown ones are ignored."""

    def __init__(self, value: object, path: str) -> None:
        if not isinstance(value, dict):
            raise Damage(f"{path} should be an object")
        self.members: dict[str, object] = value
        self.prefix = f"{path}." if path else ""

    def get(self, name: str, kind: type[T], described: str) -> T:
        if name not in self.members:
            raise Damage(f"{self.prefix}{name} is missing")
        value = self.members[name]
        if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
            raise Damage(f"{self.prefix}{name} should be {described}")
        return value

    def has(self, name: str) -> bool:
        return self.members.get(name) is not None

    def number(self, name: str, lowest: int = 0) -> int:
        value = self.get(name, int, "a whole number")
        if not lowest <= value < 1 << 64:
            raise Damage(f"{self.prefix}{name} is out of range")
        return value

    def text(self, name: str) -> str:
        return self.get(name, str, "text")

    def optional_text(self, name: str) -> str | None:
        return self.text(name) if self.has(name) else None

    def child(self, name: str) -> Fields:
        return Fields(self.get(name, dict, "an object"), self.prefix + name)

    def children(self, name: str) -> list[Fields]:
        items = self.get(name, list, "a list")
        return [Fields(item, f"{self.prefix}{name}[{i}]") for i, item in enumerate(items)]

    def optional_children(self, name: str) -> list[Fields]:
        return self.children(name) if self.has(name) else []

    def numbers(self) -> dict[str, int]:
        return {name: self.number(name) for name in self.members}


def parse_usage(fields: Fields) -> Usage:
    return Usage(*map(fields.number, Usage._fields))


def parse_event(fields: Fields) -> Event:
    return Event(
        ms=fields.number("ms"),
        kind=fields.text("kind"),
        call=fields.text("call") if fields.has("call") else None,
        size=fields.number("bytes"),
        repeats=fields.number("count"),
    )


def parse_sample(fields: Fields) -> Sample:
    usage = parse_usage(fields)
    cached = min(fields.number("cached"), usage.live) if fields.has("cached") else None
    return Sample(fields.number("ms"), usage, cached)


def parse_cache(fields: Fields) -> Cache:
    return Cache(fields.text("framework"), *map(fields.number, Cache._fields[1:]))


def parse_frame(fields: Fields, readable: dict[str, str]) -> Frame:
    function = fields.optional_text("function")
    line = fields.number("line") if fields.has("line") else None
    return Frame(
        function=readable.get(function, function)[:LONGEST_NAME] if function else None,
        file=fields.text("file")[-LONGEST_NAME:],
        line=line,
        offset=fields.number("offset") if line is None else 0,
    )


def parse_holder(fields: Fields, frames: list[Frame]) -> Holder:
    stack = fields.get("stack", list, "a list")
    if not all(type(index) is int and 0 <= index < len(frames) for index in stack):
        raise Damage(f"{fields.prefix}stack names a frame that is not there")
    return Holder(
        at_peak=fields.number("peak_bytes"),
        at_end=fields.number("bytes"),
        library=fields.optional_text("library"),
        framework=fields.optional_text("framework"),
        stack=[frames[index] for index in stack[-DEEPEST_STACK:]],
    )


def parse_card(fields: Fields, readable: dict[str, str]) -> Card:
    frames = [parse_frame(frame, readable) for frame in fields.optional_children("frames")]
    reserve = fields.child("reserve")
    card = Card(
        ordinal=fields.number("ordinal"),
        name=fields.text("name"),
        uuid=fields.text("uuid"),
        total=fields.number("total", lowest=1),
        usage=parse_usage(fields.child("usage")),
        libraries=fields.child("libraries").numbers(),
        peak=fields.number("peak"),
        need=fields.number("need") if fields.has("need") else 0,
        libraries_peak=fields.number("libraries_peak"),
        shown_total=fields.number("shown_total"),
        arena=fields.number("arena"),
        reserve=reserve.number("size"),
        lent=reserve.number("lent"),
        limit=fields.child("limit").number("size") if fields.has("limit") else None,
        counters=fields.child("counters").numbers(),
        growth=Growth(*map(fields.child("growth").number, ("count", "first", "last", "sum"))),
        events=[parse_event(event) for event in fields.children("events")],
        events_dropped=fields.number("events_dropped"),
        timeline=[parse_sample(sample) for sample in fields.children("timeline")],
        caches=[parse_cache(cache) for cache in fields.optional_children("caches")],
        holders=[parse_holder(holder, frames) for holder in fields.optional_children("holders")],
    )
    if card.usage.used + fields.number("free") != card.total:
        raise Damage(f"{fields.prefix}usage and free do not add up to total")
    return card


def parse_failure(fields: Fields) -> Failure:
    return Failure(
        ms=fields.number("ms"),
        card=fields.number("card") if fields.has("card") else None,
        repeats=fields.number("count"),
        provisional=fields.get("provisional", bool, "true or false"),
        message=fields.text("message"),
    )


def parse_report(fields: Fields) -> Report:
    process = fields.child("process")
    cards = fields.children("cards")
    frames = (frame for card in cards for frame in card.optional_children("frames"))
    readable = demangle(frame.optional_text("function") or "" for frame in frames)
    exited = process.has("exit_status")
    return Report(
        written=fields.number("written"),
        elapsed_ms=fields.number("elapsed_ms"),
        program=process.text("program"),
        pid=process.number("pid"),
        host=process.text("host"),
        job=process.text("job") if process.has("job") else None,
        exit_status=process.number("exit_status", lowest=-(1 << 31)) if exited else None,
        failures=[parse_failure(failure) for failure in fields.children("failures")],
        cards=[parse_card(card, readable) for card in cards],
    )


def foreign(name: str) -> Error:
    return Error(
        f"{name} is not a cuheadroom report. A job writes one when run with CUHEADROOM_REPORT=FILE."
    )


def whole_number(digits: str) -> int:
    if len(digits) > LONGEST_NUMBER:
        raise ValueError
    return int(digits)


def decode(data: bytes, name: str) -> object:
    """JSON in any of its encodings: a file that came by way of Windows may be UTF-16."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    if not text.strip():
        raise Error(f"{name} is empty. A job writes its report once it uses a GPU.")
    try:
        return json.loads(text, parse_int=whole_number)
    except json.JSONDecodeError as error:
        start = "".join(text.split(None, 8))
        signature = f'{{"format":"{FORMAT}"'
        if f'"{FORMAT}"' not in text and not signature.startswith(start):
            raise foreign(name) from None
        if error.msg.startswith("Unterminated") or CUT_TOKEN.fullmatch(text, error.pos):
            raise Error(f"{name} is truncated at line {error.lineno}. Copy it again.") from None
        raise Damage(f"line {error.lineno}, column {error.colno} is not JSON") from None
    except (RecursionError, ValueError):  # nested too deeply, or a number too long
        raise foreign(name) from None


def parse(data: bytes, name: str) -> Report:
    if len(data) > LARGEST_FILE:
        largest = format_size(LARGEST_FILE)
        raise Error(f"{name} is not a cuheadroom report: it is over {largest}, and no report is.")
    try:
        document = decode(data, name)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise foreign(name)
        fields = Fields(document, "")
        version = fields.number("version", lowest=1)
        if version > VERSION:
            raise Error(
                f"{name} is a newer report, version {version}, and this cuheadroom reads up to "
                f"version {VERSION}. Upgrade cuheadroom."
            )
        return parse_report(fields)
    except Damage as damage:
        raise Error(f"{name} is damaged: {damage}.") from None


def read(file: str) -> Report:
    if file == "-":
        return parse(sys.stdin.buffer.read(LARGEST_FILE + 1), "standard input")
    with open(file, "rb") as stream:
        return parse(stream.read(LARGEST_FILE + 1), file)
