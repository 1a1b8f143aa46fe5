"""Lists the settings as the library would read them here, and where each value came from.

Exits with 1 if there is a mistake in a CUHEADROOM_ variable or in the settings file.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator

from . import ctl
from .escapes import complain, printable, say
from .terminal import wrap

INDENT = " " * 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def sources(setting: ctl.Setting, configuration: ctl.Configuration) -> Iterator[str]:
    if setting.source != "default":
        yield f"From {configuration.origin(setting)}."
    outranked = setting.source in ("scheduler", "variable")
    for heading, value, line in setting.sections:
        verdict = ", but that is overridden" if outranked else ""
        given = value or "the default"
        yield f"For [{heading}], {configuration.file}:{line} gives {given}{verdict}."


def describe(setting: ctl.Setting, configuration: ctl.Configuration) -> str:
    if setting.value is None:
        heading = f"{setting.variable} (default)"
    else:
        heading = f"{setting.variable}={printable(setting.value)}"
    places = (INDENT + printable(line) for line in sources(setting, configuration))
    facts = f"Values: {setting.values}. Default: {setting.default}."
    return "\n".join([heading, *places, wrap(setting.help, INDENT), wrap(facts, INDENT)])


def main(arguments: argparse.Namespace) -> int:
    configuration = ctl.configuration()
    settings, problems, file = configuration
    if arguments.json:
        document = {
            "settings": [
                {**setting._asdict(), "sections": [s._asdict() for s in setting.sections]}
                for setting in settings.values()
            ],
            "problems": [problem._asdict() for problem in problems],
            "file": file,
        }
        say(json.dumps(document, indent=2))
    else:
        say("\n".join(describe(setting, configuration) for setting in settings.values()))
        for problem in problems:
            complain(problem.message)
    return 1 if problems else 0
