"""Shows where a job's memory went, from the file that CUHEADROOM_REPORT=FILE had it write.

cuheadroom report memory.json          a table for each card, with findings
cuheadroom report memory.json --html   the same with the timeline, as memory.html
cuheadroom report a.json b.json        each of them, and then what differs most
"""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from .. import Error
from ..escapes import printable, say
from . import compare, compare_page, page, siblings, text
from .reader import read

# What `--html` holds when it is given no name.
BESIDE = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [--html [PAGE] | --json]"
    parser.add_argument("files", metavar="FILE", nargs="*", help="a report; - for standard input")
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--html",
        metavar="PAGE",
        nargs="?",
        const=BESIDE,
        help="write a self-contained page: beside each FILE, or to PAGE, which compares them if "
        "there are several; - for standard output",
    )
    form.add_argument("--json", action="store_true", help="print the comparison as JSON")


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

    reports = [(file, read(file)) for file in files]
    several = len(reports) > 1
    if arguments.json:
        say(compare.as_json(compare.compare(reports)))
    elif html is None:
        blocks = [text.render(report) for _, report in reports]
        blocks += [text.render_comparison(compare.compare(reports))] if several else []
        say("\n\n\n".join(blocks))
    elif html and several:
        save_page(compare_page.render(compare.compare(reports)), html)
    else:
        for file, report in reports:
            save_page(page.render(report), html or page_name(file))
    siblings.mention(files)
    return 0
