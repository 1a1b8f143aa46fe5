"""Lists the settings as the library would read them here, and where each value came from.

Exits with 1 if there is a mistake in a CUHEADROOM_ variable or in the settings file, or if
HISTORY is not a directory that you can write in. For STATE that is only a warning.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator

from . import ctl, directories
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
        given = value or setting.default_word or "the default"
        yield f"For [{heading}], {configuration.file}:{line} gives {given}{verdict}."


def describe(setting: ctl.Setting, configuration: ctl.Configuration) -> str:
    value = setting.value if setting.source == "default" else setting.value or setting.default_word
    heading = setting.variable + (f"={printable(value)}" if value else " (default)")
    places = (INDENT + printable(line) for line in sources(setting, configuration))
    facts = f"Values: {setting.values}. Default: {setting.default}."
    return "\n".join([heading, *places, wrap(setting.help, INDENT), wrap(facts, INDENT)])


def main(arguments: argparse.Namespace) -> int:
    configuration = ctl.configuration()
    settings, problems, file = configuration
    problems = problems + directories.history_problems(configuration)
    warnings = directories.state_problems(configuration)
    if arguments.json:
        document = {
            "settings": [
                {**setting._asdict(), "sections": [s._asdict() for s in setting.sections]}
                for setting in settings.values()
            ],
            "problems": [problem._asdict() for problem in problems],
            "warnings": [warning._asdict() for warning in warnings],
            "file": file,
        }
        say(json.dumps(document, indent=2))
    else:
        say("\n".join(describe(setting, configuration) for setting in settings.values()))
        for problem in problems + warnings:
            complain(problem.message)
    return 1 if problems else 0
