"""Shows where a job's memory went, from the file that CUHEADROOM_REPORT=FILE had it write.

cuheadroom report memory.json          a table for each card, with findings
cuheadroom report memory.json --html   the same with the timeline, as memory.html
"""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from .. import Error
from ..escapes import printable, say
from . import page, siblings, text
from .reader import read

# What `--html` holds when it is given no name.
BESIDE = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [--html [PAGE]]"
    parser.add_argument("files", metavar="FILE", nargs="*", help="a report; - for standard input")
    parser.add_argument(
        "--html",
        metavar="PAGE",
        nargs="?",
        const=BESIDE,
        help="write a self-contained page: beside FILE, or to PAGE; - for standard output",
    )


def save_page(html: str, name: str) -> None:
    if name == "-":
        sys.stdout.buffer.write(html.encode())
        return
    path = Path(name)
    if path.is_file():
        with path.open("rb") as old:
            start = old.read(len(page.DOCTYPE))
        if start and start.lower() != page.DOCTYPE.encode():
            raise Error(f"{name} exists and is not a page. Give --html another name.")
    path.write_bytes(html.encode())
    say(f"Wrote {printable(name)}")


def page_name(file: str) -> str:
    return file if file == "-" else re.sub(r"\.json$", "", file) + ".html"


def main(arguments: argparse.Namespace) -> int:
    files, html = arguments.files, arguments.html
    if html and not files:  # `--html FILE`
        files, html = [html], BESIDE
    if not files:
        raise Error("name a report. A job writes one when run with CUHEADROOM_REPORT=FILE.", 2)
    if html and len(files) > 1:
        raise Error("a page shows one report. Put --html last and with no name for one each.", 2)

    reports = [read(file) for file in files]
    if html is None:
        say("\n\n\n".join(map(text.render, reports)))
    else:
        for file, report in zip(files, reports):
            save_page(page.render(report), html or page_name(file))
    siblings.mention(files)
    return 0
