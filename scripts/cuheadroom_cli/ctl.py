"""Asks cuheadroom-ctl, which has the library's own table, parser and view of the shared state."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import Error, layout


class Setting(NamedTuple):
    name: str  # RESERVE
    variable: str  # CUHEADROOM_RESERVE
    type: str  # size, duration, choice, switch, name or path
    values: str
    default: str
    help: str
    value: str | None  # as the library understood it; None where the default applies


class Problem(NamedTuple):
    variable: str | None  # None for a name that is no setting
    message: str


class Configuration(NamedTuple):
    settings: dict[str, Setting]  # by name, in the table's order
    problems: list[Problem]


def ask(request: str, environment: Mapping[str, str] | None = None) -> Any:
    """The JSON that `cuheadroom-ctl REQUEST` prints."""
    program = layout.ctl()
    result = subprocess.run(
        [program, request], env=environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    complaint = result.stderr.decode(errors="replace").strip()
    if result.returncode == 0:
        try:
            return json.loads(result.stdout)
        except ValueError:
            complaint = complaint or "its answer is not JSON"
    elif result.returncode == 1 and complaint:  # it is worded for the user
        raise Error(complaint)
    raise Error(f"{program} failed: {complaint or f'status {result.returncode}'}")


def configuration(environment: Mapping[str, str] | None = None) -> Configuration:
    """What the library would make of an environment, by default this one."""
    answer = ask("settings", environment)
    return Configuration(
        {row["name"]: Setting(**row) for row in answer["settings"]},
        [Problem(**row) for row in answer["problems"]],
    )
