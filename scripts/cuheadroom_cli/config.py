"""Lists the settings as the library would read them from this environment.

Exits with 1 if one has a bad value, or if a CUHEADROOM_ variable is no setting.
"""

import argparse
import json

from . import ctl
from .escapes import complain, printable, say
from .terminal import wrap

INDENT = " " * 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def describe(setting: ctl.Setting) -> str:
    if setting.value is None:
        heading = f"{setting.variable} (default)"
    else:
        heading = f"{setting.variable}={printable(setting.value)}"
    facts = f"Values: {setting.values}. Default: {setting.default}."
    return "\n".join([heading, wrap(setting.help, INDENT), wrap(facts, INDENT)])


def main(arguments: argparse.Namespace) -> int:
    settings, problems = ctl.configuration()
    if arguments.json:
        document = {
            "settings": [setting._asdict() for setting in settings.values()],
            "problems": [problem._asdict() for problem in problems],
        }
        say(json.dumps(document, indent=2))
    else:
        say("\n".join(map(describe, settings.values())))
        for problem in problems:
            complain(problem.message)
    return 1 if problems else 0
