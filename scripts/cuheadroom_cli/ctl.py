"""Asks cuheadroom-ctl, which has the library's own table, parser and view of the shared state."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import Error, layout

CONFIG, NO_FILE = "CUHEADROOM_CONFIG", "/dev/null"


class Section(NamedTuple):
    """A value that the settings file gives to some cards."""

    heading: str  # size >= 40G
    value: str | None
    line: int


class Setting(NamedTuple):
    name: str  # RESERVE
    variable: str  # CUHEADROOM_RESERVE
    type: str  # size, duration, choice, switch, name or path
    values: str
    default: str
    help: str
    value: str | None  # as the library understood it; None where the default applies
    line: int | None  # of the settings file, if the value is from there
    source: str  # default, file, scheduler or variable
    sections: list[Section]

    @property
    def default_word(self) -> str | None:
        """The default as it would be typed, if it can be: 0, auto, none."""
        return None if " " in self.default or self.type == "path" else self.default


class Problem(NamedTuple):
    variable: str | None  # None for a name that is no setting
    message: str
    line: int | None  # of the settings file, if the mistake is on one


class Configuration(NamedTuple):
    settings: dict[str, Setting]  # by name, in the table's order
    problems: list[Problem]
    file: str | None  # the settings file, if one was read

    def origin(self, setting: Setting) -> str:
        """Where its value came from, in words that follow "from"."""
        places = {
            "scheduler": "the scheduler",
            "variable": "the environment",
            "default": "the default",
        }
        return places.get(setting.source, f"{self.file}:{setting.line}")


def ask(
    *request: str, environment: Mapping[str, str] | None = None, timeout: float | None = None
) -> Any:
    """The JSON that `cuheadroom-ctl REQUEST` prints."""
    program = layout.ctl()
    result = subprocess.run(
        [program, *request],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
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


def _configuration(answer: Any) -> Configuration:
    rows = (
        {**row, "sections": [Section(**s) for s in row["sections"]]} for row in answer["settings"]
    )
    return Configuration(
        {row["name"]: Setting(**row) for row in rows},
        [Problem(**row) for row in answer["problems"]],
        answer["file"],
    )


def configuration(variables: Mapping[str, str] | None = None) -> Configuration:
    """What the library would make of this environment and its settings file. Or of `variables`
    alone, with no file unless they name one."""
    environment = None if variables is None else {CONFIG: NO_FILE, **variables}
    return _configuration(ask("settings", environment=environment))


def card_configuration(name: str, total: int) -> Configuration:
    """The same for this environment, with the file's sections for one card."""
    return _configuration(ask("card-settings", name, str(total)))
