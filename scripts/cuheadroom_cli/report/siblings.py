"""The reports of processes that asked for a name, found it taken, and put a tag in it."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from pathlib import Path

from ..escapes import complain

# A process id or a random one, before the extension or in its place.
TAG = re.compile(r"\d+|[0-9a-f]{16}")


def by_name_asked_for(directory: Path) -> dict[Path, list[Path]]:
    found = defaultdict(list)
    with contextlib.suppress(OSError):
        for path in directory.iterdir():
            pieces = path.name.split(".")
            for i in range(max(len(pieces) - 2, 1), len(pieces)):
                if TAG.fullmatch(pieces[i]):
                    found[directory / ".".join(pieces[:i] + pieces[i + 1 :])].append(path)
    return found


def mention(files: list[str]) -> None:
    """Someone who runs a job twice must not take the first run's report for the second's."""
    shown = set(map(Path, files))
    listings = {parent: by_name_asked_for(parent) for parent in {path.parent for path in shown}}
    for file in files:
        path = Path(file)
        others = [other for other in listings[path.parent].get(path, []) if other not in shown]
        if others:
            count = "another report" if len(others) == 1 else f"{len(others)} more reports"
            with contextlib.suppress(OSError):  # one has gone meanwhile
                newest = max(others, key=os.path.getmtime)
                complain(
                    f"later runs or other processes left {count} beside {file}. "
                    f"The newest is {newest}"
                )
